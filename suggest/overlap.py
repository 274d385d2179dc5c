"""Where a line of output may turn into the model's own version of what already follows the cursor."""

import re

from .lexer import CLOSERS, Lexed, indent_of
from .place import Place

_FIRST_TOKEN = re.compile(r"[^\W_]+\b|[:=]=|=>|\S")


def anchors(line: str, rest: str) -> list[tuple[int, bool]]:
    """Where the line has the first token of `rest`, the best match first, and whether more than that agrees."""
    if (token := _FIRST_TOKEN.match(rest)) is None or token[0] in ")]}\"'`":
        return []
    pattern = rf"\b{token[0]}\b" if token[0].isalnum() else re.escape(token[0])
    starts = [found.start() for found in re.finditer(pattern, line) if line[: found.start()].strip()]
    shared = {at: _shared_start(line[at:], rest)[token.end() :].strip() for at in starts}
    return [(at, len(shared[at]) > 1) for at in sorted(starts, key=lambda at: -len(shared[at]))]


def echo_start(line: str, rest: str, closer_at: int) -> int:
    """Where the line begins to agree with `rest`, if it does so up to that closer."""
    starts = (closer_at - at for at, character in enumerate(rest[:200]) if character == line[closer_at])
    return min((at for at in starts if at >= 0 and rest.startswith(line[at : closer_at + 1])), default=closer_at)


def closer_in_string(place: Place, line: str, alone: Lexed) -> int | None:
    """Brackets pair up inside a string too, as in `f"{name}"`. `alone` is the line after what is typed."""
    closer, offset = place.rest.strip()[:1], len(place.head)
    if place.is_in_code or place.is_in_prose or excess(place.head + place.rest, closer):
        return None
    inside = line[: next((end.column - offset for end in alone.ends if end.column >= offset), None)]
    is_quoted = not any(end.column == offset + len(indent_of(place.rest)) for end in place.as_is.ends)
    if not is_quoted or excess(inside, closer) <= 0 or excess(line, closer) <= 0:
        return None
    return next(at for at in range(len(inside)) if excess(inside[: at + 1], closer) > 0)


def repeats_mark(place: Place, line: str) -> bool:
    """What a syntax check would have caught: a second `;`, or a `>` with no `<`."""
    mark, text = place.rest.strip()[:1], place.head + line
    if place.lexicon.is_exact or place.is_in_comment:
        return False
    if mark == ">":
        return place.head.count("<") > place.head.count(">") and text.count(">") >= text.count("<")
    return mark == ";" and line.rstrip().endswith(";") and not line.rstrip().endswith("\\;")


def excess(text: str, closer: str) -> int:
    """How many more of `closer` than of its opener there are, counting blindly."""
    opener = next((one for one, other in CLOSERS.items() if other == closer), None)
    return 0 if opener is None else text.count(closer) - text.count(opener)


def _shared_start(one: str, other: str) -> str:
    return one[: next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other))]
