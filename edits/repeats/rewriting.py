"""Writes an example's new text at another place, with that place's own values, spacing and indentation."""

from typing import NamedTuple

from ...syntax.tokens import NEWLINE, Tokens, is_word
from ..plan import Place
from .examples import Example

_ATTACHED = frozenset(",.;:?!([")  # Inserted text that begins with one of these follows the token before it directly.


class Rewrite(NamedTuple):
    place: Place
    nodes: tuple[range, ...]  # the parts of its text that must each parse as one node, such as a moved argument


def rewrite_at(file: str, example: Example, tokens: Tokens, span: range, values: dict[int, range]) -> Rewrite:
    indent, text, nodes = tokens.indent(span.start), "", []
    for part in example.text:
        if isinstance(part, int):
            value = tokens.between(values[part].start, values[part].stop)
            nodes.append(range(len(text), len(text) + len(value)))
            text += value
        else:
            first, *later = part.split("\n")
            text += "\n".join([first, *(line and _reindented(line, example, indent) for line in later)])
    if nodes and span and example.old[-1] != NEWLINE:  # `!isNil(a)` must not become `!a == null`.
        nodes += [range(len(text))] * _is_call(example)
    lead, trail = _gaps(example, tokens, span, text)
    begin, end = tokens.spans[span.start - 1][1], tokens.spans[span.stop][0]
    if text and lead == tokens.gap(span.start):
        begin, lead = begin + len(lead), ""
    if trail == tokens.gap(span.stop) and end - len(trail) >= begin:
        end, trail = end - len(trail), ""
    moved = tuple(range(node.start + len(lead), node.stop + len(lead)) for node in nodes)
    return Rewrite(Place(tokens.point(begin), tokens.point(end), lead + text + trail, file), moved)


def _is_call(example: Example) -> bool:
    return example.old[0] != "(" and example.old[-1] == ")"


def _gaps(example: Example, tokens: Tokens, span: range, text: str) -> tuple[str, str]:
    """Gives the white space for each side of the text. The place keeps its own, unless the example changed that too."""
    own, old, new = (tokens.gap(span.start), tokens.gap(span.stop)), example.old_gaps, example.new_gaps
    starts_line = tokens.texts[span.start - 1] == NEWLINE

    def kept(side: int, is_indent: bool) -> str:
        is_margin = side == 0 and (starts_line or example.left[0] == NEWLINE) and "\n" not in text
        if new[side] == old[side] or is_margin:
            return own[side]
        return _reindented(new[side], example, tokens.indent(span.start)) if is_indent else new[side]

    if not text and starts_line and tokens.texts[span.stop - 1] != NEWLINE:
        return own[0], ""
    if not text:
        return ("", own[1]) if new[1] == old[1] else (kept(0, starts_line), "")
    if span or text.endswith("\n"):
        return kept(0, starts_line), kept(1, text.endswith("\n"))
    # An insertion splits one gap, which can stay on one side only.
    if not starts_line and (new[0] != old[0] or text[0] in _ATTACHED):
        return new[0], own[1] if new[1] == old[1] else new[1]
    return own[0], new[1] or " " * is_word(text[-1] + tokens.texts[span.start])


def _reindented(line: str, example: Example, indent: str) -> str:
    """Moves a line from the example's indentation to this one."""
    if line.startswith(example.indent):
        return indent + line.removeprefix(example.indent)
    code = line.lstrip(" \t")
    return indent[: max(0, len(indent) - len(example.indent) + len(line) - len(code))] + code
