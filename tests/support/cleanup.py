"""Runs the clean-up on given output, with no model."""

import json
from pathlib import Path

from foretype.suggest.cleanup.cleaner import Cleaner
from foretype.suggest.cleanup.line_suffix import Ending
from foretype.suggest.cleanup.output_filter import OutputFilter
from foretype.suggest.cursor.cursor import Cursor
from foretype.suggest.cursor.scope import scope_at
from foretype.text import with_line_feeds

# Model-labelled.
TRIM_CASES = [
    json.loads(line) for line in (Path(__file__).parent / "fixtures/trim_cases.jsonl").read_bytes().splitlines()
]


def cleaner_at(text, language="python", indent=None):
    """`§` is the cursor."""
    prefix, suffix = map(with_line_feeds, text.split("§") if isinstance(text, str) else text)
    place = Cursor(prefix, suffix, language)
    return Cleaner(place, scope_at(place), OutputFilter([prefix], [], prefix + suffix), indent)


def cleaned(text, output, language="python", ending=Ending.STOP, indent=None):
    cleaner = cleaner_at(text, language, indent)
    cleaner.add(output, ending)
    return cleaner.text


def accepted(prefix, suggestion, suffix):
    """The file as an editor saves it."""
    return prefix + suggestion.replace("\n", "\r\n" if "\r\n" in prefix + suffix else "\n") + suffix
