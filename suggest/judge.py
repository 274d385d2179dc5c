"""How sure the model is of a suggestion."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile

from ..engine.backend import NO_LOGPROB, Score
from .cursor.cursor import Place
from .cursor.lexer import Spot, indent_of
from .cursor.syntax import Syntax

_GOES_ON = re.compile(r"\s*(?:[)\]}>]|</|/>|(?:elif|else|except|finally)\b)")


def confidence(scores: Sequence[Score], text: str) -> float | None:
    """The probability of the first line of `text`, and of its ending there. None without log-probabilities.

    Later lines are left out, or no block would ever be sure. `scores` are of the output before clean-up, which moves
    white space and cuts ends off, so the two are aligned by their other bytes.
    """
    wanted = len(b"".join(text.strip().partition("\n")[0].encode().split()))
    if not scores or not wanted or any(score.logprob == NO_LOGPROB for score in scores):
        return None
    total = 0.0
    for score in scores:
        total += score.logprob or 0.0
        wanted -= len(b"".join(score.text.split()))
        if wanted < 0 or (wanted == 0 and (b"\n" in score.text or not score.text)):
            break
    return math.exp(total)


def leaves_fault(place: Place, text: str) -> bool:
    """Whether the statement at the cursor would not parse, though the code around it does."""
    if place.rest.strip() or not place.lexicon.is_exact:  # the end of the line is then the user's to write
        return False
    typed, language = place.prefix + text, place.lexicon.language
    accepted = Place(typed, place.suffix, language)
    if accepted.head.lstrip().startswith(("@", "#[", "template")) or Syntax(accepted).is_near_macro():
        return False
    indent = indent_of(place.head or text.lstrip("\n"))
    below = _dependants(place, indent)
    endings = ["", *([] if place.has_body(indent) else _bodies(place, accepted))]
    if len(endings) == 1 and _is_unbalanced(place, accepted, indent, below):
        return True
    if any(Syntax(Place(typed + ending, place.suffix, language)).is_sound is not False for ending in endings):
        return False
    is_statement = place.lexicon.is_python and place.state.starts_statement
    before, after = place.prefix.removesuffix(place.head) + indent, "\n".join(["", *place.below[len(below) :]])
    fillers = ("pass", "finally: pass") if is_statement else ("",)  # a `try` above may need this very line
    return any(Syntax(Place(before + filler, after, language)).is_sound is True for filler in fillers)


def _dependants(place: Place, indent: str) -> list[str]:
    """The lines below that belong to the cursor's."""

    def depends(line: str) -> bool:
        depth = len(indent_of(line)) - len(indent)
        return not line.strip() or depth > 0 or (depth == 0 and bool(_GOES_ON.match(line)))

    return list(takewhile(depends, place.below))


def _is_unbalanced(place: Place, accepted: Place, indent: str, below: list[str]) -> bool:
    """A parser notices a bracket too many or too few only far below, where it does not look."""
    state, has_body = accepted.typed.state, place.has_body(indent)
    outer = {one.spot for one in state.brackets if len(one.indent) < len(indent)}
    # A brace that the user has just typed may wait for the rest of its body.
    own = {one.spot for one in state.brackets if one.spot >= (place.spot if one.closer == "}" else (place.spot[0], 0))}
    closed: set[Spot | None] = set()  # None stands for a closer that matches nothing
    for line in below:
        state, ends, *_ = place.lex(state, line)
        closed |= {end.opened for end in ends}
    if has_body and closed & {None, *outer}:
        return True
    may_close_unseen = has_body and len(below) == len(place.below)
    return bool(own - closed) and not may_close_unseen


def _bodies(place: Place, accepted: Place) -> list[str]:
    """What would finish a header whose body is still to be written."""
    state = accepted.typed.state
    if accepted.lexicon.is_python:
        body = f"\n{state.indent} pass"
        endings = [body, f"{body}\n{state.indent}finally: pass", f"\n{state.indent} case _: pass"]
        return endings if state.last == ":" else []
    line_start = (place.spot[0], 0)
    closers = "".join(bracket.closer for bracket in reversed(state.brackets) if bracket.spot >= line_start)
    if state.last == "{":
        return [f"\n{closers}{more}" for more in ("", ";", " finally {}")]
    return ["\n{}"] if not closers and (state.last.isalnum() or state.last in ")>") else []
