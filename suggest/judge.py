"""Hides a doubtful suggestion that the user did not ask for: one that does not parse, or that the model is unsure of.

The clean-up is more lenient. It lets through a line that is right so far, such as `return (`, and a line that fails to
mend an existing error, such as a plain statement above an indented block that lacks its `if`.
"""

import asyncio
import math
import re
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import reduce
from itertools import takewhile

from ..engine.backend import NO_LOGPROB, Piece, Score
from ..engine.streams import joined
from ..text import Point
from .cursor.cursor import Cursor
from .cursor.lexer import indent_of
from .cursor.syntax import Syntax

_GOES_ON = re.compile(r"\s*(?:[)\]}>]|</|/>|(?:elif|else|except|finally)\b)")


async def judge(cleaned: AsyncGenerator[Piece], cursor: Cursor, min_confidence: float) -> AsyncGenerator[Piece]:
    """Waits for the whole suggestion, and yields it as one piece. A hidden suggestion has no text, and a reason."""
    async with aclosing(cleaned):
        whole = reduce(joined, [piece async for piece in cleaned])
    text, finish = whole.text, whole.finish
    if not text or finish is None:
        yield whole
    elif await asyncio.to_thread(leaves_syntax_error, cursor, text):
        yield Piece(finish=replace(finish, empty_reason="unfinished"))
    elif (chance := confidence(whole.scores, text)) is not None and chance < min_confidence:
        yield Piece(finish=replace(finish, empty_reason="unsure", confidence=chance, withheld=text))
    else:
        yield Piece(text, finish=replace(finish, confidence=chance))


def confidence(scores: Sequence[Score], text: str) -> float | None:
    """Gives the probability of the first line of `text`, and of its ending there, or None without log-probabilities.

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


def leaves_syntax_error(cursor: Cursor, text: str) -> bool:
    """Tells whether the statement at the cursor would fail to parse with `text`, though the code around it parses."""
    if cursor.rest.strip() or not cursor.lexicon.has_grammar:  # The user still has the end of the line to write.
        return False
    typed, language = cursor.prefix + text, cursor.lexicon.language
    accepted = Cursor(typed, cursor.suffix, language)
    if accepted.head.lstrip().startswith(("@", "#[", "template")) or Syntax(accepted).is_near_macro():
        return False
    indent = indent_of(cursor.head or text.lstrip("\n"))
    below = _dependants(cursor, indent)
    endings = ["", *([] if cursor.has_body(indent) else _bodies(cursor, accepted))]
    if len(endings) == 1 and _is_unbalanced(cursor, accepted, indent, below):
        return True
    if any(Syntax(Cursor(typed + ending, cursor.suffix, language)).parses_cleanly is not False for ending in endings):
        return False
    is_statement = cursor.lexicon.is_python and cursor.state.starts_statement
    before, after = cursor.prefix.removesuffix(cursor.head) + indent, "\n".join(["", *cursor.below[len(below) :]])
    fillers = ("pass", "finally: pass") if is_statement else ("",)  # A `try` above may be waiting for this line.
    return any(Syntax(Cursor(before + filler, after, language)).parses_cleanly is True for filler in fillers)


def _dependants(cursor: Cursor, indent: str) -> list[str]:
    """Gives the lines below that belong to the cursor's statement, such as its body and its `else`."""

    def depends(line: str) -> bool:
        depth = len(indent_of(line)) - len(indent)
        return not line.strip() or depth > 0 or (depth == 0 and bool(_GOES_ON.match(line)))

    return list(takewhile(depends, cursor.below))


def _is_unbalanced(cursor: Cursor, accepted: Cursor, indent: str, below: list[str]) -> bool:
    """Counts brackets, because a parser would notice a missing one only far below the text that we give it."""
    state, has_body = accepted.typed.state, cursor.has_body(indent)
    outer = {one.point for one in state.brackets if len(one.indent) < len(indent)}
    # A `{` that the user has just typed may stay open, since its body is still to be written.
    own = {
        one.point
        for one in state.brackets
        if one.point >= (cursor.point if one.closer == "}" else (cursor.point[0], 0))
    }
    closed: set[Point | None] = set()  # None stands for a closer that matches nothing
    for line in below:
        state, ends, *_ = cursor.lex(state, line)
        closed |= {end.opened for end in ends}
    if has_body and closed & {None, *outer}:
        return True
    may_close_unseen = has_body and len(below) == len(cursor.below)
    return bool(own - closed) and not may_close_unseen


def _bodies(cursor: Cursor, accepted: Cursor) -> list[str]:
    """Gives minimal bodies, such as `pass`, with which a header like `if a:` can be parsed."""
    state = accepted.typed.state
    if accepted.lexicon.is_python:
        body = f"\n{state.indent} pass"
        endings = [body, f"{body}\n{state.indent}finally: pass", f"\n{state.indent} case _: pass"]
        return endings if state.last == ":" else []
    line_start = (cursor.point[0], 0)
    closers = "".join(bracket.closer for bracket in reversed(state.brackets) if bracket.point >= line_start)
    if state.last == "{":
        return [f"\n{closers}{more}" for more in ("", ";", " finally {}")]
    return ["\n{}"] if not closers and (state.last.isalnum() or state.last in ")>") else []
