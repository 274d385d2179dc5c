"""The text around a cursor, and the brackets, strings and comments that are open there."""

import re
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from ...languages.language import Language, LiteralKind
from ...protocol import PREFIX_CHARS, SUFFIX_CHARS
from ...syntax.lexer import (
    Bracket,
    LexedLine,
    LexerState,
    closers_of,
    depth_closed,
    indent_of,
    is_block,
    is_code,
    is_ignored,
    is_word,
    leading_closer,
    lex,
    lex_lines,
)
from ...syntax.lexicon import Lexicon, compiled, lexicon_of
from .lines import lines_of

_DEFINITION = re.compile(
    r"\n\n(?=[ \t]*(?:(?:async |pub |export )?(?:class|def|fn|func|function|impl) \w+[ (<:]"
    r"|(?:private|protected|public|static) .*[({]|/\*))"
)

_REACH_CHARS = 6000
_QUOTES = '"""'
_BEFORE_OPENER = re.compile(r"(?:(?:[)\]]|\b(?:class|->) ?[\w.]+| None):\s*|[=(][ \t]*)[bfrBFR]{0,2}\Z")
_BEFORE_CLOSER = re.compile(r"(?:[.!?)]|\w{3})\Z")


class Balance(NamedTuple):
    """Counts the file's unmatched brackets. We may see only part of it, so just a change in the counts matters."""

    surplus: int  # closers and quotes that match nothing
    unclosed: int


class Cursor:
    """In `print(len(|))`, `head` is `print(len(` and `rest` is `))`. The other lines are `above` and `below`.

    Line ends must be LF. A `state` argument is the lexer's state after the cursor's line, with a suggestion inserted.
    """

    def __init__(self, prefix: str, suffix: str, language: str, region_end: str = "") -> None:
        self.region_end = region_end  # the tag, such as `</script`, that the file has after an embedded suffix
        self.lexicon = lexicon_of(language)
        self.language = self.lexicon.language
        self.prefix, self.suffix = with_whole_docstrings(self.lexicon, _tail(prefix), suffix[:SUFFIX_CHARS])
        self._sees_end = len(suffix) < SUFFIX_CHARS
        above, has_above, self.head = self.prefix.rpartition("\n")
        self.rest, has_below, below = self.suffix.partition("\n")
        # `upper` and `lower` are `above` and `below`, with what the lexer has found in them.
        self.upper = lines_of(self.lexicon, above if has_above else None)
        self.lower = lines_of(self.lexicon, below if has_below else None)
        self.above, self.below = self.upper.lines, self.lower.lines
        self.point = (len(self.above), len(self.head))
        self.state = self.upper.states[-1]  # at the start of the cursor's line
        self.typed = self.lex(self.state, self.head)  # the line as far as the cursor

    def lex(self, state: LexerState, line: str) -> LexedLine:
        return lex(self.lexicon, state, line)

    def lex_after(self, text: str) -> LexedLine:
        """Gives the last line that there would be if `text` followed `head`."""
        return lex_lines(self.lexicon, self.state, self.head + text)

    @property
    def is_in_code(self) -> bool:
        typed = self.typed
        return typed.state.literal is None and typed.comment_column is None and typed.unclosed_column is None

    @property
    def is_in_comment(self) -> bool:
        literal = self.typed.state.literal
        return self.typed.comment_column is not None or (literal is not None and literal.is_comment)

    @property
    def is_in_prose(self) -> bool:
        return self.is_in_comment or self.language.kind == "prose"

    @cached_property
    def rest_code(self) -> str:
        """Gives `rest` without a comment at its end."""
        column = self.whole_line.comment_column
        return self.rest if column is None or column <= len(self.head) else self.rest[: column - len(self.head)]

    @cached_property
    def without_rest(self) -> "Cursor":
        """Gives the same cursor, as if its line ended there."""
        return Cursor(self.prefix, self.suffix[len(self.rest) :], self.language.name)

    @cached_property
    def next_line(self) -> str:
        return next((line for line in self.below if line.strip()), "")

    @cached_property
    def next_code(self) -> str:
        return next((line for line in self.below if is_code(self.lexicon, line)), "")

    def closers_after_parsed(self, state: LexerState) -> str:
        """Gives the closers for the brackets that are still open at the end of `parsed_suffix`."""
        below = self.lower.unmatched(state.literal)
        return below.left_open + closers_of(state.brackets[: max(0, len(state.brackets) - below.parsed_closers)])

    def parsed_suffix(self, state: LexerState) -> tuple[str, bool]:
        """Gives as much of the suffix as a parser needs, and whether the file goes on after that."""
        count = self.lower.unmatched(state.literal).parsed_lines
        return "\n".join([self.rest, *self.below[:count]]), count < len(self.below) or not self._sees_end

    @cached_property
    def whole_line(self) -> LexedLine:
        return self.lex(self.state, self.head + self.rest)

    @cached_property
    def balance(self) -> Balance:
        return self.balance_with(self.whole_line)

    def balance_with(self, last: LexedLine) -> Balance:
        """Gives the balance that the file would have if `last` stood directly above the lines below the cursor."""
        below, brackets = self.lower.unmatched(last.state.literal), last.state.brackets
        is_balanced, unclosed = self.language.is_balanced, last.abandoned
        surplus = sum(end.opened is None and (is_balanced or is_word(end.text)) for end in last.ends)
        surplus += is_balanced and last.unclosed_column is not None
        for closer, _ in below.closers:
            if is_ignored(self.lexicon, brackets, closer):
                continue
            if (depth := depth_closed(brackets, closer)) is None:
                surplus += 1
            else:
                unclosed, brackets = unclosed + len(brackets) - depth - 1, brackets[:depth]
        return Balance(surplus + self._is_unended(last.state), unclosed + len(brackets))

    def has_body(self, header_indent: str) -> bool:
        return len(indent_of(self.next_code).expandtabs()) > len(header_indent.expandtabs())

    def is_annotation(self, line: str) -> bool:
        """Tells whether a line, such as `@cache`, needs a definition after it."""
        pattern = self.language.annotation
        return bool(pattern and compiled(pattern).match(line.lstrip()))

    def is_clause(self, line: str) -> bool:
        """Tells whether a line, such as `else`, belongs to the statement above although it is indented no deeper."""
        return compiled(self.language.clause).match(line.lstrip()) is not None

    def has_own_opener(self, state: LexerState) -> bool:
        """Tells whether the suggestion has opened a bracket or a string that it has yet to close."""
        is_ours = state.literal_point >= self.point or all(map(self._is_unended, (state, self.whole_line.state)))
        if state.literal is not None and is_ours:
            return True
        return any(bracket.point >= self.point for bracket in state.brackets[-1:])

    def leaves_open(self, last: LexedLine) -> bool:
        """Tells whether the suggestion, which ends with `last`, opens something that the lines below do not close."""
        balance = self.balance_with(last)
        least = min(self.balance.unclosed, self.balance_without_own(last).unclosed)
        return self.has_own_opener(last.state) and balance.unclosed > least and not self._closer_lines_up(last.state)

    def _closer_lines_up(self, state: LexerState) -> bool:
        """Tells whether the first unmatched closer below has the indent of the innermost bracket, and of no other."""
        places = _closers_with_indents(state)
        first = self.lower.unmatched(state.literal).closers[:1]
        return bool(places) and first == places[-1:] and places.count(places[-1]) == 1

    def balance_without_own(self, last: LexedLine) -> Balance:
        """Gives the balance as if the suggestion had closed the brackets that it opened."""
        existing = tuple(bracket for bracket in last.state.brackets if bracket.point < self.point)
        return self.balance_with(last._replace(state=last.state._replace(brackets=existing)))

    def lacks_block_end(self, state: LexerState) -> bool:
        """Tells whether the cursor's line opens a keyword pair or a tag with no body or closer below, as `def |`."""
        typed = (bracket for bracket in state.brackets if (self.point[0], 0) <= bracket.point < self.point)
        bracket = next((bracket for bracket in typed if is_word(bracket.closer)), None)
        return bracket is not None and not self.rest.strip() and self.balance.unclosed > 0 and self.stays_open(bracket)

    def lacks_terminator(self, state: LexerState) -> bool:
        """Tells whether a statement lacks its final mark, such as SQL's `;`, although a blank line follows."""
        mark = self.language.terminator
        is_last_line = not self.rest.strip() and not "".join(self.below[:1]).strip()
        is_used = bool(mark) and (f"{mark}\n" in self.prefix or f"{mark}\n" in self.suffix)
        return is_used and is_last_line and state.last != mark and state.last_point >= self.point and not state.brackets

    def stays_open(self, bracket: Bracket) -> bool:
        """Tells whether a keyword or a tag has neither its body nor its closer below. No editor will close it."""
        is_beside = indent_of(self.next_code) == bracket.indent
        is_closed = is_beside and leading_closer(self.lexicon, self.next_code) == bracket.closer
        is_needed = is_word(bracket.closer) and self.lexicon.needs_closer(bracket.closer)
        return is_needed and not is_closed and not self.has_body(bracket.indent)

    def steals_closer(self, state: LexerState) -> bool:
        """Tells whether the suggestion closes a block, comment, heredoc or start tag that continues below.

        Counting brackets cannot tell when the end of the file is out of sight, so we look at what those lines hold.
        """
        literal = self.whole_line.state.literal
        if literal is not None and state.literal is None and _is_one_way(literal):
            return self.may_close_below(literal)
        lost = set(_closers_with_indents(self.typed.state)) - set(_closers_with_indents(state))
        next_closer = self.lower.unmatched(state.literal).closers[:1]  # the first unmatched one below, with its indent
        closed = self.state.brackets[len(state.brackets) :][:1]  # the outermost bracket that the suggestion closes
        opens_block = state.opens_block  # as in `} else {`, which gives the lines below a new header
        if not next_closer and not opens_block and any(map(self._fills_view, closed)):
            return True
        if next_closer or self._sees_end or opens_block:  # Has the `}` below lost the `{` with the same indent?
            return any(is_block(closer[0]) and closer in lost for closer in next_closer)
        # A `)` has no usual indent.
        return any(bracket.closer != ")" and self.has_body(bracket.indent) for bracket in closed)

    def _fills_view(self, bracket: Bracket) -> bool:
        """Tells whether all the code that we can see below is this bracket's body, as when a client sends little."""
        indents = (len(indent_of(line)) for line in self.below if is_code(self.lexicon, line))
        return self.has_body(bracket.indent) and all(indent > len(bracket.indent) for indent in indents)

    def may_close_below(self, literal: LiteralKind) -> bool:
        """Tells whether the suffix closes this literal. A `*/` that follows another `/*` does not count."""
        inside, closer, _ = self.suffix.partition(literal.closer)
        return bool(closer) and not (_is_one_way(literal) and compiled(literal.opener).search(inside + closer))

    def _is_unended(self, state: LexerState) -> bool:
        # A literal that begins below the cursor counts only if we can see that the file ends inside it.
        last = self.lower.unmatched(state.literal).last
        if last.literal is None or last.literal.is_optional_closer:
            return False
        return last.literal_point[0] < 0 or (self._sees_end and not last.literal.is_comment)


def _closers_with_indents(state: LexerState) -> list[tuple[str, str | None]]:
    return [(bracket.closer, bracket.indent) for bracket in state.brackets]


def _is_one_way(literal: LiteralKind) -> bool:
    """Tells whether a literal's closer can be told from its opener, which is not so for a quote."""
    return literal.is_comment or literal.is_heredoc or literal.is_start_tag


def _tail(prefix: str) -> str:
    """Cuts a long prefix at a definition or a line start, which is most likely outside any string or comment."""
    if len(prefix) < PREFIX_CHARS:  # A prefix of exactly this length was cut by the client.
        return prefix
    tail = prefix[-PREFIX_CHARS:]
    found = _DEFINITION.search(tail, 0, PREFIX_CHARS * 3 // 4)
    return tail[found.end() if found else tail.find("\n", 0, PREFIX_CHARS // 2) + 1 :]


def with_whole_docstrings(lexicon: Lexicon, prefix: str, suffix: str) -> tuple[str, str]:
    """Adds the missing quotes if the client cut the text inside a docstring, so that code is not read as a string."""
    if not lexicon.language.has_docstrings:
        return prefix, suffix
    start = (prefix[:_REACH_CHARS] + suffix[:_REACH_CHARS])[:_REACH_CHARS]
    indent = indent_of(next((line for line in start.split("\n") if is_code(lexicon, line)), ""))
    if indent and _first_quotes_close(start):  # A whole file would start with no indent.
        prefix = f"{indent}{_QUOTES}\n{prefix}"
    before, has_quotes, after = suffix.partition("\n")[2].rpartition(_QUOTES)
    if has_quotes and _BEFORE_OPENER.search(before[-200:]) and after[:1].isalnum():
        suffix += _QUOTES
    return prefix, suffix


def _first_quotes_close(text: str) -> bool:
    """Tells whether the first triple quotes in `text` close a string.

    Triple quotes alternate between opening and closing. Find a set whose role is clear from its neighbours, such as
    one that follows `):`, and count back to the first.
    """
    parts = text.split(_QUOTES)
    for count, (before, after) in enumerate(pairwise(parts)):
        if after[:1].isalnum() or _BEFORE_OPENER.search(before[-200:]):
            return count % 2 == 1
        if _BEFORE_CLOSER.search(before[-3:]):
            return count % 2 == 0
    return len(parts) > 1 and bool(parts[0].strip())


def cursor_at(prefix: str, suffix: str, language: Language) -> Cursor:
    """Inside an embedded region, such as the JavaScript in an HTML page, the cursor sees only that region."""
    start = max(0, len(prefix) - PREFIX_CHARS)
    for region in language.embedded:
        openers = list(compiled(region.opener).finditer(prefix, start))
        if not openers:
            continue
        inside, closer = prefix[openers[-1].end() :], compiled(region.closer)
        ended = closer.search(inside)
        if (ended is not None and ended[0]) or "\n" not in inside:
            continue
        # If the region begins or ends on the cursor's line, only the outer language can tell what that line holds.
        end = closer.search(suffix)
        if end is not None and (not end[0] or "\n" in suffix[: end.start()]):
            return Cursor(inside, suffix[: end.start()], region.language, end[0] if end[0].startswith("</") else "")
    return Cursor(prefix, suffix, language.name)
