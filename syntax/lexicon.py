"""A language's record, with its patterns compiled for the lexer."""

from functools import lru_cache

import regex

from ..languages.language import Language, LiteralKind
from ..languages.registry import language_of

_IN_TAG = r""""[^"]{0,2000}"|'[^']{0,2000}'|\{[^{}]{0,300}\}"""
START_TAG = LiteralKind("<[A-Za-z/]", ">", is_multiline=True, has_escapes=False, nested=_IN_TAG, is_start_tag=True)
"""The inside of a start tag is lexed as a literal. It ends at the first `>` outside an attribute's value."""

_TAG_NAME = r"(?P<name>[A-Za-z_][\w:.-]{0,99})"
_AFTER_HEREDOC = ("", ";", ",", ")")


class Lexicon:
    """`tokens` has a group for each kind of token. A name such as `literal_2` ends with an index into the record."""

    def __init__(self, language: Language) -> None:
        self.language = language
        pairs = list(enumerate(language.keyword_pairs))
        groups = {
            "comment": language.comment_pattern or regex.escape(language.line_comment),
            **{f"opener_{index}": pair.opener for index, pair in pairs},
            **{f"closer_{index}": pair.closer_pattern or rf"\b{pair.closer}\b" for index, pair in pairs},
            "atom": language.atoms,
            **{f"literal_{index}": kind.opener for index, kind in enumerate(language.literals)},
            **({"starttag": f"<{_TAG_NAME}", "endtag": rf"</{_TAG_NAME}\s*>"} if language.tags else {}),
            "bracket": r"[(){}\[\]]",
        }
        self._kinds = [name for name, body in groups.items() if body]
        self.tokens = regex.compile("|".join(f"(?P<{name}>{body})" for name, body in groups.items() if body))
        self.ignored = frozenset((pair.closer, pair.ignores) for _, pair in pairs)
        self.ignored |= {(pair.not_inside, pair.closer) for _, pair in pairs}

    def kind_of(self, token: regex.Match[str]) -> str:
        """Gives the name of the token's group. `lastgroup` may name a group inside a record's pattern instead."""
        if token.lastgroup is not None and token.lastgroup in self._kinds:
            return token.lastgroup
        return next(kind for kind in self._kinds if token[kind] is not None)

    def needs_closer(self, closer: str) -> bool:
        """Tells whether this closer must be written. HTML lets a few, such as `</li>`, be left out."""
        return not self.language.tags or closer.strip("</>") not in self.language.tags.optional

    @property
    def trusts_parser(self) -> bool:
        """Tells whether the grammar can be relied on to reject a stray bracket or mark."""
        grammar = self.language.grammar
        return grammar is not None and not (grammar.is_partial or grammar.is_lenient) and self.language.is_balanced


@lru_cache(128)
def lexicon_of(language: str) -> Lexicon:
    return Lexicon(language_of(language))


def found(pattern: str, text: str) -> bool:
    """Searches for one of a record's patterns. An empty pattern matches nothing."""
    return bool(pattern) and compiled(pattern).search(text) is not None


@lru_cache(512)
def compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern)


def literal_end(literal: LiteralKind, line: str, start: int) -> int | None:
    """Gives the column of the literal's closer, or None if it is not on this line."""
    if (at := line.find(literal.closer, start)) < 0:
        return None
    if literal.is_heredoc:
        is_alone = not line[:at].strip() and line[at + len(literal.closer) :].strip()[:1] in _AFTER_HEREDOC
        return at if is_alone else None
    marks = _marks(literal.closer, literal.nested, literal.has_escapes).finditer(line, start)
    return next((mark.start() for mark in marks if mark.lastgroup == "closer"), None)


@lru_cache(256)
def _marks(closer: str, nested: str, has_escapes: bool) -> regex.Pattern[str]:
    return regex.compile("|".join(filter(None, (nested, r"\\." * has_escapes, f"(?P<closer>{regex.escape(closer)})"))))
