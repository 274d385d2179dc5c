"""Removes what is not code from a model's output: a repeated prompt, fences, stop markers and carriage returns."""

import re
from collections.abc import Iterable

from ...engine.decoding.text_stream import TextStream
from ...syntax.lexer import indent_of
from ...text import with_line_feeds
from ..cursor.cursor import Cursor
from .chatter import FENCE, OPENING, may_have_opening

# A model may write another family's control token as ordinary text.
_MARKERS = (
    *(f"<|{name}|>" for name in ("endoftext", "file_sep", "repo_name", "im_start", "im_end", "user", "assistant")),
    *(f"<|{name}|>" for name in ("observation", "EOT", "eot_id", "end_of_text", "fim_pad")),
    *(f"<|{kind}_{part}|>" for kind in ("fim", "code") for part in ("prefix", "suffix", "middle")),
    *(f"<{name}>" for name in ("eom", "eoh", "sep", "mask_1", "file_sep", "fim_prefix", "fim_suffix", "fim_middle")),
    *("<EOT>", "<\uff5cend▁of▁sentence\uff5c>"),
)
_LAYOUT_START = re.compile(r"<\|?(?:fim|code)_(?:prefix|suffix)\|?>")
_LAYOUT_END = re.compile(r"<\|?(?:fim|code)_middle\|?>")
_MIN_ECHO_CHARS = 8  # A shorter prompt could well be the right continuation too.
_START_TAG = re.compile(r"<\w+>\s*")  # So could this one, since elements nest.
_REPEATED_LINES = 40  # Inside its fence, a chat model may begin this far above the cursor.


class OutputFilter:
    def __init__(self, prompts: Iterable[str], markers: Iterable[str], cursor: Cursor) -> None:
        """`prompts` are the texts that count as a repeated prompt. A marker that occurs in the file is kept."""
        document = cursor.prefix + cursor.suffix
        telling = {text for text in prompts if len(text) >= _MIN_ECHO_CHARS and not _START_TAG.fullmatch(text)}
        self._prompts = sorted(telling, key=len, reverse=True)
        # Short markers such as `</s>` are also valid HTML or generics, so they are left in.
        known = {*_MARKERS, *(marker for marker in markers if len(marker) > 5)}
        starts = {start for start in {marker[:2] for marker in known} if start in document}  # This saves most searches.
        self._markers = [marker for marker in known if marker[:2] not in starts or marker not in document]
        self._cursor, self._strips_fences = cursor, may_have_opening(cursor)
        fence = FENCE if self._strips_fences and FENCE not in document else ""
        self._stream = TextStream([*self._markers, *filter(None, (fence, cursor.region_end))])
        self._shift = ""  # the indent that the code in a fence lacks
        self._start: str | None = ""  # the output so far, while it could still be the prompt repeated
        self._ends_in_return = False

    @property
    def has_ended(self) -> bool:
        return self._stream.stopped

    def push(self, text: str, *, is_last: bool = False) -> str:
        if text:
            is_split = self._ends_in_return and text[0] == "\n"
            self._ends_in_return, text = text[-1] == "\r", with_line_feeds(text[is_split:])
        if self._start is not None:
            self._start += text
            if (rest := self._after_prompt(self._start, is_last)) is None:
                return ""
            self._start, text = None, rest
        text = self._stream.push(text.replace("\n", "\n" + self._shift).encode(errors="replace"))
        return text + self._stream.flush() if is_last else text

    def _after_prompt(self, text: str, is_last: bool) -> str | None:
        for prompt in self._prompts:
            if text.startswith(prompt):
                return text[len(prompt) :]
            if prompt.startswith(text) and not is_last:
                return None
        if (start := _LAYOUT_START.match(text)) and start[0] in self._markers:
            end = _LAYOUT_END.search(text)
            return text[end.end() :] if end else "" if is_last else None
        if self._strips_fences and (fence := OPENING.match(text, partial=not is_last)):
            return None if fence.partial else self._after_repeated_code(text[fence.end() :], is_last)
        return None if not is_last and any(marker.startswith(text) for marker in self._markers) else text

    def _after_repeated_code(self, code: str, is_last: bool) -> str | None:
        """Skips the lines above the cursor, and the start of its own, if the code in a fence begins with them."""
        lines, head = [*self._cursor.above[-_REPEATED_LINES:], self._cursor.head], self._cursor.head
        for typed in ("\n".join(lines[row:]) for row in range(len(lines))):
            shift = indent_of(typed) if not indent_of(code) else ""
            shifted = shift + code.replace("\n", "\n" + shift)
            if typed.strip() and shifted.startswith(typed):
                self._shift = shift
                return shifted[len(typed) :].replace("\n" + shift, "\n")
            if typed.startswith(shifted) and not is_last:
                return None
        self._shift = "" if indent_of(code) else indent_of(head)
        return code
