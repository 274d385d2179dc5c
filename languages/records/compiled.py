"""Compiled languages in which a line break can end a statement."""

from dataclasses import replace

from ..language import Grammar, KeywordPair, Language, LiteralKind
from ..modules.go import GoModules
from . import newer_syntax
from .c_family import LIKE_C
from .parts import (
    BRACED,
    C_COMMENT,
    CHARACTER,
    DOUBLE_QUOTED,
    PARENTHESISED,
    QUOTED,
    TRIPLE_QUOTED,
    TRIPLE_SINGLE_QUOTED,
    block_comment,
    interpolating,
    line_pair,
    raw,
)

_BRACES = replace(LIKE_C, needs_semicolons=False)
_TEMPLATES = interpolating(rf"\${BRACED}", raw('"""', '"""'), DOUBLE_QUOTED)
_UNESCAPED = LiteralKind('"', '"', has_escapes=False), LiteralKind(r"(?<!\w)'", "'", has_escapes=False)


def _named_ends(openers: str) -> KeywordPair:
    """Gives a pair such as `Sub` and `End Sub`. The word after `End` is not checked."""
    return line_pair(f"(?i:{openers})", "end", r"(?i:end ?(?:do|function|if|module|program|select|sub(?:routine)?))")


LANGUAGES = (
    replace(
        _BRACES,
        name="go",
        ids="golang",
        literals=(C_COMMENT, raw("`", "`"), DOUBLE_QUOTED),
        grammar=Grammar("tree_sitter_go", newer=newer_syntax.GO),
        builtins="any append bool byte cap clear close copy delete error float64 int int64 len make max min new panic "
        "print println rune string uint",
        package_clause=r"(?m)^package \w+",
        private_name=r"^\P{Lu}",
        modules=GoModules(),
        has_implicit_interfaces=True,
    ),
    replace(
        _BRACES,
        name="kotlin",
        soft_keywords="actual annotation data delegate expect field file get init inner open operator out param "
        "property receiver set value",
        extensions="kt kts",
        literals=(C_COMMENT, *_TEMPLATES),
        atoms=rf"{CHARACTER}|`[^`]{{1,200}}`",
        header=r"(?:[:{]|->)$",
        grammar=Grammar("tree_sitter_kotlin", is_lenient=True, newer=newer_syntax.KOTLIN),
    ),
    replace(
        _BRACES,
        name="scala",
        extensions="sc sbt",
        literals=(C_COMMENT, *_TEMPLATES),
        header=r"(?:[:{=]|=>|\b(?:do|else|match|then))$",
        grammar=Grammar("tree_sitter_scala", functions="function_definition", inline_braces=("namespace_selectors",)),
    ),
    replace(
        _BRACES,
        name="swift",
        literals=(
            C_COMMENT,
            raw(r'(?P<name>#{1,9})"""', '"""{name}'),
            LiteralKind(r'(?P<name>#{1,9})"', '"{name}', has_escapes=False),
            *interpolating(rf"\\{PARENTHESISED}", TRIPLE_QUOTED, DOUBLE_QUOTED),
        ),
        atoms="",
        keyword_pairs=(KeywordPair(r"#if\b", "#endif", r"#endif\b"),),
        header=r"(?:[:{]|\bin)$",
        grammar=Grammar("tree_sitter_swift", functions="function_declaration init_declaration", macro=r"(?m)^\s*#"),
    ),
    replace(
        _BRACES,
        name="groovy",
        extensions="gradle gvy",
        file_names="jenkinsfile",
        literals=(C_COMMENT, TRIPLE_SINGLE_QUOTED, *interpolating(rf"\${BRACED}", TRIPLE_QUOTED, *QUOTED)),
        atoms="",
        is_balanced=False,
    ),
    Language(
        "nim",
        line_comment="#",
        literals=(block_comment(r"#\[", "]#"), raw('"""', '"""'), DOUBLE_QUOTED),
        comment_pattern=r"#(?!\[)",
        atoms=CHARACTER,
        header=r"[:=]$",
    ),
    Language(
        "fortran",
        ids="fortranfreeform fortranfixedform fortran-modern",
        extensions="f f90 f95 f03 f08 for",
        line_comment="!",
        literals=_UNESCAPED,
        keyword_pairs=(
            _named_ends(
                r"do(?! +\d)|if(?=.*\bthen\s*(?:!|$))|select|program|module(?! +procedure)"
                r"|(?!end)(?:[\w()*=]+ +){0,4}(?:function|subroutine)"
            ),
        ),
        is_balanced=False,
        header=r"(?i)\b(?:else|then)$",
        continuation="&$",
    ),
    Language(
        "visual-basic",
        ids="vb vbnet vba basic",
        extensions="vb vbs bas",
        line_comment="'",
        literals=_UNESCAPED[:1],
        keyword_pairs=(
            _named_ends(
                r"if(?=.*\bthen\s*(?:'|$))|select"
                r"|(?:(?:async|friend|overrid\w+|private|protected|public|shared) +){0,4}(?:function|module|sub)"
            ),
            line_pair("(?i:for)", "next", "(?i:next)"),
        ),
        header=r"(?i)\b(?:else|then)$",
        continuation=" _$",
    ),
    Language(
        "pascal",
        ids="delphi objectpascal",
        extensions="pas dpr",
        line_comment="//",
        literals=(block_comment(r"\{", "}"), block_comment(r"\(\*", "*)"), _UNESCAPED[1]),
        keyword_pairs=(KeywordPair(r"(?i:\b(?:begin|case|record|try)\b)", "end", r"(?i:\bend\b)"),),
        is_balanced=False,
    ),
    Language("ada", extensions="adb ads", line_comment="--", literals=_UNESCAPED[:1], atoms="'.'"),
    Language("vhdl", extensions="vhd", line_comment="--", literals=_UNESCAPED[:1], atoms="'.'"),
    Language("assembly", ids="nasm", extensions="asm s", line_comment=";", literals=QUOTED, is_balanced=False),
)
