"""Describes an edit as a rewrite that could apply elsewhere, such as `assertEqual(0, 1)` to `assert 0 == 1`.

The numbers there are variables. They stand for text that the edit carried over, and which may differ at another place.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from rapidfuzz.distance import Indel

from ...languages.language import Language
from ...syntax.changes import Lines, common_ends
from ...syntax.snapshot import Snapshot
from ...syntax.tokens import CLOSERS, NEWLINE, OPENERS, Tokens, is_word, unpaired
from ...text import Point
from ..log import MAX_EDITS, Edit
from ..plan import MAX_LINE_CHARS

ROWS_AROUND = 8  # A call's name may be this far above its changed argument.
CONTEXT_TOKENS = 4
_MAX_LINES, _MAX_CHANGES = 12, 6  # Anything longer is new code.

Template = tuple[str | int, ...]
"""Tokens and the numbers of variables."""


@dataclass(frozen=True)
class Call:
    name: str
    receiver: str  # the token before its dot, or "" if it has none
    argument: int  # how many arguments come before the change


@dataclass(frozen=True, eq=False)
class Example:
    file: str
    start: Point  # of the new text, in the file as it is now
    end: Point
    old: Template
    new: Template
    text: Template  # `new` as it was written, with its white space
    left: tuple[str, ...]  # the tokens before the change, the nearest first
    right: tuple[str, ...]
    call: Call | None
    old_gaps: tuple[str, str]  # the white space on each side
    new_gaps: tuple[str, str]
    indent: str
    size: int  # the tokens that it removes and adds
    edit_size: int  # the same for the whole edit
    edit: Edit

    @property
    def rewrite(self) -> tuple[Template, Template]:
        return self.old, self.new

    @property
    def swap(self) -> tuple[str, str] | None:
        """Gives the old and the new word, if it only put one word for another."""
        match self.rewrite:
            case (str(old),), (str(new),) if is_word(old) and is_word(new):
                return old, new
        return None


def examples_of(edit: Edit, file: Snapshot) -> tuple[Example, ...]:
    """Gives the ways to read an edit: as one rewrite, and then as separate changes if it has several."""
    if max(len(edit.before), len(edit.after)) > _MAX_LINES or not edit.is_intact(file.lines):
        return ()
    above = file.lines[max(0, edit.row - ROWS_AROUND) : edit.row]
    below = file.lines[edit.rows.stop : edit.rows.stop + 2]
    if any(len(line) > MAX_LINE_CHARS for line in (*above, *edit.before, *edit.after, *below)):
        return ()
    old_lines, new_lines = above + edit.before + below, above + edit.after + below
    return _examples(file.language, edit, edit.row - len(above), old_lines, new_lines)


def call_at(tokens: Tokens, index: int) -> Call | None:
    """Describes the call whose brackets are directly around the gap before this token."""
    opener = tokens.opener_of(index)
    if opener is None or tokens.texts[opener] != "(" or not is_word(name := tokens.texts[opener - 1]):
        return None
    commas = sum(tokens.texts[at] == "," and tokens.opener_of(at) == opener for at in range(opener, index))
    return Call(name, tokens.texts[opener - 3] if tokens.texts[opener - 2] == "." else "", commas)


@lru_cache(4 * MAX_EDITS)
def _examples(language: Language, edit: Edit, row: int, old_lines: Lines, new_lines: Lines) -> tuple[Example, ...]:
    before, after = Tokens(language, old_lines, row), Tokens(language, new_lines, row)
    if before.texts == after.texts or min(len(before.texts), len(after.texts)) < 2:
        return ()
    head, tail = common_ends(before.texts[1:-1], after.texts[1:-1])
    old, new = range(head + 1, len(before.texts) - tail - 1), range(head + 1, len(after.texts) - tail - 1)
    whole = _with_whole_brackets(before, after, *_aligned(before, after, old, new))
    if all("," in _cut(*side) for side in ((before, whole[0]), (after, whole[1]))):
        whole = _with_their_list(before, *whole)  # Its items may have changed places.
    changes = [_aligned(before, after, *change) for change in _changes(before, after, old, new)]
    are_separate = all(unpaired(_cut(before, was)) == unpaired(_cut(after, now)) == (0, 0) for was, now in changes)
    examples = []
    for old, new in dict.fromkeys([whole, *changes * (are_separate and len(changes) <= _MAX_CHANGES)]):
        is_code = any(
            not tokens.is_comment(at) and tokens.texts[at] != NEWLINE
            for tokens, span in ((before, old), (after, new))
            for at in span
        )
        for carried in _variables(before, after, old, new) if is_code else ():
            examples.append(_example(edit, before, after, old, new, carried))
    return tuple(examples)


def _changes(before: Tokens, after: Tokens, old: range, new: range) -> Iterator[tuple[range, range]]:
    """Yields the runs of tokens that differ. A lone shared mark, such as a dot, does not part two runs."""
    old_at = new_at = 0
    blocks = Indel.opcodes(_cut(before, old), _cut(after, new)).as_matching_blocks()
    for block in blocks:
        if block.size != 1 or before.texts[old.start + block.a] != ".":
            if block.a > old_at or block.b > new_at:
                yield old[old_at : block.a], new[new_at : block.b]
            old_at, new_at = block.a + block.size, block.b + block.size


def _aligned(before: Tokens, after: Tokens, old: range, new: range) -> tuple[range, range]:
    """An insertion or deletion can often be read in several places. This prefers a whole line or a whole argument."""
    if old and new:
        return old, new
    texts, span = (before.texts, old) if old else (after.texts, new)
    shifts = [0]
    for step in (-1, 1):
        shift = 0
        while min(old.start, new.start) + shift + step > 0 and (
            old.stop + shift + step < len(before.texts) and new.stop + shift + step < len(after.texts)
        ):
            at = shift - (step < 0)
            if texts[span.start + at] != texts[span.stop + at]:
                break
            shift += step
            shifts.append(shift)

    def rank(shift: int) -> tuple[bool, ...]:
        start, stop = span.start + shift, span.stop + shift
        is_line = texts[start - 1] == texts[stop - 1] == NEWLINE
        return unpaired(texts[start:stop]) == (0, 0), is_line, texts[start] == ",", texts[stop - 1] == ","

    best = max(shifts, key=rank)
    return range(old.start + best, old.stop + best), range(new.start + best, new.stop + best)


def _with_whole_brackets(before: Tokens, after: Tokens, old: range, new: range) -> tuple[range, range]:
    """Widens a change until each bracket in it has its partner, unless that is on another line."""
    left = right = 0
    while True:
        wide = range(old.start - left, old.stop + right), range(new.start - left, new.stop + right)
        closers, openers = map(max, unpaired(_cut(before, wide[0])), unpaired(_cut(after, wide[1])))
        if not closers and not openers:
            return wide
        if before.texts[wide[0].start - 1 if closers else wide[0].stop] == NEWLINE:
            return old, new
        left, right = left + bool(closers), right + (not closers)


def _with_their_list(before: Tokens, old: range, new: range) -> tuple[range, range]:
    """Widens a change to the brackets around it, if those are near."""
    opener = before.opener_of(old.start)
    if opener is None or not any(before.texts[at] == "," and before.opener_of(at) == opener for at in old):
        return old, new
    closers = (at for at in range(old.stop, len(before.texts)) if before.texts[at] in CLOSERS)
    closer = next((at for at in closers if before.opener_of(at) == opener), None)
    if closer is None or NEWLINE in before.texts[opener:closer]:
        return old, new
    return range(opener, closer + 1), range(opener, new.stop + closer + 1 - old.stop)


def _variables(before: Tokens, after: Tokens, old: range, new: range) -> Iterator[dict[range, range]]:
    """Yields ways to choose the variables. Each maps a run of the old tokens to its copy among the new."""
    carried: dict[range, range] = {}

    def carry(span: range) -> bool:
        wanted, taken = _cut(before, span), {at for copy in carried.values() for at in copy}
        for copy in (range(at, at + len(span)) for at in range(new.start, new.stop - len(span) + 1)):
            if _cut(after, copy) == wanted and taken.isdisjoint(copy):
                carried[span] = copy
                return True
        return False

    pending = list(_arguments(before, old))
    while pending:
        pending.sort(key=len)  # The longest goes first, or `a` could be found in the copy of `a.b`.
        if not carry(span := pending.pop()):
            pending += _arguments(before, span)
    if (receiver := _receiver(before, old)) and not any(span.start in receiver for span in carried):
        yield dict(carried)
        carry(receiver)
    yield dict(carried)
    carried.clear()
    if old and carry(old):  # The edit only wrapped the old text, as in `x` to `str(x)`.
        yield carried


def _arguments(tokens: Tokens, span: range) -> Iterator[range]:
    """Yields the items in the outermost brackets within a run of tokens."""
    for at in span:
        if tokens.texts[at] in OPENERS and tokens.opener_of(at) == tokens.opener_of(span.start):
            yield from (item for item in tokens.items(at + 1) if item.stop < span.stop)


def _receiver(tokens: Tokens, span: range) -> range | None:
    """Gives `a.b` in `a.b.f(x)`."""
    if len(span) < 4 or tokens.texts[span.stop - 1] not in CLOSERS or not is_word(tokens.texts[span.start]):
        return None
    opener = tokens.opener_of(span.stop - 1) or 0
    return range(span.start, opener - 2) if opener - 2 > span.start and tokens.texts[opener - 2] == "." else None


def _example(edit: Edit, before: Tokens, after: Tokens, old: range, new: range, carried: dict[range, range]) -> Example:
    originals = {span: number for number, span in enumerate(sorted(carried, key=lambda span: span.start))}
    copies = {carried[span]: number for span, number in originals.items()}
    start = after.spans[new.start][0]
    end, offset, text = after.spans[new.stop - 1][1] if new else start, start, list[str | int]()
    for copy in sorted(copies, key=lambda span: span.start):
        text += [after.text[offset : after.spans[copy.start][0]], copies[copy]]
        offset = after.spans[copy.stop - 1][1]
    is_new_line = not old and NEWLINE in (after.texts[new.start], after.texts[new.stop - 1])
    return Example(
        edit.file,
        after.point(start),
        after.point(end),
        old=_template(before, old, originals),
        new=_template(after, new, copies),
        text=(*text, after.text[offset:end]),
        left=_context(before.texts[old.start - 1 :: -1], is_new_line),
        right=_context(before.texts[old.stop :], is_new_line),
        call=call_at(before, old.start),
        old_gaps=(before.gap(old.start), before.gap(old.stop)),
        new_gaps=(after.gap(new.start), after.gap(new.stop)),
        indent=before.indent(old.start),
        size=Indel.distance(_cut(before, old), _cut(after, new)),
        edit_size=Indel.distance(before.texts, after.texts),
        edit=edit,
    )


def _context(tokens: list[str], is_new_line: bool) -> tuple[str, ...]:
    """Only a new line is placed by its neighbours. For any other change, they would match by chance."""
    near = tokens[:CONTEXT_TOKENS]
    return tuple(near[: near.index(NEWLINE) + 1] if NEWLINE in near and not is_new_line else near)


def _template(tokens: Tokens, span: range, variables: dict[range, int]) -> Template:
    numbers = {part.start: number for part, number in variables.items()}
    inside = {at for part in variables for at in part[1:]}
    return tuple(numbers.get(at, tokens.texts[at]) for at in span if at not in inside)


def _cut(tokens: Tokens, span: range) -> Sequence[str]:
    return tokens.texts[span.start : span.stop]
