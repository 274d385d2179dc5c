"""Lisps, and the other functional languages."""

from dataclasses import replace

from ..language import KeywordPair, Language
from .parts import CHARACTER, DOUBLE_QUOTED, LONG_DOUBLE_QUOTED, QUOTED, TRIPLE_QUOTED, block_comment, pair, raw

_LISP = Language(
    "",
    line_comment=";",
    literals=(block_comment(r"#\|", "|#"), LONG_DOUBLE_QUOTED),
    atoms=r"\\.",  # This covers the character `(` in each spelling: `\(`, `#\(` and `?\(`.
    header="",
    continuation="",
    annotation="",
    has_trailing_closers=True,
    keeps_alignment=True,
)
_HASKELL = Language(
    "",
    line_comment="--",
    literals=(block_comment(r"\{-", "-}"), TRIPLE_QUOTED, DOUBLE_QUOTED),
    atoms=rf"(?<!\w){CHARACTER}",
    header=r"(?:=|->|\b(?:do|else|let|of|then|where))$",
    keeps_alignment=True,
)
_ML = Language(
    "",
    literals=(block_comment(r"\(\*(?!\))", "*)"), raw('"""', '"""'), LONG_DOUBLE_QUOTED),
    atoms=CHARACTER,
    header=r"(?:=|->|\b(?:do|else|then))$",
    keeps_alignment=True,
)

LANGUAGES = (
    replace(_LISP, name="lisp", ids="common-lisp commonlisp", extensions="cl lsp asd"),
    replace(
        _LISP, name="emacs-lisp", ids="elisp lisp-interaction", extensions="el", atoms=r"""\\.|(?<![\w-])\?[()\[\]";]"""
    ),
    replace(_LISP, name="scheme", extensions="scm ss sld"),
    replace(_LISP, name="racket", extensions="rkt"),
    replace(_LISP, name="clojure", ids="clojurescript", extensions="clj cljs cljc edn"),
    replace(_LISP, name="fennel", extensions="fnl"),
    replace(_HASKELL, name="haskell", extensions="hs"),
    replace(_HASKELL, name="elm"),
    replace(
        _ML,
        name="ocaml",
        ids="tuareg",
        extensions="ml mli",
        keyword_pairs=(pair("begin|sig|struct", "end"), pair("do", "done")),
    ),
    replace(_ML, name="fsharp", ids="f# f-sharp", extensions="fs fsi fsx", line_comment="//"),
    Language(
        "erlang",
        extensions="erl hrl",
        line_comment="%",
        literals=QUOTED,
        atoms=r"\$\\?.",
        keyword_pairs=(KeywordPair(r"\b(?:(?:begin|case|if|receive|try)\b|fun(?= ?\())", "end"),),
        header="->$",
        keeps_alignment=True,
    ),
    Language(
        "nix",
        line_comment="#",
        literals=(
            block_comment(r"/\*", "*/"),
            replace(raw(r"(?<![\w'])''", "''"), nested=r"''[$'\\]"),
            LONG_DOUBLE_QUOTED,
        ),
    ),
)
