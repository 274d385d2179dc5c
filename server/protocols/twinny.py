"""twinny's "OpenAI compatible" provider, which sends Ollama's fields to OpenAI's path and reads Ollama's reply."""

from typing import Any

from ..replies import Json

_OPTIONS = {"num_predict": "max_tokens", "temperature": "temperature"}


def is_ollamas(fields: dict[str, Any]) -> bool:
    options = fields.get("options")
    return fields.get("keep_alive") is not None or (isinstance(options, dict) and "num_predict" in options)


def as_openai(fields: dict[str, Any]) -> dict[str, Any]:
    """Copies Ollama's options to OpenAI's fields. A value outside OpenAI's range, such as -1 tokens, is dropped."""
    options = fields["options"] if isinstance(fields.get("options"), dict) else {}
    limits = {"max_tokens": 1 << 30, "temperature": 2}
    named = {ours: options.get(theirs) for theirs, ours in _OPTIONS.items()}
    usable = {
        name: value for name, value in named.items() if isinstance(value, int | float) and 0 <= value <= limits[name]
    }
    return usable | {name: value for name, value in fields.items() if value is not None}


def with_response(event: Json) -> Json:
    first: Json = next(iter(event["choices"]), {})
    return event | {"response": first.get("text", ""), "done": first.get("finish_reason") is not None}
