"""Tells whether a suggestion completes its statement. The check in `syntax.py` passes any valid start."""

import re
from itertools import takewhile

from ...text import Point
from .cursor import Cursor
from .lexer import closers_of, indent_of, is_block, is_word, leading_closer, lex_lines
from .lexicon import found
from .syntax import Syntax

# These begin a line that belongs to the statement above it, although it is indented no deeper.
_CLAUSE = re.compile(r"\s*(?:[{>]|</|/>|(?:catch|do|elif|else|elseif|elsif|ensure|except|finally|rescue|then|when)\b)")


def leaves_syntax_error(cursor: Cursor, text: str) -> bool:
    """Tells whether the statement at the cursor would fail to parse with `text`, though the code around it parses."""
    language = cursor.language
    if cursor.rest.strip():  # The user still has the end of the line to write.
        return False
    typed = cursor.prefix + text
    accepted = Cursor(typed, cursor.suffix, language.name)
    if cursor.is_annotation(accepted.head) or Syntax(accepted).is_near_macro():
        return False
    if _misfits(cursor, accepted):
        return True
    indent = indent_of(cursor.head or text.lstrip("\n"))
    below = _dependants(cursor, indent)
    endings = ["", *([] if cursor.has_body(indent) else _bodies(cursor, accepted))]
    if len(endings) == 1 and language.is_balanced and _is_unbalanced(cursor, accepted, indent, below):
        return True
    if language.grammar is None or language.grammar.is_partial:
        return False
    if accepted.typed.state.opens_block and found(language.grammar.macro, "\n".join(below)):
        return False
    if any(_parses(cursor, typed + ending, cursor.suffix) is not False for ending in endings):
        return False
    if all(_has_new_error(cursor, text + ending) for ending in endings):
        return True
    before, after = cursor.prefix.removesuffix(cursor.head) + indent, "\n".join(["", *cursor.below[len(below) :]])
    placeholders = language.offside.placeholders if language.offside and cursor.state.starts_statement else ("",)
    return any(_parses(cursor, before + placeholder, after) is True for placeholder in placeholders)


def _has_new_error(cursor: Cursor, text: str) -> bool:
    """Tells whether the parser fails within `text` or at the token after it, where it did not fail before."""
    return Syntax(cursor).fails_at(text, lex_lines(cursor.lexicon, cursor.state, cursor.head + text).state)


def _misfits(cursor: Cursor, accepted: Cursor) -> bool:
    """Finds the faults that the layout shows. These need no grammar, and hold even if the file has other errors."""
    state, language = accepted.typed.state, cursor.language
    literal, below = state.literal, cursor.next_code
    if literal and state.literal_point >= cursor.point and literal.is_multiline and literal.opener == literal.closer:
        return accepted.balance.surplus >= cursor.balance.surplus  # It would end where the next string begins.
    if below and cursor.lacks_terminator(state):
        return True
    if not cursor.state.brackets or state.literal or not below:
        return False
    bracket, indent = cursor.state.brackets[-1], indent_of(cursor.head)
    is_beyond = len(indent_of(below)) <= len(indent) and not _CLAUSE.match(below)
    is_dedented = indent == bracket.indent and len(cursor.state.indent) > len(indent) and cursor.state.last != ":"
    if is_word(bracket.closer) and is_dedented and is_beyond and cursor.stays_open(bracket) and not state.opens_block:
        return bracket in state.brackets  # The user has stepped out of the block, so this line must end it.
    if cursor.lexicon.trusts_parser or not language.is_balanced or language.has_trailing_closers:
        return False
    is_item = cursor.state.last == "," and state.brackets == cursor.state.brackets and indent == cursor.state.indent
    is_sibling_below = indent_of(below) == indent and below.lstrip()[0].isalnum()
    return is_item and is_sibling_below and state.last != "," and not is_block(bracket.closer)


def _parses(cursor: Cursor, prefix: str, suffix: str) -> bool | None:
    return Syntax(Cursor(prefix, suffix, cursor.language.name)).parses_cleanly


def _dependants(cursor: Cursor, indent: str) -> list[str]:
    """Gives the lines below that belong to the cursor's statement, such as its body and its `else`."""

    def depends(line: str) -> bool:
        depth = len(indent_of(line)) - len(indent)
        if not line.strip() or depth:
            return depth > 0 or not line.strip()
        return bool(_CLAUSE.match(line) or leading_closer(cursor.lexicon, line))

    return list(takewhile(depends, cursor.below))


def _is_unbalanced(cursor: Cursor, accepted: Cursor, indent: str, below: list[str]) -> bool:
    """Counts brackets, because a parser would notice a missing one only far below the text that we give it."""
    state, has_body = accepted.typed.state, cursor.has_body(indent)
    outer = {one.point for one in state.brackets if len(one.indent) < len(indent) and is_block(one.closer)}
    # A `{` that the user has just typed may stay open, since its body is still to be written.
    own = {
        one.point
        for one in state.brackets
        if one.point >= (cursor.point if is_block(one.closer) else (cursor.point[0], 0))
    }
    closed: set[Point | None] = set()  # None stands for a closer that matches nothing
    for line in below:
        state, ends, *_ = cursor.lex(state, line)
        closed |= {end.opened for end in ends}
    if has_body and closed & {None, *outer} and not cursor.language.has_trailing_closers:
        return True
    may_close_unseen = has_body and len(below) == len(cursor.below)
    return bool(own - closed) and not may_close_unseen and accepted.balance.unclosed > 0


def _bodies(cursor: Cursor, accepted: Cursor) -> list[str]:
    """Gives minimal bodies, such as `pass`, with which a header like `if a:` can be parsed."""
    state, language = accepted.typed.state, cursor.language
    bodies = [body.replace("{indent}", state.indent) for body in language.bodies]
    if language.offside:
        return bodies if state.last == ":" else []
    opened = [bracket for bracket in state.brackets if bracket.point >= (cursor.point[0], 0)]
    if not opened:
        return bodies if state.last.isalnum() or state.last in ")>" else []
    if not state.opens_block:
        return []
    ends = [f"\n{closers_of(opened)}{tail}" for tail in ("", *language.block_tails)]
    return [*ends, *(body + ends[0] for body in bodies)]
