"""Finds where a line of output runs into the text after the cursor. These rules read text, and ask no parser."""

import re

from ...syntax.changes import common_ends
from ...syntax.lexer import CLOSERS, LexedLine, indent_of
from ..cursor.cursor import Cursor

_FIRST_TOKEN = re.compile(r"[^\W_]+\b|[:=]=|=>|\S")
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LAST_WORD = re.compile(r"\w{1,200}$", re.ASCII)
_CHANCE_CHARS = 8  # A text this short may be repeated on purpose.
_CHAINED_CALL = re.compile(r"\??\.\.?\w|\|> ")


def overlaps(line: str, rest: str) -> list[tuple[int, bool]]:
    """Finds each column where `line` has the first token of `rest`, best first, and whether more also matches."""
    if (token := _FIRST_TOKEN.match(rest)) is None or token[0] in ")]}\"'`":
        return []
    pattern = rf"\b{token[0]}\b" if token[0].isalnum() else re.escape(token[0])
    starts = [found.start() for found in re.finditer(pattern, line) if line[: found.start()].strip()]
    shared = {at: rest[token.end() : common_ends(line[at:], rest)[0]].strip() for at in starts}
    return [(at, len(shared[at]) > 1) for at in sorted(starts, key=lambda at: -len(shared[at]))]


def overlap_start(line: str, rest: str, closer_at: int) -> int:
    """Moves a cut at a closing bracket to the left, if the text before the bracket also repeats `rest`."""
    starts = (closer_at - at for at, character in enumerate(rest[:200]) if character == line[closer_at])
    return min((at for at in starts if at >= 0 and rest.startswith(line[at : closer_at + 1])), default=closer_at)


def closer_in_string(cursor: Cursor, line: str, alone: LexedLine) -> int | None:
    """Finds a bracket or a quote that the line closes again inside a string, as in `f"{|}"` or `'say "|"'`."""
    closer, offset = cursor.rest.strip()[:1], len(cursor.head)
    if cursor.is_in_code or excess(cursor.head + cursor.rest, closer):
        return None
    inside = line[: next((end.column - offset for end in alone.ends if end.column >= offset), None)]
    is_quoted = not any(end.column == offset + len(indent_of(cursor.rest)) for end in cursor.whole_line.ends)
    if is_quoted and closer and closer in "\"'`":
        is_open = len(_quotes(cursor.head, closer)) % 2 and len(_quotes(cursor.rest, closer)) % 2
        quotes = _quotes(inside, closer)
        return quotes[-1] if is_open and len(quotes) % 2 and not inside[: quotes[-1]].endswith(" ") else None
    if cursor.is_in_prose or not is_quoted or excess(inside, closer) <= 0 or excess(line, closer) <= 0:
        return None
    return next(at for at in range(len(inside)) if excess(inside[: at + 1], closer) > 0)


def _quotes(text: str, quote: str) -> list[int]:
    """Gives the columns of a kind of quote. One between two letters is an apostrophe."""
    return [found.start() for found in re.finditer(rf"(?<!\w){quote}|{quote}(?!\w)", text)]


def glues_words(cursor: Cursor, line: str, cut_off: str, *, is_infill: bool) -> bool:
    """Tells whether `line` would fuse with the word after the cursor, as `nums.length` would in `return |nums`.

    `cut_off` is what the model wrote after `line`. With `is_infill`, it may have stopped inside a word on purpose.
    """
    word, last = _WORD.match(cursor.rest), _LAST_WORD.search(line[-200:])
    if word is None or last is None or cut_off.startswith(word[0]):
        return False
    if cut_off or not is_infill:
        return True

    def has(text: str, name: str) -> bool:
        return re.search(rf"\b{name}\b", text) is not None

    elsewhere = f"{cursor.prefix.removesuffix(cursor.head)} {line} {cursor.suffix[word.end() :]}"
    is_word_start = not _LAST_WORD.search(cursor.head[-1:])
    return is_word_start and has(elsewhere, word[0]) and not has(elsewhere, last[0] + word[0])


def continuation_overlap(cursor: Cursor, line: str) -> int | None:
    """Finds where `line` repeats a line that continues it, such as `.toList()`, or cuts that off with a `;`."""
    ahead, is_deeper = cursor.next_code.strip(), cursor.has_body(indent_of(cursor.head))
    if _CHAINED_CALL.match(ahead) and (is_deeper or cursor.state.last not in ";{}"):
        kept = line.removesuffix(";").removesuffix(ahead.removesuffix(";"))
    else:
        is_continuation = (is_deeper and len(ahead) > _CHANCE_CHARS) or (
            cursor.language.has_trailing_closers and excess(ahead, ")") > 0
        )
        kept = line.removesuffix(f" {ahead}") if is_continuation else line
    return len(kept) if kept != line else None


def repeats_punctuation(cursor: Cursor, line: str) -> bool:
    """Detects a doubled `;` or `>` in a language that has no grammar to catch it."""
    mark, text = cursor.rest.strip()[:1], cursor.head + line
    if cursor.lexicon.trusts_parser or cursor.is_in_comment:
        return False
    if mark == ">":
        return cursor.head.count("<") > cursor.head.count(">") and text.count(">") >= text.count("<")
    return mark == ";" and line.rstrip().endswith(";") and not line.rstrip().endswith("\\;")


def excess(text: str, closer: str) -> int:
    """Counts how many more of `closer` than of its opening bracket the text has, in strings and comments too."""
    opener = next((opener for opener, its_closer in CLOSERS.items() if its_closer == closer), None)
    return 0 if opener is None else text.count(closer) - text.count(opener)
