"""Data, configuration, queries and build files."""

from dataclasses import replace

from ..language import Grammar, KeywordPair, Language, LiteralKind
from .markup import TEMPLATE_MARKS
from .parts import (
    BRACED,
    C_COMMENT,
    DOUBLE_QUOTED,
    HASH_COMMENT,
    LONG_DOUBLE_QUOTED,
    QUOTED,
    TRIPLE_QUOTED,
    heredoc,
    line_pair,
    raw,
)

_SETTINGS = Language(
    "", kind="data", line_comment="#", comment_pattern=HASH_COMMENT, literals=QUOTED, is_balanced=False, annotation=""
)
_JSON = Language(
    "",
    kind="data",
    family="json",
    literals=(C_COMMENT, DOUBLE_QUOTED),
    comment_pattern="//",
    key=r'\s+"(?!//)[^"]+"(?=:)',
)
_RULE = r"^(?!\t)[^=#:]+::?(?![:=])"

LANGUAGES = (
    replace(_JSON, name="json", extensions="geojson webmanifest", grammar=Grammar("tree_sitter_json")),
    # These allow a comma before a closing bracket, which JSON's grammar does not.
    replace(
        _JSON,
        name="jsonc",
        ids="json5",
        file_names="tsconfig*.json jsconfig*.json devcontainer.json .eslintrc.json",
        dialect_of="json",
        line_comment="//",
        literals=(C_COMMENT, *QUOTED),
    ),
    replace(
        _SETTINGS,
        name="yaml",
        ids="dockercompose ansible github-actions-workflow",
        extensions="yml",
        literals=(DOUBLE_QUOTED, LiteralKind(r"(?<![^\s\[{(,=])'", "'", has_escapes=False)),
        header=r"(?::|: [&!]\S+|(?:: |^\s*- )[|>][-+]?)$",
        text_header=r"(?:: |^\s*- )[|>][-+]?$",
        list_marker="(?:- +)+",
        key=r"\s*\w[\w./-]*(?=:(?: |$))",
        section=r"---|\{\{",
        grammar=Grammar("tree_sitter_yaml", macro=rf"(?<!\$)(?:{TEMPLATE_MARKS})"),
    ),
    Language(
        "toml",
        kind="data",
        file_names="cargo.lock pipfile",
        line_comment="#",
        literals=(TRIPLE_QUOTED, raw("'''", "'''"), DOUBLE_QUOTED, LiteralKind("'", "'", has_escapes=False)),
        key=r"""[\w."-]+(?= *=)""",
        section=r"\[\[|\[([^\]]+)\]",
        grammar=Grammar("tree_sitter_toml"),
    ),
    replace(_SETTINGS, name="ini", ids="dosini", extensions="cfg", line_comment=";", comment_pattern=r"(?<!\S)[;#]"),
    replace(_SETTINGS, name="properties", extensions="conf"),
    replace(_SETTINGS, name="dotenv", holds_secrets=True),
    replace(_SETTINGS, name="graphql", extensions="gql", literals=(TRIPLE_QUOTED, DOUBLE_QUOTED), is_balanced=True),
    Language(
        "hcl",
        ids="terraform terraform-vars",
        extensions="tf tfvars",
        line_comment="#",
        comment_pattern="#|//",
        literals=(C_COMMENT, heredoc("<<-?"), replace(DOUBLE_QUOTED, nested=rf"\${BRACED}")),
    ),
    Language(
        "sql",
        ids="mysql plsql postgres",
        extensions="pgsql psql ddl",
        line_comment="--",
        literals=(C_COMMENT, raw("'", "'"), LiteralKind('"', '"', has_escapes=False), LiteralKind("`", "`")),
        keyword_pairs=(
            KeywordPair(
                r"(?i:\bcase\b(?<!end +case)|\bbegin\b(?! *(?:;|tran|work|deferred|exclusive|immediate|isolation)))",
                "END",
                r"(?i:\bend\b(?! +(?:if|loop|repeat|tran\w*|while)\b))",
            ),
        ),
        header="",
        annotation="",
        keeps_alignment=True,
        terminator=";",
        clause=r"(?i)(?:and|else|except|from|group|having|join|left|limit|on|or|order|then|union|when|where)\b",
        grammar=Grammar("tree_sitter_sql", macro=TEMPLATE_MARKS, is_partial=True),  # Each database has a dialect.
    ),
    replace(
        _SETTINGS,
        name="makefile",
        kind="code",
        ids="make",
        extensions="mk mak",
        file_names="makefile makefile.* gnumakefile",
        keyword_pairs=(line_pair("ifn?eq|ifn?def", "endif"), line_pair("define", "endef")),
        header=_RULE,
        tab_header=_RULE,
        grammar=Grammar("tree_sitter_make", is_partial=True),
    ),
    replace(
        _SETTINGS,
        name="dockerfile",
        file_names="dockerfile dockerfile.* containerfile",
        literals=(heredoc("<<-?"), *QUOTED),
        header="",
    ),
    Language(
        "cmake",
        file_names="cmakelists.txt",
        line_comment="#",
        literals=(raw(r"\[(?P<name>=*)\[", "]{name}]"), LONG_DOUBLE_QUOTED),
        keyword_pairs=tuple(
            line_pair(f"(?i:{word})", f"end{word}", f"(?i:end{word})")
            for word in ("foreach", "function", "if", "macro", "while")
        ),
        header=r"(?i)^\s*else",
    ),
)
