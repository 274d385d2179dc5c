"""Finds a name in a suggestion that certainly does not exist, and has the model choose a real one in its place.

The model first writes freely. Only the text after a name shows whether it is being used or defined, and a name that is
being defined must never be forbidden.
"""

import asyncio
import re
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from ..engine.backend import Piece
from ..engine.streams import joined
from ..languages.language import NameRules
from ..models.tokens.steering import Steering
from ..protocol import NameSet
from ..syntax.lexer import LexerState, lex_lines
from .cursor.cursor import Cursor

_MAX_RETRIES = 2
_REACH_CHARS = 2000  # how much of the text around a name is looked at
_NAME = re.compile(r"(?<![\w$])(?!\d)[\w$]+")
_DOTTED_END = re.compile(r"(?<![\w$.#])[\w$.]*\Z")
_EQUALS = re.compile(r"\s*(?:\?\?|\|\|)?=(?![=>])")
# In a line where a NUL stands for a member, these are an annotation, a list of targets, and `as` or `for`.
_TARGET = re.compile(r"^\s*\0\s*:|\0[,)\]][\w\s.,*()\[\]]*\s=\s|\b(?:as|for) +\0")


class InventedName(NamedTuple):
    start: int  # in the suggestion; 0 if the user has typed the name's first letters
    endings: tuple[str, ...]  # the valid names that begin with those letters, without them


async def with_real_names(
    generate: Callable[[Steering | None], AsyncGenerator[Piece]],
    cursor: Cursor,
    name_sets: Sequence[NameSet],
    *,
    is_automatic: bool,
) -> AsyncGenerator[Piece]:
    """Yields the whole suggestion as one piece. If it still has an invented name, an automatic one is hidden."""
    steering: Steering | None = None
    shown: Piece | None = None
    for _ in range(1 + _MAX_RETRIES):
        async with aclosing(generate(steering)) as pieces:
            whole = reduce(joined, [piece async for piece in pieces])
        if shown is not None and not whole.text:
            break
        shown, rest = whole, "" if whole.finish and whole.finish.replaced else cursor.rest
        if (invented := await asyncio.to_thread(first_invented_name, cursor, whole.text, rest, name_sets)) is None:
            yield whole
            return
        wanted = Steering(whole.text[: invented.start].encode(), tuple(map(str.encode, invented.endings)))
        if not invented.endings or wanted == steering:  # The second means that the backend cannot be steered.
            break
        steering = wanted
    if shown is not None and shown.finish is not None:
        hidden = Piece(finish=replace(shown.finish, replaced="", empty_reason="invented"))
        yield hidden if is_automatic else shown


def first_invented_name(cursor: Cursor, text: str, rest: str, name_sets: Sequence[NameSet]) -> InventedName | None:
    """`rest` is what follows the suggestion on its last line."""
    if (rules := cursor.language.names) is None:
        return None
    valid = {(one.kind, one.owner): one.names for one in name_sets}
    above = cursor.prefix[: len(cursor.prefix) - len(cursor.head)][-_REACH_CHARS:]
    below = cursor.suffix[len(cursor.rest) :][:_REACH_CHARS]
    whole, start = above + cursor.head + text + rest + below, len(above) + len(cursor.head)
    for name in _NAME.finditer(whole, len(above)):
        if name.start() >= start + len(text):
            break
        if name.end() <= start or re.fullmatch(rules.implicit_member, name[0]):  # What the user typed is valid.
            continue
        before, after = whole[max(0, name.start() - _REACH_CHARS) : name.start()], whole[name.end() :]
        lexed = lex_lines(cursor.lexicon, cursor.state, whole[len(above) : name.start()])
        if lexed.state.literal or lexed.comment_column is not None or lexed.unclosed_column is not None:
            continue
        if before.endswith("."):
            place = "member", _member_owner(rules, before, name[0], after, cursor.head + text + rest)
        elif _EQUALS.match(after):
            place = "keyword", _callee(lexed.state, [*cursor.above, *whole[len(above) : name.start()].split("\n")])
        else:
            place = "import", _imported_module(rules, before, name[0], after)
        if name[0] not in (names := valid.get(place, [name[0]])):
            typed = whole[name.start() : start]
            endings = tuple(one.removeprefix(typed) for one in names if one.startswith(typed))
            return InventedName(max(0, name.start() - start), endings)
    return None


def _member_owner(rules: NameRules, before: str, name: str, after: str, new_code: str) -> str:
    """Gives what stands before the dot, or "" if the member may be a new one, or the owner may be another object.

    `new_code` is the cursor's line with the suggestion in it, which the sets of names do not know of.
    """
    line = before.rpartition("\n")[2].removesuffix(".")
    owner, word = _last_dotted(line), rf"{re.escape(name)}(?![\w$])"
    is_target = _EQUALS.match(after) or _TARGET.search(line.removesuffix(owner) + "\0" + after.partition("\n")[0])
    # The sets may also be a few lines old.
    is_used_above = re.search(rf"{re.escape(owner)}\.{word}|\bdef +{word}", before)
    definition = rf"(?m)(?:^\s*|\b(?:def|async|get|static) +|[\"']){word}|\.{word}{_EQUALS.pattern}"
    is_defined = re.search(definition, new_code)
    alone = rf"(?<![\w$.]){re.escape(owner.partition('.')[0])}(?![\w$.])"
    is_rebound = re.search(rules.rebinds_receiver if owner == rules.receiver else alone, new_code)
    return "" if is_target or is_used_above or is_defined or is_rebound else owner


def _callee(state: LexerState, lines: Sequence[str]) -> str:
    """Gives the function whose call directly holds the end of `lines`, if an argument begins there."""
    if not state.brackets or state.brackets[-1].closer != ")" or state.last not in "(," or "lambda" in lines[-1]:
        return ""
    row, column = state.brackets[-1].point
    line = lines[row][:column] if 0 <= row < len(lines) else ""
    is_header = re.search(r"\b(?:def|class) +\w+\Z|^\s*case\b", line)  # A pattern names attributes.
    return "" if is_header else _last_dotted(line)


def _imported_module(rules: NameRules, before: str, name: str, after: str) -> str:
    if name in rules.import_keywords.split() or re.search(r"\bas\s+\Z", before[-20:]):
        return ""
    found = re.search(rules.import_list, f"{before}\0{after[:_REACH_CHARS]}")
    return found["module"] if found else ""


def _last_dotted(line: str) -> str:
    return found[0].removeprefix("...") if (found := _DOTTED_END.search(line[-200:])) else ""
