"""Finds where new code would damage the file: it leaves code out, repeats its surroundings, or does not parse."""

import re
from collections.abc import Iterator, Sequence

from rapidfuzz.fuzz import ratio

from ...languages.language import Language
from ...masking.masks import Masks
from ...syntax.changes import differences
from ...syntax.lexer import indent_of, lex
from ...syntax.lexicon import found, lexicon_of
from ...syntax.snapshot import Snapshot
from ...syntax.tokens import words
from .replies import TaskError, likeness

_DOTS = r"(?:\.{3,}|…|⋯|\. \. \.)"
# A model may use another language's comment, or only brackets.
_NOTE = re.compile(rf"(?:#+ |//|--|<!--|\{{?/\*|\"\"\"|'''|(?={_DOTS}(?:\s|$))|[\[(<](?=[^=;]*[\])>]$))(.*)")
_PART = r"(?:code|implementation|logic|body|methods?|functions?|class|file|fields|cases|imports|lines|content|section)"
_ELISION = re.compile(
    rf"(?i)^\W*{_DOTS}|^\W*(?:(?:keep|the|your) )*(?:existing|previous|original|remaining|unchanged|other|same"
    rf"|rest of(?: the| your)?) {_PART}(?:\W*$|\W+(?:here|goes|remains?|stays?|unchanged|as))|for brevity"
)
_HINT = re.compile(
    rf"(?i){_DOTS}|\b(?:rest|remain\w*|existing|previous|original|same|unchanged|unmodified|omit\w*|elided|snip\w*"
    r"|truncated|etc|so on|as (?:before|above|is)|no changes?|here|others?|keep|continues?)\b|其余|省略|不变|原有"
)
_DOTS_FOR_CODE = re.compile(rf"(?:[{{(\[:=]|=>)\s*{_DOTS}\s*(?:[}})\];,]|$)|,\s*{_DOTS}\s*(?:[}})\],]|$)")
_CONTROL = frozenset(("case", "catch", "do", "else", "for", "foreach", "if", "switch", "try", "while", "with"))
_SPECIAL = frozenset("\\$\"'`{")
_LEAST_SECRET_CHARS = 8  # A shorter one may be in new code by chance.
_FEW_WORDS = 2  # So short a line, such as `return x`, may recur by chance.
_ALIKE_PERCENT, _SAME_PERCENT = 60, 80


def syntax_warning(before: Snapshot, after: Snapshot) -> str:
    """Refuses a change that adds a syntax error, and only warns where the check may be wrong."""
    grammar, doubt = before.language.grammar, "This change may add a syntax error."
    if grammar is None:
        old, new = (len(file.lexer_states[-1].brackets) + file.lexer_states[-1].is_in_text for file in (before, after))
        return doubt if new > old and before.language.is_balanced else ""
    if (rows := next(after.new_errors(before), None)) is None:
        return ""
    if grammar.is_partial or after.tree is None or found(grammar.macro, "\n".join(after.lines[rows.start : rows.stop])):
        return doubt
    raise TaskError("The reply would add a syntax error. Ask again, or select whole statements.")


def check_secrets(masks: Masks, old: Sequence[str], new: Sequence[str]) -> None:
    """Refuses new code, with its secrets restored, unless it has no mask left and each secret of the old."""
    before, after = "\n".join(old), "\n".join(new)
    selected = [secret for secret in masks.secrets if secret in before]
    # In other quotes, a backslash or a dollar sign in the secret may mean something else.
    quoted = {
        before[max(0, before.index(secret) - 1) :][: len(secret) + 1] for secret in selected if _SPECIAL & {*secret}
    }
    is_lost = any(text not in after for text in (*selected, *quoted))
    if masks.first_trace(after) is not None or is_lost or _swaps_secrets(selected, old, new):
        raise TaskError(
            "The selection holds a secret, which the model never sees, and the reply lost or changed it. "
            "Ask again, or leave that line out of the selection."
        )
    if any(secret in after for secret in masks.secrets if secret not in before and len(secret) >= _LEAST_SECRET_CHARS):
        raise TaskError("The reply would copy a secret from earlier in the chat into this code. Ask again.")


def _swaps_secrets(secrets: Sequence[str], old: Sequence[str], new: Sequence[str]) -> bool:
    """Masks differ only in a digit, so a model may mix them up: a line then stays the same but for its secret."""
    if len(secrets) < 2:
        return False
    any_secret = re.compile("|".join(map(re.escape, sorted(secrets, key=len, reverse=True))))

    def by_rest_of_line(lines: Sequence[str]) -> dict[str, set[tuple[str, ...]]]:
        held: dict[str, set[tuple[str, ...]]] = {}
        for line in filter(any_secret.search, lines):
            if names := " ".join(re.findall(r"\w+", any_secret.sub(" ", line))):
                held.setdefault(names, set()).add(tuple(any_secret.findall(line)))
        return held

    before, after = by_rest_of_line(old), by_rest_of_line(new)
    return any(not after[names] <= before[names] for names in before.keys() & after.keys())


def has_code(language: Language, lines: Sequence[str]) -> bool:
    return any(code.strip('"') for code, _ in _code_and_notes(language, lines))


def elision(language: Language, old: Sequence[str], new: Sequence[str]) -> str | None:
    """Finds a new line, such as `# ... existing code ...`, that stands for code. A vague one must replace some."""
    old_parts, new_parts = list(_code_and_notes(language, old)), list(_code_and_notes(language, new))
    old_notes = [note for _, note in old_parts]
    for removed, added in differences([line.strip() for line in old], [line.strip() for line in new]):
        lost, written = [old_parts[at][0] for at in removed], [new_parts[at][0] for at in added]
        is_shorter = len(words(written)) < len(words(lost))
        for at in added:
            code, note = new_parts[at]
            if is_shorter and _DOTS_FOR_CODE.search(code) and not any(map(_DOTS_FOR_CODE.search, lost)):
                return new[at].strip()
            if not note or note in old_notes or likeness([new[row] for row in added], lost) > 1 / 2 > len(code):
                continue  # The selection had this comment, or the lines have been commented out.
            # In any words, a comment stands for the lost code if no new code follows for it to describe.
            following = (new[row] for row in range(at, added.stop) if new_parts[row][0])
            is_alone = all(_is_inside(new[at], line) for line in following)
            is_in_place = is_alone and (not words(written) or len(_written(lost)) > len(_written(written)) + 1)
            if _ELISION.search(note) or (is_shorter and (is_in_place or _HINT.search(note))):
                return new[at].strip()
    return None


def _code_and_notes(language: Language, lines: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Splits each line into its code, with `""` for each string, and the text of its comments."""
    for line, state in zip(lines, Snapshot(language, lines).lexer_states, strict=False):
        code, notes = line, ""
        for start, end, is_comment in reversed(lex(lexicon_of(language.name), state, line).literals):
            code = code[:start] + '""' * (not is_comment) + code[end:]
            notes += line[start:end] * is_comment
        if not notes and (note := _NOTE.match(line.strip())) and _HINT.search(note[1]):
            code, notes = "", note[1]
        yield code.strip(), notes.strip()


def without_surroundings(new: list[str], file: Snapshot, rows: range) -> list[str]:
    """Takes off the lines that repeat those above and below the selection, and refuses a reply that changed them."""
    old, written = _written(file.lines[rows.start : rows.stop]), [at for at, line in enumerate(new) if line.strip()]
    above, below = _written(file.lines[: rows.start])[::-1], _written(file.lines[rows.stop :])
    lines = _written(new)
    head = _repeated(lines[::-1], old[::-1], above, is_upward=True)
    tail = _repeated(lines[head:], old, below, is_upward=False)
    kept = lines[head : len(lines) - tail]
    headers = list(_headers(above, old[0]))
    # A reply that begins with the selection's function must end with it too, or it has changed or dropped that end.
    is_cut = not tail and below and any(_is_inside(below[0], header) for header in _headers(above[:head], old[0]))
    if kept and (
        (not head and _runs_into(kept[::-1], old[::-1], above, headers, is_suspect=tail > 0))
        or (not tail and _runs_into(kept, old, below, [], is_suspect=head > 0))
        or ((is_cut or (head + tail > 0 and _leaves_block(kept) > _leaves_block(old))) and len(kept) > len(old))
    ):
        raise TaskError(
            "The reply also changes code around the selection. Select all that should change, and ask again."
        )
    return new[written[head] : written[-1 - tail] + 1] if kept else []


def _repeated(new: list[str], old: list[str], beyond: list[str], is_upward: bool) -> int:
    """Counts the last lines of `new` that are a copy of those beyond the selection. Upward, all are reversed."""
    texts, old_texts, beyond_texts = ([line.strip() for line in lines] for lines in (new, old, beyond[: len(new)]))
    if texts[-1:] == old_texts[-1:] and _drop(new) == _drop(old) != 0 and not is_upward:
        return 0  # It ends with the selection's own `}`.
    for count in range(len(beyond_texts), 0, -1):
        if texts[-count:] == (copy := beyond_texts[:count]):
            if shallow := [at for at in range(count) if _is_inside(old[-1 if is_upward else 0], beyond[at])]:
                # The function's `}` is less indented than the rewritten lines, and a `}` of their own is not.
                if count == len(new) or _is_inside(new[-count - 1 if is_upward else 0], new[shallow[0] - count]):
                    return count
            elif old_texts[-count:] != copy or texts[-2 * count : -count] == copy:
                return count
    return 0


def _runs_into(new: list[str], old: list[str], beyond: list[str], headers: list[str], is_suspect: bool) -> bool:
    """Tells whether `new` goes on past its version of `old`, with a version of the lines beyond."""
    end = max(range(len(new)), key=lambda at: ratio(new[at].strip(), old[-1].strip()))
    for count in (len(new) - 1 - end, len(new) - len(old)):
        extra = new[-count:] if count > 0 else []
        if len(words(extra)) > _FEW_WORDS and likeness(extra, beyond[:count]) > max(likeness(extra, old[-count:]), 0.8):
            return True
    near, own = [line.strip() for line in beyond[: 2 * len(new)]], {line.strip() for line in old}
    for at, line in enumerate(map(str.strip, new)):
        if line in own or not any(map(str.isalnum, line)):
            continue
        to_old = max(ratio(line, text) for text in own)
        if any(ratio(line, header.strip()) > max(to_old, _SAME_PERCENT) for header in headers):
            return True
        if at > end and _is_inside(new[end], new[at]) and any(_is_same_header(line, header) for header in headers):
            return True
        is_copy = line in near[:1] or (at == len(new) - 1 and near.count(line) == 1 and len(words([line])) > _FEW_WORDS)
        is_version = is_suspect and any(ratio(line, text) > max(to_old, _ALIKE_PERCENT) for text in near)
        if at > end and (is_copy or is_version):
            return True
    return False


def _is_same_header(line: str, header: str) -> bool:
    """Tells whether a line begins as a definition's header does, or has its name. An `if` may be in another."""
    first, name = words([header])[0], re.findall(r"(\w+)\(", header)[:1]
    is_definition = first.isalpha() and first not in _CONTROL
    return is_definition and (words([line])[0] == first or not set(name).isdisjoint(words([line])))


def _headers(above: list[str], inner: str) -> Iterator[str]:
    """Yields the headers of the blocks that a line is in, the innermost first."""
    for line in above:
        if _is_inside(inner, line):
            yield line
            inner = line


def _leaves_block(lines: Sequence[str]) -> bool:
    return any(_is_inside(lines[0], line) for line in lines)


def _drop(lines: Sequence[str]) -> int:
    return len(indent_of(lines[0])) - len(indent_of(lines[-1]))


def _is_inside(line: str, header: str) -> bool:
    return len(indent_of(line)) > len(indent_of(header))


def _written(lines: Sequence[str]) -> list[str]:
    return [line for line in lines if line.strip()]
