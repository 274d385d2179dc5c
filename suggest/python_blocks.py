"""What Python asks of indentation and of `try`. Its grammar in tree-sitter checks neither."""

import re

from .lexer import State, indent_of
from .place import Place

_OPEN_TRY = re.compile(r"^([ \t]*)try:.*\n(?!(?s:.*)^\1(?:except|finally)\b)", re.MULTILINE)


def fits_python(state: State, indent: str) -> bool:
    """Whether a statement may stand at `indent` after `state`."""
    if state.last == ":":
        return indent.startswith(state.indent) and indent != state.indent
    return not state.blocks or indent in state.blocks or len(indent) < len(state.blocks[0])


def may_end(place: Place, text: str, state: State) -> bool:
    """Whether the file's next statement can still follow `text`, which leads to `state`."""
    if _OPEN_TRY.search(indent_of(place.head) + text):
        return False
    below = indent_of(place.next_code)
    is_judged = place.next_code and state.last != ":" and fits_python(place.as_is.state, below)
    return not is_judged or fits_python(state, below)
