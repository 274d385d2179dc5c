"""Masks the language server's messages. Its connection accepts only a `Masked` one.

Every string of a message is masked, whatever its field, so a field that is added later cannot be forgotten.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from ..languages.registry import language_of
from ..protocol import EditorRequest, RegionRequest, Suggestion, TaskRequest
from .masks import Masks
from .suggestions import SuggestionGuard

_Message = TypeVar("_Message", bound=BaseModel)


@dataclass(frozen=True)
class Masked(Generic[_Message]):
    message: _Message
    masks: Masks


def masked_suggestion_request(request: EditorRequest, known: Iterable[str] = ()) -> Masked[EditorRequest]:
    parts, own = [request.prefix, request.suffix], {"prefix", "suffix"}
    masks = Masks(["".join(parts), *_texts(request, own)], known)
    prefix, suffix = masks.hide_parts(parts, cursor=len(request.prefix))
    # To replace the rest of the line, a suggestion would have to repeat the secret in it.
    may_replace = request.may_replace and suffix.partition("\n")[0] == request.suffix.partition("\n")[0]
    return Masked(_mapped(request, masks.hide, {"prefix": prefix, "suffix": suffix, "may_replace": may_replace}), masks)


def safe_suggestion(request: Masked[EditorRequest], suggestion: Suggestion) -> Suggestion:
    """Cuts the suggestion before its first mask."""
    message, text = request.message, suggestion.text
    if not request.masks.secrets or not text:
        return suggestion
    guard = SuggestionGuard(request.masks, language_of(message.language), message.prefix, message.suffix)
    if (kept := guard.safe_start(text)) == text:
        return suggestion
    return Suggestion(text=kept, confidence=suggestion.confidence) if kept else Suggestion(text="", reason="secret")


def masked_region_request(request: RegionRequest, known: Iterable[str] = (), owner: str = "") -> Masked[RegionRequest]:
    prefix, region, suffix, cursor = request.prefix, request.region, request.suffix, request.cursor
    now, earlier = [prefix, region[:cursor], region[cursor:], suffix], [prefix, request.original, suffix]
    others = _texts(request, {"prefix", "region", "suffix", "original"})
    masks = Masks(["".join(now), "".join(earlier), *others], known, is_numbered=True, owner=owner)
    prefix, head, tail, suffix = masks.hide_parts(now, cursor=len(now[0] + now[1]))
    done = {"prefix": prefix, "region": head + tail, "suffix": suffix, "cursor": len(head)}
    return Masked(_mapped(request, masks.hide, done | {"original": masks.hide_parts(earlier)[1]}), masks)


def restored_region(request: Masked[RegionRequest], text: str | None) -> str | None:
    """Gives None unless the model has left the region's secrets as they were: none lost, added or moved."""
    masks = request.masks
    if text is None or masks.masks_in(text) != masks.masks_in(request.message.region):
        return None
    return masks.restore(text)


def masked_task(request: TaskRequest, known: Iterable[str] = ()) -> Masked[TaskRequest]:
    masks = Masks(_texts(request), known, is_numbered=True)
    # The history is numbered first, so that its masks stay the same from one question to the next.
    return Masked(_mapped(request, masks.hide, {"history": _mapped_value(request.history, masks.hide)}), masks)


def _texts(message: BaseModel, skipped: Iterable[str] = ()) -> list[str]:
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text)
        return text

    _mapped(message, collect, dict.fromkeys(skipped))
    return texts


def _mapped(message: _Message, change: Callable[[str], str], done: Mapping[str, object]) -> _Message:
    """Changes every string in the message. The fields in `done` take those values instead."""
    fields = {name: done[name] if name in done else _mapped_value(value, change) for name, value in message}
    return message.model_copy(update=fields)


def _mapped_value(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return value and change(value)
    if isinstance(value, BaseModel):
        return _mapped(value, change, {})
    if isinstance(value, list):
        return [_mapped_value(item, change) for item in value]
    if value is None or isinstance(value, int | float):
        return value
    raise TypeError(f"A field of type {type(value).__name__} cannot be masked.")
