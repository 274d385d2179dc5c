"""Recognises what a chat model writes around its code: Markdown fences, and sentences addressed to the user."""

import regex

from ..cursor.cursor import Cursor

FENCE = "```"

_FIRST_WORDS = r"Below|Certainly|Here|Of course|Okay|Sure|The (?:complet|follow|miss)\w+|To complete|You can"
_LEAD_IN = rf"(?:{_FIRST_WORDS})\b.{{0,200}}[:.!]\s{{1,4}}"
OPENING_FENCE = regex.compile(rf"\n?[ \t]{{0,40}}(?:{_LEAD_IN})?{FENCE}[\w+#.-]{{0,20}} ?\n(?=[^\n])")
"""This matches the start of an output such as "Here is the code:", a fence and a line break."""

_SENTENCE = regex.compile(
    r"(?:\*\*)?[A-Z][a-z]+(?:\*\*)?(?:[,:]? [\w`'()-]+){3,}.*[.:!]|(?:\*\*|### )?(?:Explanation|Note):?\**"
)


def may_have_fences(cursor: Cursor) -> bool:
    """Tells whether a fence at the cursor must be the model's own. In prose or in a docstring, it may be the file's."""
    return cursor.language.kind != "prose" and not cursor.is_in_comment and cursor.typed.state.literal is None


def is_chatter(cursor: Cursor, line: str, is_whole: bool) -> bool:
    """Tells whether a line after the first is a closing fence, or an unindented sentence where only code can stand."""
    language = cursor.language
    if language.kind == "prose":
        return False
    may_be_text = language.tags or not language.name
    return line.lstrip().startswith(FENCE) or (
        is_whole and not may_be_text and bool(_SENTENCE.fullmatch(line.rstrip()))
    )
