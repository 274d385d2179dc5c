"""Translates between OpenAI's completions and Ollama's own route.

Ollama's copy of OpenAI's route wraps the prompt in a template, ignores several sampling fields, and cuts the prompt at
a window of its own. Its `/api/generate` has none of these faults.
"""

from collections.abc import Mapping
from typing import Any

_SAME_OPTIONS = ("temperature", "top_p", "min_p", "presence_penalty", "frequency_penalty", "repeat_penalty", "seed")


def load_request(body: Mapping[str, Any], window: int) -> dict[str, object]:
    """A request with no prompt only loads the model. Another window would have it loaded again."""
    return {"model": body["model"], "options": {"num_ctx": window}}


def generate_request(body: Mapping[str, Any], window: int) -> dict[str, object]:
    options = {name: body[name] for name in _SAME_OPTIONS if name in body}
    options |= {"num_ctx": window, "num_predict": body["max_tokens"], "top_k": max(0, body["top_k"])}
    logprobs = {"logprobs": True, "top_logprobs": body["logprobs"]} if "logprobs" in body else {}
    return {"model": body["model"], "prompt": body["prompt"], "raw": True, "options": options, **logprobs}


def as_openai_chunk(line: Mapping[str, Any]) -> dict[str, Any]:
    if "error" in line:
        return dict(line)
    reason = line.get("done_reason", "stop") if line["done"] else None
    choice = {"text": line["response"], "finish_reason": reason, "logprobs": {"content": line.get("logprobs")}}
    return {"choices": [choice], "usage": {"completion_tokens": line.get("eval_count")}}
