"""Runs the clean-up on given output, with no model."""

import json
import re
from pathlib import Path

from foretype.languages.registry import language_of
from foretype.suggest.cleanup.cleaner import Cleaner
from foretype.suggest.cleanup.line_suffix import Ending
from foretype.suggest.cleanup.output_filter import OutputFilter
from foretype.suggest.cleanup.replacement import Replacer, is_replaceable
from foretype.suggest.cursor.cursor import cursor_at
from foretype.suggest.cursor.scope import scope_at
from foretype.text import with_line_feeds

# Model-labelled.
TRIM_CASES, TRIM_CASES_2, TRIM_CASES_3, NEW_SYNTAX_CASES = (
    [json.loads(line) for line in (Path(__file__).parent / "fixtures" / name).read_bytes().splitlines()]
    for name in ("trim_cases.jsonl", "trim_cases_2.jsonl", "trim_cases_3.jsonl", "new_syntax_cases.jsonl")
)


def cleaner_at(text, language="python", indent=None, may_replace=False):
    """`§` is the cursor."""
    prefix, suffix = map(with_line_feeds, text.split("§") if isinstance(text, str) else text)
    place = cursor_at(prefix, suffix, language_of(language))

    def cleaner(cursor, scope):
        return Cleaner(cursor, scope, OutputFilter([prefix], [], place), indent)

    if may_replace and is_replaceable(place):
        return Replacer(place, scope_at(place), cleaner)
    return cleaner(place, scope_at(place))


def cleaned(text, output, language="python", ending=Ending.STOP, indent=None):
    cleaner = cleaner_at(text, language, indent)
    cleaner.add(output, ending)
    return cleaner.text


def document_after(text, pieces, language="python", ending=Ending.STOP):
    """The file once an editor that can replace has accepted the suggestion, or None if there is none."""
    prefix, suffix = text.split("§") if isinstance(text, str) else text
    cleaner = cleaner_at((prefix, suffix), language, may_replace=True)
    for piece, end in [*((piece, None) for piece in pieces), ("", ending)]:
        if not cleaner.is_over:
            cleaner.add(piece, end)
    if isinstance(cleaner, Replacer) and (replacement := cleaner.replacement()):
        return accepted(prefix, replacement, re.sub(r"^[^\r\n]*", "", suffix))
    return accepted(prefix, cleaner.text, suffix) if cleaner.text else None


def accepted(prefix, suggestion, suffix):
    """The file as an editor saves it."""
    return prefix + suggestion.replace("\n", "\r\n" if "\r\n" in prefix + suffix else "\n") + suffix
