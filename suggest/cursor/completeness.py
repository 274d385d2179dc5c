"""Tells whether a suggestion completes its statement. The check in `syntax.py` passes any valid start."""

from itertools import takewhile

from ...text import Point
from .cursor import Cursor
from .lexer import LexerState, closers_of, indent_of, is_block, leading_closer, lex_lines
from .lexicon import found
from .syntax import Syntax


def leaves_syntax_error(cursor: Cursor, text: str) -> bool:
    """Tells whether the statement at the cursor would fail to parse with `text`, though the code around it parses."""
    language = cursor.language
    if cursor.rest.strip():  # The user still has the end of the line to write.
        return False
    typed = cursor.prefix + text
    accepted = Cursor(typed, cursor.suffix, language.name)
    if cursor.is_annotation(accepted.head) or Syntax(accepted).is_near_macro():
        return False
    # The layout shows these faults without a grammar, and even if the file has other errors.
    state = accepted.typed.state
    if _leaves_string_open(cursor, accepted) or _skips_block_end(cursor, state) or _lacks_comma(cursor, state):
        return True
    if cursor.next_code and cursor.lacks_terminator(state):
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
    # The error is ours only if the file parses with a harmless statement in place of ours and its dependants.
    before, after = cursor.prefix.removesuffix(cursor.head) + indent, "\n".join(["", *cursor.below[len(below) :]])
    placeholders = language.offside.placeholders if language.offside and cursor.state.starts_statement else ("",)
    return any(_parses(cursor, before + placeholder, after) is True for placeholder in placeholders)


def _has_new_error(cursor: Cursor, text: str) -> bool:
    """Tells whether the parser fails within `text` or at the token after it, where it did not fail before."""
    return Syntax(cursor).fails_at(text, lex_lines(cursor.lexicon, cursor.state, cursor.head + text).state)


def _leaves_string_open(cursor: Cursor, accepted: Cursor) -> bool:
    """Tells whether the suggestion opens a string, such as a docstring, that would end where the next one begins."""
    state = accepted.typed.state
    if (literal := state.literal) is None or state.literal_point < cursor.point:
        return False
    is_symmetric = literal.is_multiline and literal.opener == literal.closer
    return is_symmetric and accepted.balance.surplus >= cursor.balance.surplus


def _skips_block_end(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether the user has dedented to where an `end` or a closing tag is missing, and the text is not it."""
    below, indent = cursor.next_code, indent_of(cursor.head)
    if not cursor.state.brackets or not below or state.opens_block or cursor.state.last == ":":
        return False
    bracket = cursor.state.brackets[-1]
    is_dedented = indent == bracket.indent and len(cursor.state.indent) > len(indent)
    return is_dedented and cursor.stays_open(bracket) and not cursor.is_clause(below) and bracket in state.brackets


def _lacks_comma(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether a new item between two others of a list has no comma, where no parser would notice."""
    before, below, language = cursor.state, cursor.next_code, cursor.language
    if cursor.lexicon.trusts_parser or not language.is_balanced or language.has_trailing_closers or state.literal:
        return False
    is_in_list = before.brackets and before.brackets == state.brackets and not is_block(before.brackets[-1].closer)
    is_between = (
        before.last == "," and below.removeprefix(before.indent)[:1].isalnum() and indent_of(below) == before.indent
    )
    return bool(is_in_list) and is_between and indent_of(cursor.head) == before.indent and state.last != ","


def _parses(cursor: Cursor, prefix: str, suffix: str) -> bool | None:
    return Syntax(Cursor(prefix, suffix, cursor.language.name)).parses_cleanly


def _dependants(cursor: Cursor, indent: str) -> list[str]:
    """Gives the lines below that belong to the cursor's statement, such as its body and its `else`."""

    def depends(line: str) -> bool:
        depth = len(indent_of(line)) - len(indent)
        if not line.strip() or depth:
            return depth > 0 or not line.strip()
        return bool(cursor.is_clause(line) or leading_closer(cursor.lexicon, line))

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
