"""Calls the upstream's completions route. Errors never repeat its replies, which may quote the user's code."""

import asyncio
import json
import math
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from ...authorities import how_to_trust, trusting_context, why_untrusted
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

    retry_after = ""  # its `Retry-After` header, as it was sent


@dataclass(frozen=True)
class ErrorWording:
    """Builds error messages that name the other server and its settings."""

    server: str = "upstream server"
    flag: str = "--upstream"  # the flag for its URL; those for its key and model add `-key` and `-model`
    if_slow: str = "If it is only slow, raise --upstream-timeout-seconds."
    if_refused: str = "See its log, and check that its window is at least our --context."

    def answered(self, reply: httpx2.Response) -> UpstreamError:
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
        if isinstance(error, RateLimitError):
            error.retry_after = reply.headers.get("Retry-After", "")
        return error


@dataclass(frozen=True)
class CompletionChunk:
    text: str = ""
    scores: tuple[Score, ...] = ()
    finish_reason: str | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None


_END = CompletionChunk(finish_reason="")  # ends a whole reply whose server gave no reason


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
        self._http = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {key}"} if key else {},
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            timeout=None,
            trust_env=False,
            verify=trusting_context(),
        )

    def events(self, body: Mapping[str, object]) -> AsyncGenerator[CompletionChunk]:
        """Posts `body` and streams the reply's chunks. Closing the stream closes the connection."""
        if self._is_ollama is False:
            return self._exchange(body)
        return ollama.without_late_hang_up(self._exchange(body), body, lambda: bool(self._is_ollama))

    async def _exchange(self, body: Mapping[str, object]) -> AsyncGenerator[CompletionChunk]:
        wording = self._wording
        try:
            async with self._wait():
                request = await self._request(body)
                reply = await self._http.send(request, stream=True)
            async with aclosing(reply), aclosing(self._chunks(reply)) as chunks:
                if reply.status_code != 200:
                    raise wording.answered(reply)
                self._loaded_until = time.monotonic() + _OLLAMA_LOADED_S
                while True:
                    async with self._wait():
                        chunk = await anext(chunks, None)
                    if chunk is None:
                        return
                    yield chunk
        except TimeoutError:
            if self._is_closed:
                raise EngineError("The server is stopping. Try again when it is back.") from None
            cause = f"The {wording.server} was silent for {self._timeout_s:g} s."
            raise UpstreamTimeoutError(f"{cause} {wording.if_slow}") from None
        except httpx2.HTTPError as error:
            if why_untrusted(error):
                cause = f"The {wording.server}'s certificate is not trusted for this URL."
                raise UpstreamError(f"{cause} {how_to_trust()}") from None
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

    async def _request(self, body: Mapping[str, object]) -> httpx2.Request:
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
        with suppress(httpx2.HTTPError):  # The request itself will meet the same fault, and report it.
            if self._is_ollama is None:
                reply = await self._http.get(f"{self._root}/api/version", timeout=self._timeout_s)
                if reply.status_code not in (502, 503, 504):  # A proxy cannot reach it yet.
                    self._is_ollama = reply.status_code == 200 and reply.content.startswith(b'{"version":')
            if self._is_ollama:
                load = ollama.load_request(body, self._window)
                await self._http.post(f"{self._root}/api/generate", json=load, timeout=_OLLAMA_LOAD_TIMEOUT_S)

    async def _chunks(self, reply: httpx2.Response) -> AsyncGenerator[CompletionChunk]:
        wording = self._wording
        try:
            if self._is_ollama:
                async for line in _json_values(reply, one_per_line=True):
                    yield _chunk(ollama.as_openai_chunk(line), wording)
            elif reply.headers.get("Content-Type", "").startswith("application/json"):  # The server does not stream.
                async for whole in _json_values(reply, one_per_line=False):
                    yield _chunk(whole, wording)
                    yield _END
            else:
                has_begun = False
                async for event in httpx2.EventSource(reply, _MAX_EVENT_BYTES):
                    if event.data not in ("", "[DONE]"):
                        has_begun = True
                        yield _chunk(event.json(), wording)
                    elif event.data and has_begun:
                        yield _END
        except (httpx2.SSEError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
            cure = f"Check that {wording.flag} is the /v1 URL of a completions API."
            raise UpstreamError(f"The {wording.server}'s reply cannot be read. {cure}") from None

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


async def _json_values(reply: httpx2.Response, *, one_per_line: bool) -> AsyncIterator[Any]:
    """It splits bytes, because `aiter_lines` would also split at a U+0085 or a U+2028 inside a JSON string."""
    rest = b""
    async for data in reply.aiter_bytes():
        rest += data
        if len(rest) > _MAX_EVENT_BYTES:
            raise ValueError("it is too long")
        while one_per_line and b"\n" in rest:
            line, _, rest = rest.partition(b"\n")
            yield json.loads(line)
    if rest:
        yield json.loads(rest)


def _chunk(found: Any, wording: ErrorWording) -> CompletionChunk:
    if found.get("error"):
        raise UpstreamError(f"The {wording.server} reported an error. {wording.if_refused}")
    usage = found.get("usage") or {}
    choice: dict[str, Any] = next(iter((found.get("choices") or []) if usage else found["choices"]), {"text": ""})
    if "message" in choice and "text" not in choice:
        raise ValueError("it is a chat's reply")
    reason = choice.get("finish_reason")
    text = choice.get("text") if reason else choice["text"]
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
    counts = usage.get("completion_tokens"), cached
    return CompletionChunk(
        whole_characters("" if text is None else text),
        tuple(_scores(choice.get("logprobs") or {})),
        None if reason is None else str(reason),
        *(count if type(count) is int and count >= 0 else None for count in counts),
    )


def _scores(found: dict[str, Any]) -> Iterator[Score]:
    for entry in found.get("content") or []:  # llama.cpp answers in chat's shape.
        rivals = {rival["token"]: rival["logprob"] for rival in entry.get("top_logprobs") or []}
        yield _score(entry["token"], entry["logprob"], rivals)
    tokens = found.get("tokens") or []
    yield from map(_score, tokens, found.get("token_logprobs") or [], found.get("top_logprobs") or [{}] * len(tokens))


def _score(token: str, logprob: float | None, rivals: Mapping[str, float | None] | None) -> Score:
    label = whole_characters(token)
    table = {whole_characters(name): _finite(value) for name, value in (rivals or {}).items()}
    return Score(label, label.encode(), _finite(logprob), table | {label: _finite(logprob)})


def _finite(logprob: float | None) -> float:
    return NO_LOGPROB if logprob is None or not math.isfinite(logprob) else logprob
