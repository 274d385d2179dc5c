"""Converts the model's indentation to the file's style, and checks the offside rule where a language has it."""

import re
from collections import Counter

from ...syntax.lexer import Bracket, LexerState, indent_of, is_block, is_code, leading_closer
from ...syntax.lexicon import found
from ..cursor.cursor import Cursor
from ..cursor.lines import is_plain

_ALIGNED = re.compile(r"\S {2,}[^\s#/]")
_CONTINUATION = re.compile(r"\??\.\.?[A-Za-z_]|->|[-+*/%&|?:,<>=]{1,3} ")
_OPERATORS = ":=|&+-*?."
_BRACELESS_HEADER = re.compile(r"[\s}]*(?:do|else|for|if|while)\b")


class Indenter:
    """Reindents the output's lines, in order. Its fields are immutable, so a shallow copy can try a line out."""

    def __init__(self, cursor: Cursor, preferred: str | None, is_body: bool) -> None:
        self._cursor, self._is_body = cursor, is_body
        self._characters = cursor.upper.first_characters | cursor.lower.first_characters | {cursor.head[:1]}
        steps = cursor.upper.steps + cursor.lower.steps
        around = indent_of(cursor.head) or cursor.typed.state.indent
        if preferred and preferred[0] == (around or preferred)[0]:  # The editor's setting must not mix tabs and spaces.
            steps, self._characters = Counter([preferred]), frozenset(preferred[0])
        self._steps = frozenset(steps)
        self._unit = steps.most_common(1)[0][0] if steps else "\t" if around.startswith("\t") else ""
        self._levels: tuple[tuple[str, str], ...] = (("", ""),)  # each of the model's indents, paired with ours
        self._written = indent_of(cursor.head) if cursor.head.strip() else cursor.typed.state.indent
        self._tab_width = 0
        self._surplus = ""  # the surplus indent of the first line, which later lines may have too

    def first(self, line: str) -> str:
        """Adjusts the output for the cursor's own line, such as an indent that the user has already typed."""
        cursor, own = self._cursor, indent_of(line)
        if cursor.head.strip():
            return line[1:] if self._is_doubled_space(line) else line
        if cursor.rest.strip() and not self._is_body and not cursor.language.has_trailing_closers:
            return line  # The code after the cursor already fixes the indent.
        if not cursor.head:
            is_converted = self._is_body or cursor.state.needs_tab or self._is_foreign(own)
            return self.later(line, cursor.state) if is_converted else self._keep(line)
        chosen = cursor.head + own
        if own and cursor.head != " " and not self._may_continue(line.lstrip()):
            readings = [indent for indent in (chosen, own, cursor.head) if indent.startswith(cursor.head)]
            chosen = next((indent for indent in readings if self._is_expected(indent, line.lstrip())), chosen)
        self._written, self._surplus = chosen, (cursor.head + own).removeprefix(chosen)
        return chosen.removeprefix(cursor.head) + line[len(own) :]

    def _keep(self, line: str) -> str:
        self._written = indent_of(line)
        return line

    def _may_continue(self, code: str) -> bool:
        """Tells whether a line may continue the one above, as `.filter(ok)` does, and so may have any indent."""
        language, state = self._cursor.language, self._cursor.state
        if language.kind != "code" or language.tags or state.needs_tab or not is_code(self._cursor.lexicon, code):
            return False
        return not (language.needs_semicolons and state.last in ";{}") and _CONTINUATION.match(code) is not None

    def _is_foreign(self, indent: str) -> bool:
        state = self._cursor.state
        return state.literal is None and not _is_in_parentheses(state) and indent[:1] not in self._characters

    def later(self, line: str, state: LexerState) -> str:
        """Reindents a later line. `state` is the lexer's state before it."""
        language, own, opens = self._cursor.language, indent_of(line), state.opens_block
        if (state.literal is not None and not state.literal.is_comment) or language.kind == "prose":
            return line
        if "\t " in state.indent + "\n" + self._cursor.head:
            return line  # Tabs and spaces share each indent, so we cannot tell how wide a step is.
        if language.tab_header:  # Here a tab is syntax, and spaces are free.
            return "\t" + line.lstrip() if own[:1] == " " and state.needs_tab and not state.is_continued else line
        indent = self._in_our_characters(line, state)
        if self._surplus and len(indent) < len(self._written + self._surplus) + opens:
            self._surplus = ""
        indent = indent.removesuffix(self._surplus)
        levels = tuple(level for level in self._levels if len(level[0]) <= len(indent))
        ours = levels[-1][1] + indent[len(levels[-1][0]) :]
        is_step = opens and not language.keeps_alignment and not _is_in_parentheses(state)
        if is_step and self._unit and len(indent) > len(self._written) and is_plain(self._cursor.lexicon, line):
            is_known = ours.removeprefix(state.indent) in self._steps or not self._steps
            if not is_known and (state.indent or self._unit)[0] == self._unit[0]:
                ours = state.indent + self._unit
        elif self._levels[-1][0] != self._levels[-1][1] and (bracket := self._block_closed_by(line, state)):
            ours = bracket.indent  # We have moved the block's body, so its end must go where it began.
        self._levels, self._written = (*levels, (indent, ours)), indent
        return ours + line[len(own) :]

    def _block_closed_by(self, line: str, state: LexerState) -> Bracket | None:
        closer = leading_closer(self._cursor.lexicon, line)
        innermost = state.brackets[-1] if state.brackets else None
        return innermost if innermost and innermost.closer == closer and is_block(innermost.closer) else None

    def _in_our_characters(self, line: str, state: LexerState) -> str:
        """Gives the line's indent in tabs or spaces, whichever the file uses."""
        indent = indent_of(line)
        if not indent or not self._unit or indent[0] == self._unit[0] or indent[0] in self._characters:
            return indent
        if self._unit != "\t":
            return indent.replace("\t", self._unit)
        width, depth = len(indent.expandtabs(4)), len(state.indent)
        if not self._tab_width:  # The depth that the line most likely has tells how many spaces make a level.
            beside = depth - bool(self._block_closed_by(line, state))
            depths = [depth + 1] if state.opens_block else [beside, *range(depth + 1 + bool(state.brackets))]
            self._tab_width = next((size for levels in depths for size in (4, 2, 8, 3) if width == size * levels), 4)
        return "\t" * (width // self._tab_width) + " " * (width % self._tab_width)

    def _is_expected(self, indent: str, code: str) -> bool:
        """Tells whether the cursor's line could have this indent, going by the lines above and below it."""
        cursor, state, language = self._cursor, self._cursor.state, self._cursor.language
        if state.literal is not None or not state.last or (language.kind == "prose" and not state.brackets):
            return True
        if state.needs_tab and not state.is_continued:
            return indent == "\t"
        above, below = cursor.above[state.last_point[0]], indent_of(cursor.next_code)
        deepest = max(len(other.expandtabs(8)) for other in (state.indent, indent_of(above), below))
        is_beside = len(indent.expandtabs(8)) <= deepest
        is_free = language.keeps_alignment or state.is_continued or state.text_floor is not None
        if is_free or _is_in_parentheses(state) or (language.offside and state.brackets):
            return is_beside or not self._is_copied(indent, above)
        if state.opens_block:
            step = indent.removeprefix(state.indent)
            is_first_step = not self._steps and step in ("\t", "  ", "    ") and indent == cursor.head
            is_label = not language.offside and len(indent) <= len(state.indent)  # as `case 1:` may be
            return step in self._steps or is_first_step or is_label or indent == below != state.indent
        if language.list_marker and found(f"^{language.list_marker}", code):
            return len(indent) <= len(indent_of(above))
        if language.offside:
            return fits_offside_rule(state, indent)
        return is_beside or self._may_go_on(above)

    def _is_copied(self, indent: str, above: str) -> bool:
        """Where any indent may line up with something, tells whether this is just the editor's, written twice."""
        head, state = self._cursor.head, self._cursor.state
        opens = state.opens_block or any(bracket.point[0] == state.last_point[0] for bracket in state.brackets[-1:])
        if opens or (state.is_continued and not self._cursor.upper.states[-2].is_continued):
            is_placed = head == state.indent + (self._unit or head) and (state.opens_block or state.last in "([\\")
        else:
            is_placed = head == indent_of(above) and state.last not in _OPERATORS
        return is_placed and indent == head * 2

    def _may_go_on(self, above: str) -> bool:
        """Tells whether the statement on the line above may be unfinished, so that a deeper line may follow."""
        state, language = self._cursor.state, self._cursor.language
        is_item = state.last == "," and any(bracket.point[0] < state.last_point[0] for bracket in state.brackets[-1:])
        if state.last in ";}" or is_item or language.kind != "code" or language.tags:
            return False
        return language.needs_semicolons or state.last in f",{_OPERATORS}" or bool(_BRACELESS_HEADER.match(above))

    def _is_doubled_space(self, line: str) -> bool:
        """Tells whether the user and the model each wrote a space, with no sign that columns are being aligned."""
        cursor = self._cursor
        is_doubled = re.search(r"\S $", cursor.head[-2:]) and re.match(r" [^\s#/=:\\]", line)
        neighbours = (*cursor.above[-3:], cursor.head, line, *cursor.below[:3])
        return bool(is_doubled) and cursor.is_in_code and not any(map(_ALIGNED.search, neighbours))


def _is_in_parentheses(state: LexerState) -> bool:
    return bool(state.brackets) and not is_block(state.brackets[-1].closer)


def fits_offside_rule(state: LexerState, indent: str) -> bool:
    """Tells whether a statement may stand at `indent` after `state`. tree-sitter's grammar does not check this."""
    if state.last == ":":
        return indent.startswith(state.indent) and indent != state.indent
    return not state.blocks or indent in state.blocks or len(indent) < len(state.blocks[0])


def may_end(cursor: Cursor, text: str, state: LexerState) -> bool:
    """Tells whether `text` may end here: no `try` lacks its `except`, and the next statement's indent still fits."""
    if (offside := cursor.language.offside) and found(offside.unfinished, indent_of(cursor.head) + text):
        return False
    below = indent_of(cursor.next_code)
    is_judged = cursor.next_code and state.last != ":" and fits_offside_rule(cursor.whole_line.state, below)
    return not is_judged or fits_offside_rule(state, below)
