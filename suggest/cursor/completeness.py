"""Tells whether a suggestion completes its statement. The check in `syntax.py` passes any valid start."""

from itertools import takewhile

from ...syntax.lexer import closers_of, indent_of, is_block, leading_closer
from ...syntax.lexicon import found
from ...text import Point
from .cursor import Cursor
from .layout_faults import has_layout_fault
from .syntax import Syntax

_OPEN_ENDS = tuple("+-*/%=&|.,")


def leaves_syntax_error(cursor: Cursor, text: str) -> bool:
    """Tells whether the statement at the cursor would fail to parse with `text`, though the code around it parses."""
    language = cursor.language
    if rest := cursor.rest.strip():
        # The user may still have the end of the line to write, but not what goes before a closer, as in `f(a, |)`.
        is_open_ended = rest[0] in ")]" and text.rstrip().endswith(_OPEN_ENDS)
        return is_open_ended and Syntax(cursor).fails_at(text, [len(cursor.rest) - len(cursor.rest.lstrip())])
    typed = cursor.prefix + text
    accepted = Cursor(typed, cursor.suffix, language.name)
    if cursor.is_annotation(accepted.head):
        return False
    if has_layout_fault(cursor, accepted):
        return True
    indent = indent_of(cursor.head or text.lstrip("\n"))
    below = _dependants(cursor, indent)
    endings = ["", *([] if cursor.has_body(indent) else _bodies(cursor, accepted))]
    is_directive = accepted.head.lstrip().startswith("#") or accepted.typed.state.is_continued
    if (
        len(endings) == 1
        and language.is_balanced
        and not is_directive
        and _is_unbalanced(cursor, accepted, indent, below)
    ):
        return True
    if language.grammar is None or language.grammar.is_partial or Syntax(accepted).is_near_macro():
        return False
    if accepted.typed.state.opens_block and found(language.grammar.macro, "\n".join(below)):
        return False
    if any(_parses(cursor, typed + ending, cursor.suffix) is not False for ending in endings):
        return False
    offsets = _clause_offsets(cursor, indent, below)
    if text.endswith(_OPEN_ENDS):  # The next line must complete the text, and may fail to further on.
        offsets += range(cursor.suffix.find(cursor.next_code) + len(cursor.next_code))
    syntax = Syntax(cursor)
    if all(syntax.fails_at(text + ending, offsets) for ending in endings):
        return True
    # The error is ours only if the file parses with a harmless statement in place of ours and its dependants.
    before, after = cursor.prefix.removesuffix(cursor.head) + indent, "\n".join(["", *cursor.below[len(below) :]])
    placeholders = language.offside.placeholders if language.offside and cursor.state.starts_statement else ("",)
    return any(_parses(cursor, before + placeholder, after) is True for placeholder in placeholders)


def _clause_offsets(cursor: Cursor, indent: str, below: list[str]) -> list[int]:
    """Gives the bytes of the suffix that must fit our statement: its first token, and clauses such as `else`."""
    offsets = [len(cursor.suffix) - len(cursor.suffix.lstrip())] if cursor.next_code else []
    at = len(cursor.rest) + 1
    for line in below:
        if indent_of(line) == indent:
            offsets += range(at, at + len(line.encode()))
        at += len(line.encode()) + 1
    return offsets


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
    if not state.opens_block or not is_block(opened[-1].closer):
        return []
    ends = [f"\n{closers_of(opened)}{tail}" for tail in ("", *language.block_tails)]
    return [*ends, *(body + ends[0] for body in bodies)]
