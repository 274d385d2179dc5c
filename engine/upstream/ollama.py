"""Translates between OpenAI's completions and Ollama's own route.

Ollama's copy of OpenAI's route wraps the prompt in a template, ignores several sampling fields, and cuts the prompt at
a window of its own. Its `/api/generate` has none of these faults.

Ollama 0.24 can freeze until it is restarted if a client hangs up on a stream just as the last token is sent. So a short
reply is not streamed, and a stream that is near its end is read to the end.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any, TypeVar

_NEAR_END_TOKENS = 8
_FINISH_TIMEOUT_S = 30

_SAME_OPTIONS = ("temperature", "top_p", "min_p", "presence_penalty", "frequency_penalty", "repeat_penalty", "seed")

_Chunk = TypeVar("_Chunk")


def load_request(body: Mapping[str, Any], window: int) -> dict[str, object]:
    """A request with no prompt only loads the model. Another window would have it loaded again."""
    return {"model": body["model"], "options": {"num_ctx": window}}


def generate_request(body: Mapping[str, Any], window: int) -> dict[str, object]:
    options = {name: body[name] for name in _SAME_OPTIONS if name in body}
    options |= {"num_ctx": window, "num_predict": body["max_tokens"], "top_k": max(0, body["top_k"])}
    logprobs = {"logprobs": True, "top_logprobs": body["logprobs"]} if "logprobs" in body else {}
    request = {"model": body["model"], "prompt": body["prompt"], "raw": True, "options": options, **logprobs}
    return request | {"stream": body["max_tokens"] > _NEAR_END_TOKENS}


def as_openai_chunk(line: Mapping[str, Any]) -> dict[str, Any]:
    if "error" in line:
        return dict(line)
    reason = line.get("done_reason", "stop") if line["done"] else None
    choice = {"text": line["response"], "finish_reason": reason, "logprobs": {"content": line.get("logprobs")}}
    return {"choices": [choice], "usage": {"completion_tokens": line.get("eval_count")}}


async def without_late_hang_up(
    chunks: AsyncGenerator[_Chunk], body: Mapping[str, Any], is_ollama: Callable[[], bool]
) -> AsyncGenerator[_Chunk]:
    """Passes the chunks on. If the reader leaves near the end of Ollama's reply, the rest is read in the background."""
    arrived: asyncio.Queue[_Chunk | Exception] = asyncio.Queue()
    count = 0

    async def read() -> None:
        nonlocal count
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    count += 1
                    arrived.put_nowait(chunk)
        except Exception as error:
            arrived.put_nowait(error)
        else:
            arrived.put_nowait(StopAsyncIteration())

    reading = asyncio.create_task(read())
    try:
        while not isinstance(item := await arrived.get(), StopAsyncIteration):
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        if is_ollama() and count and body["max_tokens"] - count <= _NEAR_END_TOKENS:
            asyncio.get_running_loop().call_later(_FINISH_TIMEOUT_S, reading.cancel)
        else:
            reading.cancel()
