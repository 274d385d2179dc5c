"""Describes the region around the cursor for a next-edit model, and turns the model's rewrite of it into an offer."""

from rapidfuzz.distance import LCSseq

from ..masking.scan import secret_values
from ..protocol import MAX_HISTORY, PastEdit, RegionRequest
from ..syntax.changes import common_ends
from ..text import Point, whole_characters
from .plan import MAX_LINE_CHARS, Place, Plan
from .predictor import Predictor

_REGION_ROWS = 10  # on each side of the cursor's line, as in Sweep's training
_ROWS_ABOVE, _ROWS_BELOW = 60, 20
_NAME_ROWS = 10


def region_request(predictor: Predictor, cursor: Point, paths: dict[str, str]) -> RegionRequest | None:
    """Gives None if there is no edit to go on from. `paths` gives the name that the model sees for each file."""
    name, file = next(iter(predictor.files.items()))
    rows = _region(file.lines, cursor)
    lines, edits = file.lines, [edit for edit in predictor.edits if edit.file in paths][-MAX_HISTORY:]
    if name not in paths or not edits or any(len(line) > MAX_LINE_CHARS for line in lines[rows.start : rows.stop]):
        return None
    original, last = lines[rows.start : rows.stop], edits[-1]
    if last.file == name and rows.start <= last.row and last.rows.stop <= rows.stop and last.is_intact(lines):
        original = (*lines[rows.start : last.row], *last.before, *lines[last.rows.stop : rows.stop])
    return RegionRequest(
        path=paths[name],
        prefix=_joined(lines[max(0, rows.start - _ROWS_ABOVE) : rows.start]),
        region=_joined(lines[rows.start : rows.stop]),
        suffix=_joined(_trimmed(lines[rows.stop : rows.stop + _ROWS_BELOW])),
        original=_joined(original),
        cursor=len(file.between((rows.start, 0), cursor)),
        history=[
            PastEdit(path=paths[edit.file], row=edit.row, before=_joined(edit.before), after=_joined(edit.after))
            for edit in edits
        ],
    )


def secrets_of(predictor: Predictor) -> set[str]:
    """Gives the secrets that the edited files have, and that they had before the latest edits."""
    edits, current = predictor.edits, next(iter(predictor.files))
    texts = [file.text for name, file in predictor.files.items() if name in {current, *(edit.file for edit in edits)}]
    for edit in edits:
        if (file := predictor.files.get(edit.file)) is not None:  # A value's name may be on a line that did not change.
            above = file.lines[max(0, edit.row - _NAME_ROWS) : edit.row]
            texts += ["\n".join((*above, *lines)) for lines in (edit.before, edit.after)]
    return set().union(*map(secret_values, texts))


def plan_from(predictor: Predictor, cursor: Point, rewritten: str) -> Plan:
    """Offers the first change by itself if the code still parses, and otherwise all the changes as one."""
    name, file = next(iter(predictor.files.items()))
    rows = _region(file.lines, cursor)
    old, new = _trimmed(file.lines[rows.start : rows.stop]), _trimmed(tuple(rewritten.split("\n")))
    kept = LCSseq.similarity(*([line.strip() for line in lines if line.strip()] for lines in (old, new)))
    written = sum(map(bool, old))
    if not new or 2 * kept < written - 1:  # It has dropped much of the region.
        return Plan()
    old_text = "\n".join(old)
    if whole_characters(old_text) != old_text:  # The model could not have copied a byte that is not UTF-8.
        return Plan()
    head = common_ends(old, new)[0]
    unchanged = LCSseq.opcodes(old, new).as_matching_blocks()
    rejoined = next((block for block in unchanged if block.a + block.size > head), None)
    first = (*new[: rejoined.b], *old[rejoined.a :]) if rejoined else new
    for lines in dict.fromkeys((first, new)):
        offer = Place.between(name, rows.start, old_text, "\n".join(lines))
        if not predictor.is_wanted(offer) and lines != old:
            return Plan()
        if old_text.split() != "\n".join(lines).split() and not file.edit(offer).adds_syntax_error(file):
            return Plan((offer,))
    return Plan()


def _region(lines: tuple[str, ...], cursor: Point) -> range:
    stop = max(cursor[0] + 1, len(lines) - (not lines[-1]))  # A file's last line end begins no line.
    return range(max(0, cursor[0] - _REGION_ROWS), min(stop, cursor[0] + _REGION_ROWS + 1))


def _trimmed(lines: tuple[str, ...]) -> tuple[str, ...]:
    """Drops the blank lines at the end, which models add and omit at random."""
    while lines and not lines[-1].strip():
        lines = lines[:-1]
    return lines


def _joined(lines: tuple[str, ...]) -> str:
    return whole_characters("".join(f"{line[:MAX_LINE_CHARS]}\n" for line in lines))
