"""Tells whether a suggestion completes its statement. The check in `syntax.py` passes any valid start.

`accepted` is the cursor after the suggestion, and `state` is the lexer's state there.
"""

from itertools import takewhile

from ...syntax.lexer import LexerState, closers_of, indent_of, is_block, leading_closer
from ...syntax.lexicon import found
from ...text import Point
from .cursor import Cursor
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
    if _has_layout_fault(cursor, accepted):
        return True
    indent = indent_of(cursor.head or text.lstrip("\n"))
    below = _dependants(cursor, indent)
    endings = ["", *([] if cursor.has_body(indent) else _bodies(cursor, accepted))]
    is_directive = accepted.head.lstrip().startswith("#") or accepted.typed.state.is_continued
    must_balance = len(endings) == 1 and language.is_balanced and not is_directive
    if must_balance and _is_unbalanced(cursor, accepted, indent, below):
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
    blocks = [bracket for bracket in state.brackets if is_block(bracket.closer)]
    outer = {block.point for block in blocks if len(block.indent) < len(indent)}
    # A `{` that the user has just typed may stay open, since its body is still to be written.
    own = {bracket.point for bracket in state.brackets if bracket.point >= (cursor.point[0], 0)}
    own -= {block.point for block in blocks if block.point < cursor.point}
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


def _has_layout_fault(cursor: Cursor, accepted: Cursor) -> bool:
    """Finds the faults that indentation and punctuation show. These need no grammar, and hold beside other errors."""
    state = accepted.typed.state
    return (
        _leaves_string_open(cursor, accepted)
        or _skips_block_end(cursor, state)
        or _orphans_body(cursor, accepted)
        or _lacks_comma(cursor, state)
        or _precedes_other_cases(cursor, accepted)
        or _ends_list_with_comma(cursor, state)
        or (bool(cursor.next_code) and cursor.lacks_terminator(state))
    )


def _orphans_body(cursor: Cursor, accepted: Cursor) -> bool:
    """Tells whether the suggestion ends its statement, as `return 0;` does, directly above lines that are deeper."""
    state, language, below = accepted.typed.state, cursor.language, cursor.next_line
    if not cursor.is_in_code or state.literal or state.opens_block or state.last_point < cursor.point:
        return False
    if language.terminator:  # The clauses of one statement may all have the same indent.
        is_item = state.last == "," and cursor.state.last == "," and cursor.has_body(state.indent)
        goes_on = (
            (bool(indent_of(below)) or cursor.is_clause(below)) and cursor.below[0] == below and not state.brackets
        )
        return is_item or (state.last == language.terminator and goes_on)
    if not cursor.has_body(state.indent) or below != cursor.next_code:
        return False
    if language.offside:
        return state.starts_statement
    if language.tags:
        return not cursor.head.strip() and accepted.balance.surplus >= cursor.balance.surplus > 0
    # Tabs and spaces cannot be compared, and a label such as `case 1:` may have a statement on its own line.
    is_level = indent_of(below)[:1] == state.indent[:1] and ": " not in accepted.head
    is_in_block = not state.brackets or is_block(state.brackets[-1].closer)
    return language.needs_semicolons and state.last == ";" and is_level and is_in_block


def _precedes_other_cases(cursor: Cursor, accepted: Cursor) -> bool:
    """Tells whether the suggestion is a switch's `default:`, although another case follows it."""
    indent = indent_of(accepted.head)
    siblings = (line for line in cursor.below if line.strip() and len(indent_of(line)) <= len(indent))
    labels = (f"{indent}case ", f"{indent}default:")
    return accepted.head.strip() == "default:" and next(siblings, "").startswith(labels)


def _ends_list_with_comma(cursor: Cursor, state: LexerState) -> bool:
    """Tells whether a comma would stand directly before a `)`, in a language such as SQL that forbids it."""
    is_before_closer = leading_closer(cursor.lexicon, cursor.next_code) == ")"
    return bool(cursor.language.terminator) and state.last == "," and is_before_closer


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
    indent = indent_of(cursor.head)
    is_between = before.last == "," and indent_of(below) == indent and below[len(indent) :][:1].isalnum()
    return bool(is_in_list) and is_between and state.last != "," and not cursor.is_clause(below)
