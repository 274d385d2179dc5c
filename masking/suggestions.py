"""Ends a suggestion before its first mask, at the last line that leaves the code whole."""

import re

from ..languages.language import Language
from ..syntax.lexer import LexerState, lex
from ..syntax.lexicon import lexicon_of
from .masks import Masks

_HEAD_CHARS = 400
_WANTS_MORE = ("=", "+", "&", "|", ".", ":", "(", "[", "{")


class SuggestionGuard:
    def __init__(self, masks: Masks, language: Language, prefix: str, suffix: str) -> None:
        """`prefix` and `suffix` are the text around the cursor, as the model saw it."""
        self._masks, self._language = masks, language
        self._head, self._rest = prefix[-_HEAD_CHARS:].rpartition("\n")[2], suffix.partition("\n")[0]
        self._typed_word = re.findall(r"\A\w*", self._head[::-1])[0][::-1]

    def safe_start(self, text: str) -> str:
        """Gives the whole text if it has no mask."""
        if self._masks.splits_secret or self._adds_to_secret(text):
            return ""
        # The text may also complete a mask whose start is typed already.
        word = "" if self._is_after_mask() else self._typed_word
        if (trace := self._masks.first_trace(word + text)) is None:
            return text
        return self._whole_lines(text[: max(0, trace - len(word))])

    def sure_start(self, text: str) -> str:
        """Gives the part of an unfinished text that `safe_start` will keep, however the text goes on."""
        lines = text[: text.rfind("\n") + 1]
        kept = self.safe_start(lines)
        return self._whole_lines(lines) if kept == lines else kept

    def _whole_lines(self, text: str) -> str:
        """Gives the longest run of complete lines after which no new bracket, string or block is open."""
        if self._rest.strip():  # The rest of the cursor's line fits after the text's last line, but not an earlier one.
            return ""
        lexicon, lines = lexicon_of(self._language.name), text.split("\n")[:-1]
        depth, state, kept = len(lex(lexicon, LexerState(), self._head).state.brackets), LexerState(), 0
        for row, line in enumerate(lines):
            state = lex(lexicon, state, line if row else self._head + line).state
            is_open = len(state.brackets) > depth or state.is_in_text or state.opens_block or state.is_continued
            if line.strip() and not is_open and state.last not in _WANTS_MORE:
                kept = row + 1
        return "\n".join(lines[:kept])

    def _is_after_mask(self) -> bool:
        return self._masks.first_trace(f"{self._typed_word}.") is not None

    def _adds_to_secret(self, text: str) -> bool:
        """The model cannot know how a secret goes on. After one, it may only end the string or the line."""
        return self._is_after_mask() and not re.match(r"""["'`\s@<;,)]|\Z""", text)
