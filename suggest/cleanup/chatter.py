"""Recognises what a chat model writes around its code: Markdown fences, and sentences addressed to the user."""

import regex

from ...syntax.lexer import LexerState, indent_of
from ..cursor.cursor import Cursor

FENCE = "```"

_WORDS = r"[A-Z][a-z']*[,!]?(?: [a-z][\w',-]*| I| `[^`\n]{1,80}`){2}"  # how a sentence begins, and code does not
_LEAD_IN = r"(?:Below is|Certainly|Here(?: is|'s| are)|Of course|Sure)\b.{0,200}[:!]\s{1,4}"

OPENING = regex.compile(
    rf"\n?[ \t]{{0,40}}(?:(?:{_LEAD_IN}|{_WORDS}.{{0,200}}\s{{1,4}})?{FENCE}[\w+#.-]{{0,20}} ?\n(?=[^\n])"
    rf"|{_LEAD_IN}(?<=\n\n)(?=[^`\n]))"
)
"""This matches what may come before the code: a fence, a sentence such as "Here is the code:", or both."""

_SENTENCE = regex.compile(rf"\**{_WORDS}.*[.:!]|(?:\*\*|### )?(?:Explanation|Note):\**|</?think>")


def may_have_opening(cursor: Cursor) -> bool:
    """Tells whether a fence at the cursor must be the model's own. In Markdown or a docstring, it may be the file's."""
    return not cursor.language.has_fences and not cursor.is_in_comment and not cursor.typed.state.is_in_text


def is_sentence(cursor: Cursor, state: LexerState, line: str) -> bool:
    """Tells whether a whole line is a sentence, where only code can stand."""
    language = cursor.language
    if state.is_in_text or language.kind == "prose" or not language.name:
        return False
    if language.tags or language.has_markup_text:  # Here it may be an element's text, unless it leaves the element.
        return bool(indent_of(cursor.head)) and _SENTENCE.fullmatch(line.rstrip()) is not None
    is_key = language.kind == "data" and ": " in line
    return not is_key and _SENTENCE.fullmatch(line.strip()) is not None


def is_chatter(cursor: Cursor, state: LexerState, line: str, is_whole: bool) -> bool:
    """Tells whether a line after the first is a closing fence, or an unindented sentence."""
    if state.literal is None and not cursor.language.has_fences and line.lstrip().startswith(FENCE):
        return state.text_floor is None or not indent_of(line)
    return is_whole and not indent_of(line) and is_sentence(cursor, state._replace(text_floor=None), line)
