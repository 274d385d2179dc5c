"""Keeps a suggestion from damaging a rest of the line that the client has not shown us.

Copilot asks in `f(|)` as if the line ended at the cursor. It then deletes as many of the closers after the cursor as
it can find, in order, anywhere in the suggestion, whatever they close there.
"""

from .lexer import Bracket
from .place import Place


def hidden_brackets(place: Place) -> tuple[Bracket, ...]:
    """Those open at the cursor that no line below closes, the innermost first."""
    opened = place.typed.state.brackets
    below = [closer for closer, _ in place.lower.unmatched(place.typed.state.literal).closers]
    hidden: list[Bracket] = []
    for count in range(len(opened), 0, -1):
        bracket = opened[count - 1]
        # A body's brace may close beyond the end of the suffix.
        is_body = bracket.closer == "}" and (bracket.spot[0] < place.spot[0] or place.has_body(bracket.indent))
        if is_body or sum(one.closer == bracket.closer for one in opened[:count]) <= below.count(bracket.closer):
            break
        hidden.append(bracket)
    return tuple(hidden)


def sparing(place: Place, hidden: tuple[Bracket, ...], text: str) -> str:
    """The suggestion without a last comment, which would swallow the rest, and with the closers it would cost."""
    if place.is_in_comment:
        return text
    *earlier, last = (place.head + text).split("\n")
    state = place.state
    for line in earlier:
        state = place.lex(state, line).state
    lexed = place.lex(state, last)
    if lexed.comment_column is not None:
        text = text[: len(text) - len(last) + lexed.comment_column].rstrip()
    left_open = [bracket.closer for bracket in hidden if bracket in lexed.state.brackets]
    characters = iter(text)
    if not left_open or not all(one.closer in characters for one in hidden[: len(hidden) - len(left_open) + 1]):
        return text
    kept = len(place.typed.state.brackets) - len(hidden)
    is_in_string = lexed.state.literal is not None or lexed.unclosed_column is not None
    return "" if is_in_string else text + "".join(one.closer for one in reversed(lexed.state.brackets[kept:]))
