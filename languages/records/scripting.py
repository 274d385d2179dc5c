"""Scripting languages, most of which close a block with a keyword."""

from dataclasses import replace

from ..language import Embedded, Grammar, KeywordPair, Language, LiteralKind
from . import newer_syntax
from .c_family import LIKE_C
from .parts import (
    BRACED,
    C_COMMENT,
    CHARACTER,
    DOUBLE_QUOTED,
    HASH_COMMENT,
    LONG_DOUBLE_QUOTED,
    LONG_SINGLE_QUOTED,
    PARENTHESISED,
    QUOTED,
    TRIPLE_QUOTED,
    TRIPLE_SINGLE_QUOTED,
    block_comment,
    heredoc,
    interpolating,
    line_pair,
    nested,
    pair,
    raw,
)

# This is the rest of a literal with delimiters of the author's choice, such as `%w[a b]` or `~r/a/`.
_DELIMITED = (
    r"""(?:(?P<mark>[/|!"'])(?:\\.|(?!(?P=mark)).){0,300}+(?P=mark)"""
    f"|{PARENTHESISED}|{BRACED}|{nested('[', ']')})"
)
_SLASHED = r"/(?<=(?:^|[(,=~!&|?;{\[]|\b(?:and|if|or|split|unless|when))\s{0,40}/)(?:\\.|[^/\\]){1,300}+/"


def _stray(node: str, words: str) -> str:
    """Gives a query for keywords that the grammar takes for names where they close nothing."""
    return f'(({node}) @error (#match? @error "^({words})$"))'


_RUBY_WORD = r"(?<![\w.:@$])(?:{})\b(?![?!]|:[^:])"
_RUBY = Language(
    "ruby",
    soft_keywords="i r ri",
    extensions="rb rake gemspec ru podspec",
    assignment_declares=True,
    file_names="brewfile gemfile guardfile podfile rakefile vagrantfile",
    signature=r"\A#!.*ruby",
    line_comment="#",
    literals=(
        block_comment(r"^=begin\b", "=end"),
        heredoc(r"<<(?:[-~]|(?=['\"]?[A-Z]))"),
        *interpolating(f"#{BRACED}", LONG_DOUBLE_QUOTED, LiteralKind("`", "`")),
        LONG_SINGLE_QUOTED,
    ),
    atoms=rf"""%(?<![\w)]%)[qQwWiIrsx]?{_DELIMITED}|{_SLASHED}|\$['"`]|(?<![\w)\]])\?\\?[^\w\s](?![^\s,)])""",
    keyword_pairs=(
        KeywordPair(
            "|".join(
                (
                    _RUBY_WORD.format("begin|case|class|module"),
                    _RUBY_WORD.format("def") + r"(?! [\w.?!]+(?:\([^()]{0,200}\))? =\s)",  # `def a = 1` has no `end`.
                    # After a statement, these are modifiers with no `end`.
                    r"\b(?<=(?:^|[=(;,\[]|\|\||&&|<<)\s{0,99})" + _RUBY_WORD.format("for|if|unless|until|while"),
                    _RUBY_WORD.format("do") + r"(?<!^\s{0,99}(?:for|until|while)\b.{0,200})",
                )
            ),
            "end",
            _RUBY_WORD.format("end"),
        ),
    ),
    header=r"(?:\{(?: ?\|.*\|)?|^\s*(?:else|elsif|ensure|rescue|when)\b.*)$",
    annotation="",
    grammar=Grammar(
        "tree_sitter_ruby", errors=_stray("identifier", "end|else|elsif|ensure|rescue|when"), newer=newer_syntax.RUBY
    ),
)

_SHELL_WORD = r"\b(?<=(?:^|[;&|(){{!]|\b(?:do|else|then))\s{{0,99}})(?:{})(?![^\s;&|)])"  # where a command begins
_SHELL = Language(
    "shell",
    ids="shellscript",
    extensions="sh bash ksh bats",
    assignment_declares=True,
    file_names=".bashrc .bash_profile .bash_aliases .profile pkgbuild",
    signature=r"\A#!.*\b(?:ba|da|k)?sh\b",
    line_comment="#",
    comment_pattern=HASH_COMMENT,
    literals=(
        heredoc(r"(?<!<|\(\(.{0,99})<<-? ?\\?"),
        replace(LONG_DOUBLE_QUOTED, nested=rf"\${PARENTHESISED}|\${BRACED}"),
        LiteralKind(r"\$'", "'", is_multiline=True),
        raw("'", "'"),
    ),
    atoms=rf"\\.|\${BRACED}",
    keyword_pairs=tuple(
        KeywordPair(_SHELL_WORD.format(openers), closer, _SHELL_WORD.format(closer), ignores)
        for openers, closer, ignores in (
            ("if", "fi", ""),
            ("case", "esac", ")"),
            ("for|select|until|while", "done", ""),
        )
    ),
    header=r"(?:\{|\b(?:do|else|then)|^\s*[^\s()]+\))$",
    annotation="",
    block_end=r"^;;",
    bodies=("\n:", "; then :", "; do :", " in"),
    grammar=Grammar(
        "tree_sitter_bash",
        functions="function_definition",
        errors=_stray("command_name", "fi|done|esac|then|do|else|elif|[}]"),
    ),
)

_LUA = Language(
    "lua",
    extensions="rockspec",
    signature=r"\A#!.*lua",
    line_comment="--",
    comment_pattern=r"--(?!\[=*\[)",
    literals=(
        block_comment(r"--\[(?P<name>=*)\[", "]{name}]"),
        raw(r"\[(?P<name>=*)\[", "]{name}]"),
        DOUBLE_QUOTED,
        LiteralKind("'", "'"),
    ),
    keyword_pairs=(pair("do|function|if", "end"), pair("repeat", "until")),
    header=r"(?:\{|\b(?:else|then))$",
    annotation="",
    block_tails=(" true",),
    grammar=Grammar(
        "tree_sitter_lua",
        functions="function_declaration function_definition",
        errors=_stray("identifier", "end|else|elseif|then|until"),
    ),
)

_HTML_START = r"\?>|^(?=<(?:!|[A-Za-z]+[\s>]))"
_PHP = replace(
    LIKE_C,
    name="php",
    has_explicit_names=True,
    extensions="phtml",
    assignment_declares=True,
    signature=r"\A(?:#!.*\n)?<\?php",
    comment_pattern=r"(?://|#(?!\[))(?!.{0,200}\?>)",
    literals=(
        C_COMMENT,
        replace(raw(_HTML_START, "<?"), is_optional_closer=True),
        heredoc("<<< ?"),
        replace(LONG_DOUBLE_QUOTED, nested=rf"(?=\{{\$){BRACED}"),
        LONG_SINGLE_QUOTED,
    ),
    atoms="",
    embedded=(Embedded(r"\?>|\A(?=\s*<[^?])", r"<\?|\Z", "html-template"),),
    annotation=r"#\[",
    grammar=Grammar("tree_sitter_php", "language_php", preamble="<?php ", newer=newer_syntax.PHP),
)

_ELIXIR_WORD = r"(?<![\w.:@])(?:{})\b(?![?!:])"
_ELIXIR = Language(
    "elixir",
    extensions="ex exs",
    line_comment="#",
    literals=interpolating(f"#{BRACED}", TRIPLE_QUOTED, TRIPLE_SINGLE_QUOTED, LONG_DOUBLE_QUOTED, LONG_SINGLE_QUOTED),
    atoms=rf"""~[a-zA-Z](?!"{{3}}|'{{3}}){_DELIMITED}|(?<!\w)\?\\?\S""",
    keyword_pairs=(KeywordPair(_ELIXIR_WORD.format("do|fn"), "end", _ELIXIR_WORD.format("end")),),
    header=r"(?:[{=]|->|\b(?:after|catch|else|rescue))$",
    annotation="",
    grammar=Grammar("tree_sitter_elixir", errors=_stray("identifier", "end")),
)

LANGUAGES = (
    _RUBY,
    replace(_RUBY, name="crystal", extensions="cr", file_names="", signature="", grammar=None),
    _SHELL,
    replace(
        _SHELL,
        name="zsh",
        ids="",
        extensions="",
        file_names=".zshrc .zshenv .zprofile",
        signature=r"\A#!.*zsh",
        dialect_of="shell",
        family="shell",
        is_balanced=False,
        grammar=None,
    ),
    _LUA,
    _PHP,
    _ELIXIR,
    Language(
        "fish",
        line_comment="#",
        comment_pattern=HASH_COMMENT,
        literals=(LONG_DOUBLE_QUOTED, LONG_SINGLE_QUOTED),
        atoms=r"\\.",
        keyword_pairs=(line_pair("begin|for|function|if|switch|while", "end"),),
    ),
    Language(
        "powershell",
        extensions="ps1 psm1 psd1",
        line_comment="#",
        comment_pattern=HASH_COMMENT,
        literals=(
            block_comment("<#", "#>"),
            raw(r"""@(?P<name>["'])$""", "{name}@"),
            replace(raw('"', '"'), nested=rf"`.|\${PARENTHESISED}"),
            LiteralKind("'", "'", has_escapes=False),
        ),
        is_balanced=False,
        continuation="`$",
    ),
    Language(
        "perl",
        ids="cperl",
        extensions="pl pm t",
        signature=r"\A#!.*perl",
        line_comment="#",
        comment_pattern=HASH_COMMENT,
        literals=(block_comment(r"^=(?!cut)[a-z]", "=cut"), heredoc(r"<<~?"), *QUOTED),
        atoms=rf"""(?<![\w$@%])(?:m|q[qrw]?){_DELIMITED}|{_SLASHED}|\$['"]""",
        is_balanced=False,
        needs_semicolons=True,
    ),
    Language(
        "r",
        ids="ess-r",
        line_comment="#",
        literals=(
            raw(r'\b[rR]"(?P<name>-*)\(', '){name}"'),
            LONG_DOUBLE_QUOTED,
            LONG_SINGLE_QUOTED,
            LiteralKind("`", "`"),
        ),
        continuation=r"(?:[%+]|\|>|<-)$",
    ),
    Language(
        "julia",
        extensions="jl",
        line_comment="#",
        comment_pattern="#(?!=)",
        literals=(block_comment("#=", "=#"), *interpolating(rf"\${PARENTHESISED}", TRIPLE_QUOTED, LONG_DOUBLE_QUOTED)),
        atoms=CHARACTER,
        keyword_pairs=(
            KeywordPair(
                # A `for` or an `if` that follows a value belongs to a comprehension.
                r"(?<![\w.:])(?:begin|do|function|let|macro|module|quote|struct|try|while|(?:abstract|primitive) type"
                r"|(?<=(?:^|[=;(]|@[\w.]{1,40})\s{0,99})(?:for|if))\b",
                "end",
                r"(?<![\w.])end\b",
                not_inside="]",
            ),
        ),
        header=r"^\s*(?:catch|else|elseif|finally)\b",
    ),
    Language(
        "matlab",
        ids="octave",
        line_comment="%",
        literals=(LiteralKind('"', '"', has_escapes=False), LiteralKind(r"(?<![\w)\]}.'])'", "'", has_escapes=False)),
        keyword_pairs=(line_pair(r"(?:for|function|if|parfor|switch|try|while)(?!.*\bend;? *(?:%|$))", "end"),),
        continuation=r"\.\.\.$",
    ),
    Language(
        "vim",
        ids="viml vimscript",
        file_names=".vimrc _vimrc vimrc",
        line_comment='"',
        comment_pattern=r'"(?<=^\s{0,99}")',
        literals=(DOUBLE_QUOTED, LiteralKind(r"(?<!\w)'", "'", has_escapes=False)),
        keyword_pairs=(
            line_pair(r"if(?!.*\|\s*endif)", "endif"),
            line_pair("for", "endfor"),
            line_pair("while", "endwhile"),
            line_pair("try", "endtry"),
            line_pair(r"augroup(?!!| (?i:end))", "augroup END", "augroup (?i:end)"),
            line_pair(r"fu(?:nc?|nction)?(?=!? )", "endfunction", "endf(?:un?|unc|unction)?"),
        ),
        is_balanced=False,
        continuation="",
    ),
    Language("tcl", line_comment="#", comment_pattern=HASH_COMMENT, literals=(DOUBLE_QUOTED,), atoms=r"\\."),
    Language("awk", line_comment="#", literals=(DOUBLE_QUOTED,), atoms=_SLASHED),
    Language("batch", ids="dosbatch", extensions="bat cmd", line_comment="::", is_balanced=False, continuation=r"\^$"),
)
