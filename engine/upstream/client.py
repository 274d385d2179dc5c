"""Calls the upstream's completions route. Errors never repeat its replies, which may quote the user's code."""

import asyncio
import itertools
import json
import math
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx

from ...text import whole_characters
from ..backend import NO_LOGPROB, EngineError, Score, UpstreamError, UpstreamTimeoutError

FAILURES = ("abort", "error")  # the finish reasons that mean the generation failed
_MAX_EVENT_BYTES = 4 << 20


class RefusedError(UpstreamError):
    """The upstream rejected the request as invalid, with status 400 or 422."""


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

    def answered(self, status: int) -> UpstreamError:
        cures = {
            400: self.if_refused,
            401: f"Check {self.flag}-key.",
            403: f"Check {self.flag}-key.",
            404: f"Check {self.flag}-model, and that {self.flag} ends in /v1.",
        }
        cure = f"Give {self.flag} the URL that it redirects to." if 300 <= status < 400 else "See its log."
        kind = RefusedError if status in (400, 422) else UpstreamError
        return kind(f"The {self.server} answered {status}. {cures.get(status, cure)}")


@dataclass(frozen=True)
class CompletionChunk:
    text: str = ""
    scores: tuple[Score, ...] = ()
    finish_reason: str | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None


class UpstreamClient:
    def __init__(self, url: str, key: str, timeout_s: float, wording: ErrorWording | None = None) -> None:
        self._url, self._timeout_s, self._wording = f"{url}/completions", timeout_s, wording or ErrorWording()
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
                reply = await self._http.send(self._http.build_request("POST", self._url, json=body), stream=True)
            async with aclosing(reply), aclosing(_payloads(reply.aiter_bytes(), wording)) as payloads:
                if reply.status_code != 200:
                    raise wording.answered(reply.status_code)
                for count in itertools.count():
                    async with self._wait():
                        payload = await anext(payloads, None)
                    if payload is None:
                        return
                    if payload != b"[DONE]":
                        yield _event(payload, wording)
                    elif count:
                        yield CompletionChunk(finish_reason="")
        except TimeoutError:
            if self._is_closed:
                raise EngineError("The server is stopping. Try again when it is back.") from None
            cause = f"The {wording.server} was silent for {self._timeout_s:g} s."
            raise UpstreamTimeoutError(f"{cause} {wording.if_slow}") from None
        except httpx.HTTPError as error:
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


def _event(payload: bytes, wording: ErrorWording) -> CompletionChunk:
    try:
        found = json.loads(payload)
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
