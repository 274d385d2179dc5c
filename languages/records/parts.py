"""The literals and patterns that several records share."""

from dataclasses import replace

from ..language import KeywordPair, LiteralKind

DOUBLE_QUOTED = LiteralKind('"', '"')
SINGLE_QUOTED = LiteralKind(r"(?<!\w)'", "'")  # After a letter, it is an apostrophe.
QUOTED = (DOUBLE_QUOTED, SINGLE_QUOTED)
TRIPLE_QUOTED = LiteralKind('"""', '"""', is_multiline=True)
TRIPLE_SINGLE_QUOTED = LiteralKind("'''", "'''", is_multiline=True)
LONG_DOUBLE_QUOTED = LiteralKind('"', '"', is_multiline=True)
LONG_SINGLE_QUOTED = LiteralKind("'", "'", is_multiline=True)

CHARACTER = r"'(?:\\.[^']{0,9}|[^'\\])'"
SLASH_COMMENT = r"(?<!https?:)//"  # A URL may stand in JSX text or in a stylesheet's `url()`.
HASH_COMMENT = r"(?<!\S)#"  # Inside a word, as in `$#`, it is no comment.


def nested(opener: str, closer: str, depth: int = 3) -> str:
    """Gives a pattern for a pair of brackets on one line. Its depth and length are limited, which bounds its cost."""
    inner = f"|{nested(opener, closer, depth - 1)}" if depth > 1 else ""
    return rf"\{opener}(?:\\.|[^\{opener}\{closer}]{inner}){{0,200}}+\{closer}"


BRACED = nested("{", "}")
PARENTHESISED = nested("(", ")")


def raw(opener: str, closer: str) -> LiteralKind:
    """Gives a string that may span lines, and in which a backslash is an ordinary character."""
    return LiteralKind(opener, closer, is_multiline=True, has_escapes=False)


def block_comment(opener: str, closer: str) -> LiteralKind:
    return replace(raw(opener, closer), is_comment=True)


def heredoc(start: str) -> LiteralKind:
    return replace(raw(rf"""{start}['"]?(?P<name>[A-Za-z_]\w*)['"]?""", "{name}"), is_heredoc=True)


def interpolating(pattern: str, *kinds: LiteralKind) -> tuple[LiteralKind, ...]:
    return tuple(replace(kind, nested=pattern) for kind in kinds)


def pair(openers: str, closer: str) -> KeywordPair:
    """Gives a pair of words that are keywords wherever they stand. `openers` is a pattern, such as `if|for`."""
    return KeywordPair(rf"(?<![\w.$@])(?:{openers})\b", closer, rf"(?<![\w.$@]){closer}\b")


def line_pair(openers: str, closer: str, closers: str = "") -> KeywordPair:
    """Gives a pair of words that are keywords only at the start of a line."""
    start = r"(?<=^[ \t]{0,99})"
    return KeywordPair(rf"\b{start}(?:{openers})(?![\w-])", closer, rf"\b{start}(?:{closers or closer})(?![\w-])")


C_COMMENT = block_comment(r"/\*", "*/")
