"""Calls the upstream's completions route. Errors never repeat its replies, which may quote the user's code."""

import asyncio
import itertools
import json
import math
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx

from ...text import whole_characters
from ..backend import NO_LOGPROB, EngineError, Score, UpstreamError, UpstreamTimeoutError
from . import ollama

FAILURES = ("abort", "error")  # the finish reasons that mean the generation failed
_MAX_EVENT_BYTES = 4 << 20
_OLLAMA_LOADED_S = 30  # For this long after a reply, we assume that Ollama still has the model loaded.
_OLLAMA_LOAD_TIMEOUT_S = 600


class RefusedError(UpstreamError):
    """The upstream rejected the request as invalid, with status 400 or 422."""


class RateLimitError(UpstreamError):
    """The upstream answered 429."""

    retry_after_s = 0.0  # from its `Retry-After` header


@dataclass(frozen=True)
class ErrorWording:
    """Builds error messages that name the other server and its settings."""

    server: str = "upstream server"
    flag: str = "--upstream"  # the flag for its URL; those for its key and model add `-key` and `-model`
    if_slow: str = "If it is only slow, raise --upstream-timeout-seconds."
    if_refused: str = "See its log, and check that its window is at least our --context."

    def garbled(self) -> UpstreamError:
        cure = f"Check that {self.flag} is the /v1 URL of a completions API."
        return UpstreamError(f"The {self.server}'s reply cannot be read. {cure}")

    def reported(self) -> UpstreamError:
        return UpstreamError(f"The {self.server} reported an error. {self.if_refused}")

    def answered(self, reply: httpx.Response) -> UpstreamError:
        status = reply.status_code
        cures = {
            400: self.if_refused,
            401: f"Check {self.flag}-key.",
            403: f"Check {self.flag}-key.",
            404: f"Check {self.flag}-model, and that {self.flag} ends in /v1.",
        }
        cure = f"Give {self.flag} the URL that it redirects to." if 300 <= status < 400 else "See its log."
        kind = {400: RefusedError, 422: RefusedError, 429: RateLimitError}.get(status, UpstreamError)
        error = kind(f"The {self.server} answered {status}. {cures.get(status, cure)}")
        if isinstance(error, RateLimitError) and (wait := reply.headers.get("Retry-After", "")).isdecimal():
            error.retry_after_s = float(wait)
        return error


@dataclass(frozen=True)
class CompletionChunk:
    text: str = ""
    scores: tuple[Score, ...] = ()
    finish_reason: str | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None


class UpstreamClient:
    def __init__(
        self, url: str, key: str, timeout_s: float, wording: ErrorWording | None = None, window: int = 0
    ) -> None:
        """Given the model's `window`, it finds out whether the upstream is Ollama, and then uses Ollama's own route."""
        self._url, self._timeout_s, self._wording = url, timeout_s, wording or ErrorWording()
        self._root, self._window = url.removesuffix("/v1"), window
        self._is_ollama = None if window else False  # None until the upstream has answered
        self._preparing: asyncio.Task[None] | None = None
        self._loaded_until = 0.0
        self._waits: dict[asyncio.Timeout, asyncio.AbstractEventLoop] = {}
        self._is_closed = False
        # No proxy and no redirect: either would send code to a place that the user did not name. No keep-alive
        # either: reusing a connection that the upstream has since closed would fail a request.
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=0),
            timeout=None,
            trust_env=False,
            verify=ssl.create_default_context(),
        )

    async def events(self, body: Mapping[str, object]) -> AsyncGenerator[CompletionChunk]:
        """Posts `body` and streams the reply's chunks. Closing the stream closes the connection."""
        wording = self._wording
        try:
            async with self._wait():
                request = await self._request(body)
                reply = await self._http.send(request, stream=True)
            split, parse = (_lines, _parse_ollama) if self._is_ollama else (_payloads, json.loads)
            async with aclosing(reply), aclosing(split(reply.aiter_bytes(), wording)) as payloads:
                if reply.status_code != 200:
                    raise wording.answered(reply)
                self._loaded_until = time.monotonic() + _OLLAMA_LOADED_S
                for count in itertools.count():
                    async with self._wait():
                        payload = await anext(payloads, None)
                    if payload is None:
                        return
                    if payload != b"[DONE]":
                        yield _event(payload, parse, wording)
                    elif count:
                        yield CompletionChunk(finish_reason="")
        except TimeoutError:
            if self._is_closed:
                raise EngineError("The server is stopping. Try again when it is back.") from None
            cause = f"The {wording.server} was silent for {self._timeout_s:g} s."
            raise UpstreamTimeoutError(f"{cause} {wording.if_slow}") from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                cure = "Add it to this system's authorities, or name its file in SSL_CERT_FILE."
                raise UpstreamError(f"The {wording.server}'s certificate is not trusted for this URL. {cure}") from None
            cause = f"The {wording.server} cannot be reached, or hung up ({type(error).__name__})."
            raise UpstreamError(f"{cause} Check that it is running at {wording.flag}.") from None

    def close(self) -> None:
        """Fails the calls in flight. May be called from any thread."""

        def expire(wait: asyncio.Timeout) -> None:
            if wait in self._waits and not wait.expired():
                wait.reschedule(0)

        self._is_closed = True
        for wait, loop in list(self._waits.items()):
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(expire, wait)

    async def _request(self, body: Mapping[str, object]) -> httpx.Request:
        if self._is_ollama is not False and time.monotonic() > self._loaded_until:
            if self._preparing is None or self._preparing.done():
                self._preparing = asyncio.create_task(self._prepare(body))
            await asyncio.shield(self._preparing)
        if not self._is_ollama:
            return self._http.build_request("POST", f"{self._url}/completions", json=body)
        if not isinstance(body["prompt"], str):
            raise RefusedError("Ollama takes no token ids, and this prompt cannot be sent as text.")
        native = ollama.generate_request(body, self._window)
        return self._http.build_request("POST", f"{self._root}/api/generate", json=native)

    async def _prepare(self, body: Mapping[str, object]) -> None:
        """Has Ollama load the model. It gives up when its client hangs up, so no keystroke may cancel this."""
        with suppress(httpx.HTTPError):  # The request itself will meet the same fault, and report it.
            if self._is_ollama is None:
                reply = await self._http.get(f"{self._root}/api/version", timeout=self._timeout_s)
                if reply.status_code not in (502, 503, 504):  # A proxy cannot reach it yet.
                    self._is_ollama = reply.status_code == 200 and reply.content.startswith(b'{"version":')
            if self._is_ollama:
                load = ollama.load_request(body, self._window)
                await self._http.post(f"{self._root}/api/generate", json=load, timeout=_OLLAMA_LOAD_TIMEOUT_S)

    @asynccontextmanager
    async def _wait(self) -> AsyncIterator[None]:
        async with asyncio.timeout(self._timeout_s) as wait:
            self._waits[wait] = asyncio.get_running_loop()
            try:
                if self._is_closed:
                    raise TimeoutError
                yield
            finally:
                del self._waits[wait]


async def _payloads(chunks: AsyncIterator[bytes], wording: ErrorWording) -> AsyncGenerator[bytes]:
    """Yields each `data:` line, or a whole JSON body. It splits bytes, as text would also split at U+2028 in JSON."""
    rest = b""
    async for chunk in chunks:
        rest += chunk
        if len(rest) > _MAX_EVENT_BYTES:
            raise wording.garbled()
        if not rest.lstrip().startswith(b"{"):  # a body that begins with `{` is a reply that is not streamed
            *lines, rest = rest.split(b"\n")
            for line in lines:
                if line.startswith(b"data:"):
                    yield line[5:].strip()
                elif line.startswith(b"error:"):  # as older versions of llama.cpp do
                    raise wording.reported()
    if rest.lstrip().startswith(b"{"):
        yield rest
        yield b"[DONE]"
    elif rest.startswith(b"data:"):
        yield rest[5:].strip()


async def _lines(chunks: AsyncIterator[bytes], wording: ErrorWording) -> AsyncGenerator[bytes]:
    rest = b""
    async for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        if len(rest) > _MAX_EVENT_BYTES:
            raise wording.garbled()
        for line in filter(None, lines):
            yield line


def _parse_ollama(line: bytes) -> Any:
    return ollama.as_openai_chunk(json.loads(line))


def _event(payload: bytes, parse: Callable[[bytes], Any], wording: ErrorWording) -> CompletionChunk:
    try:
        found = parse(payload)
        if found.get("error"):
            raise wording.reported()
        usage = found.get("usage") or {}
        choice: dict[str, Any] = next(iter((found.get("choices") or []) if usage else found["choices"]), {"text": ""})
        if "message" in choice and "text" not in choice:  # a chat's reply
            raise wording.garbled()
        reason = choice.get("finish_reason")
        text = choice.get("text") if reason else choice["text"]
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        counts = usage.get("completion_tokens"), cached
        return CompletionChunk(
            whole_characters("" if text is None else text),
            _scores(choice.get("logprobs") or {}),
            None if reason is None else str(reason),
            *(count if type(count) is int and count >= 0 else None for count in counts),
        )
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        raise wording.garbled() from None


def _scores(found: dict[str, Any]) -> tuple[Score, ...]:
    if "content" in found:  # llama.cpp answers in chat's shape
        rows = [
            (one["token"], one["logprob"], {top["token"]: top["logprob"] for top in one.get("top_logprobs") or []})
            for one in found["content"] or []
        ]
    else:
        tokens = found.get("tokens") or []
        tables = found.get("top_logprobs") or [{}] * len(tokens)
        rows = list(zip(tokens, found.get("token_logprobs") or [], tables, strict=False))
    return tuple(
        Score(
            label := whole_characters(token),
            label.encode(),
            _finite(logprob),
            {whole_characters(name): _finite(value) for name, value in (table or {}).items()}
            | {label: _finite(logprob)},
        )
        for token, logprob, table in rows
    )


def _finite(logprob: float | None) -> float:
    return NO_LOGPROB if logprob is None or not math.isfinite(logprob) else logprob
