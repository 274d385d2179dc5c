"""How each language spells its comments and strings."""

from dataclasses import dataclass
from functools import lru_cache

import regex

from ...grammars import GRAMMARS

_CHARACTER = r"'(?:\\.[^']{0,9}|[^'\\])'"
_PATTERN = r"(?<=(?:^|[(,=:!&|?;\[]|=>|return) ?)/(?![*/])(?:\\.|\[(?:\\.|[^\]\\]){0,99}\]|[^/\\\[]){1,300}+/"
_QUOTES = r"\"|(?<!\w)'"  # an apostrophe follows a letter
_SCRIPT = (_PATTERN, rf"/\*|`|{_QUOTES}")

# For each language, the literals that are matched whole, and what opens the others.
_LITERALS = {
    "python": ("", "\"\"\"|'''|\"|'"),
    "javascript": _SCRIPT,
    "typescript": _SCRIPT,
    "tsx": _SCRIPT,
    "go": (_CHARACTER, r'/\*|`|"'),
    "rust": (_CHARACTER, r'/\*|\b[bc]?r#*"|"'),
    "java": (_CHARACTER, r'/\*|"""|"'),
    "c": (_CHARACTER, r'/\*|"'),
    "cpp": (_CHARACTER, r'/\*|\b(?:u8|[uUL])?R"\w{0,16}\(|"'),
}
_LINE_COMMENTS = {
    "//": "braces c cpp csharp cuda-cpp dart fsharp go groovy java javascript jsonc kotlin less objective-c "
    "objective-cpp php proto rust scala scss solidity swift tsx typescript zig",
    "--": "ada elm haskell lua sql vhdl",
    ";": "asm clojure el elisp emacs-lisp ini lisp scheme",
    "%": "erlang latex matlab tex",
    "": "css html json markdown ocaml plaintext rst svelte vue xml",
}
_OTHER_SOURCES = "ex exs jl m nim ocaml pl pm ps1 r ruby shell svelte vue"


@dataclass(frozen=True)
class LiteralKind:
    """A kind of string or block comment."""

    closer: str
    is_multiline: bool
    has_escapes: bool = True
    is_comment: bool = False

    def end(self, line: str, start: int) -> int | None:
        """Gives the column of the closing mark, or None if it is not on this line."""
        while (at := line.find(self.closer, start)) >= 0:
            inside = line[start:at]
            if not self.has_escapes or (len(inside) - len(inside.rstrip("\\"))) % 2 == 0:
                return at
            start = at + 1
        return None


@dataclass(frozen=True)
class Lexicon:
    language: str
    line_comment: str
    tokens: regex.Pattern[str]  # with the groups comment, whole, opener and bracket

    @property
    def has_grammar(self) -> bool:
        """We know all the literals of these languages. In the others, a lone quote or bracket may be valid code."""
        return self.language in GRAMMARS

    @property
    def is_python(self) -> bool:
        return self.language == "python"

    def literal(self, opener: str) -> LiteralKind:
        if opener == "/*":
            return LiteralKind("*/", True, False, is_comment=True)
        if opener.endswith("("):
            return LiteralKind(")" + opener.partition('"')[2][:-1] + '"', True, False)
        if opener[0].isalpha():
            return LiteralKind('"' + "#" * opener.count("#"), True, False)
        is_multiline = len(opener) == 3 or opener == "`" or self.language == "rust"
        return LiteralKind(opener, is_multiline, has_escapes=(opener, self.language) != ("`", "go"))


def is_source(language: str) -> bool:
    """Tells whether this is a programming language that we know, as opposed to prose or data."""
    commented = (name for mark, names in _LINE_COMMENTS.items() if mark for name in names.split())
    return language in {*GRAMMARS, *_OTHER_SOURCES.split(), *commented} - {"ini", "jsonc", "latex", "tex"}


@lru_cache(64)
def lexicon_of(language: str) -> Lexicon:
    comment = next((mark for mark, names in _LINE_COMMENTS.items() if language in names.split()), "#")
    whole, opener = _LITERALS.get(language, ("", r"/\*|" * (comment == "//") + f'"""|{_QUOTES}'))
    # `$#` in a shell script, or a URL in JSX, is no comment.
    guard = r"(?<!\S)" if language not in GRAMMARS else "(?<!https?:)"
    groups = {"comment": comment and guard + regex.escape(comment), "whole": whole, "opener": opener}
    pattern = "".join(f"(?P<{name}>{body})|" for name, body in groups.items() if body) + r"(?P<bracket>[(){}\[\]])"
    return Lexicon(language, comment, regex.compile(pattern))
