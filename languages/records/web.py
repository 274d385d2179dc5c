"""JavaScript, TypeScript and stylesheets."""

from dataclasses import replace

from ..language import Grammar, Language, LiteralKind
from ..modules.script import ScriptModules
from . import newer_syntax
from .c_family import LIKE_C
from .parts import BRACED, C_COMMENT, QUOTED, SLASH_COMMENT

_INLINE_BRACES = ("export_clause", "jsx_expression", "named_imports", "object_pattern", "template_substitution")
_GRAMMAR = Grammar("tree_sitter_javascript", inline_braces=_INLINE_BRACES, newer=newer_syntax.SCRIPT)
_SCRIPT = replace(
    LIKE_C,
    family="javascript",
    literals=(C_COMMENT, LiteralKind("`", "`", is_multiline=True, nested=rf"\${BRACED}"), *QUOTED),
    # A slash begins a regular expression only where a value may begin.
    atoms=r"/(?<=(?:^|[(,=:!&|?;\[]|=>|return) ?/)(?![*/])(?:\\.|\[(?:\\.|[^\]\\]){0,99}\]|[^/\\\[]){1,300}+/",
    needs_semicolons=False,
    builtins="arguments console document event exports fetch global globalThis history location module navigator "
    "process require self window Infinity NaN Array Boolean Date Error JSON Map Math Number Object Promise Set String "
    "AbortController AbortSignal Blob Buffer Comment Document Element Event File FormData Function Headers Image "
    "Iterator Location Node Notification Option Partial Proxy Range Readonly Record Request Response Selection Storage "
    "Symbol Text URL URLSearchParams WebSocket Window Worker close crypto name open performance screen status",
    soft_keywords="accessor any assert boolean from get global meta module namespace number object of override require "
    "set string symbol target type unknown",
    has_explicit_names=True,
    modules=ScriptModules(),
    constructor="constructor",
    absent_argument="undefined",
)

_STYLESHEET = Language(
    "", family="css", literals=(C_COMMENT, *QUOTED), annotation="", needs_semicolons=True, bodies=(" {}",)
)
_PREPROCESSED = replace(_STYLESHEET, line_comment="//", comment_pattern=SLASH_COMMENT, dialect_of="css")

LANGUAGES = (
    replace(
        _SCRIPT,
        name="javascript",
        ids="javascriptreact js2",
        extensions="js jsx mjs cjs",
        has_markup_text=True,
        grammar=_GRAMMAR,
    ),
    replace(
        _SCRIPT,
        name="typescript",
        extensions="ts mts cts",
        grammar=replace(_GRAMMAR, module="tree_sitter_typescript", function="language_typescript"),
    ),
    replace(
        _SCRIPT,
        name="tsx",
        ids="typescriptreact",
        dialect_of="typescript",
        has_markup_text=True,
        grammar=replace(_GRAMMAR, module="tree_sitter_typescript", function="language_tsx"),
    ),
    replace(_STYLESHEET, name="css", grammar=Grammar("tree_sitter_css", macro=r"url\([^'\"]")),
    replace(_PREPROCESSED, name="scss", ids="postcss sass"),
    replace(_PREPROCESSED, name="less"),
)
