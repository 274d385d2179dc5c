"""Markup, templates and prose."""

from dataclasses import replace

from ..language import Embedded, Grammar, KeywordPair, Language, LiteralKind, Tags
from .parts import DOUBLE_QUOTED, block_comment, raw

TEMPLATE_MARKS = r"\{[{%]|<[%?]"  # A file with these is a template, whatever its name says.

_COMMENT = block_comment("<!--", "-->")
_VOID = "area base br col embed hr img input link meta param source track wbr"
_OPTIONAL = "dd dt li option p td th tr"
_IN_TAG = r"[^<>]{0,300}"
_HTML = Language(
    "",
    family="html",
    literals=(
        _COMMENT,
        raw(r"<(?P<name>pre|script|style|textarea)(?=[\s>])", "</{name}>"),
        raw(r"<\?", "?>"),
        raw("<%", "%>"),
    ),
    keyword_pairs=(
        KeywordPair(
            r"\{%-? *(?P<name>block|call|filter|for|if|macro|raw|unless|with)\b[^{}]{0,300}%\}",
            "{% end{name} %}",
            r"\{%-? *end(?P<name>block|call|filter|for|if|macro|raw|unless|with)\b[^{}]{0,99}%\}",
        ),
    ),
    tags=Tags(frozenset(_VOID.split()), frozenset(_OPTIONAL.split()), ignores_case=True),
    embedded=(
        Embedded(rf"""<script\b{_IN_TAG}\blang=["']ts["']{_IN_TAG}>""", "</script", "typescript"),
        Embedded(rf"<script\b{_IN_TAG}json{_IN_TAG}>", "</script", "json"),
        Embedded(rf"<script\b(?!{_IN_TAG}(?:html|template)){_IN_TAG}>", "</script", "javascript"),
        Embedded(rf"<style\b{_IN_TAG}\blang={_IN_TAG}>", "</style", "scss"),
        Embedded(rf"<style\b{_IN_TAG}>", "</style", "css"),
    ),
    is_balanced=False,
    block_end=r"^(?:<\?php (?:end|else|\})|<%-? *(?:els|\})|\{\{ ?(?:/|else|end)|@(?:else|end)|\})",
    header="",
    continuation="",
    annotation="",
)
_PROSE = Language("", kind="prose", is_balanced=False, header="", continuation="", annotation="")

LANGUAGES = (
    replace(
        _HTML,
        name="html",
        extensions="htm",
        signature=r"(?i)\A\s*<(?:!doctype )?html",
        grammar=Grammar("tree_sitter_html", errors="(erroneous_end_tag) @error", macro=f"{TEMPLATE_MARKS}|& "),
    ),
    replace(_HTML, name="vue", ids="vue-html", tags=Tags(frozenset(_VOID.split()))),
    replace(
        _HTML,
        name="svelte",
        ids="astro",
        tags=Tags(frozenset(_VOID.split())),
        keyword_pairs=(
            KeywordPair(r"\{#(?P<name>\w+)(?:[^{}]|\{[^{}]{0,99}\}){0,300}\}", "{/{name}}", r"\{/(?P<name>\w+)\}"),
        ),
    ),
    replace(
        _HTML,
        name="html-template",
        ids="django-html htmldjango jinja-html eruby handlebars razor blade",
        extensions="erb ejs hbs twig liquid njk cshtml heex jsp",
        file_names="*.blade.php *.html.erb *.html.j2 *.html.jinja *.html.jinja2",
        dialect_of="html",
        keyword_pairs=(
            *_HTML.keyword_pairs,
            KeywordPair(
                r"<%[-=]? *(?:(?:case|if|unless|while)\b[^%]{0,300}|[^%]{0,300}\bdo\b[^%]{0,99})%>",
                "<% end %>",
                r"<%-? *end *-?%>",
            ),
        ),
    ),
    replace(
        _HTML,
        name="xml",
        ids="nxml",
        extensions="xsd xsl xslt xhtml svg plist csproj xaml",
        signature=r"\A<\?xml",
        kind="data",
        family="",
        literals=(_COMMENT, raw(r"<!\[CDATA\[", "]]>"), raw(r"<\?", "?>")),
        keyword_pairs=(),
        tags=Tags(),
        embedded=(),
    ),
    replace(
        _PROSE,
        name="markdown",
        extensions="md mdx rmd qmd",
        has_fences=True,
        keyword_pairs=(
            KeywordPair(r"^<(?P<name>details|div|table)\b", "</{name}>", r"^</(?P<name>details|div|table)>"),
        ),
        literals=(
            _COMMENT,
            replace(raw(r"^\s*(?P<name>`{3,9}|~{3,9})[^`]*$", "{name}"), is_heredoc=True),
            LiteralKind("(?P<name>`{1,2})", "{name}", has_escapes=False),
            LiteralKind(r"\*\*", "**"),
            DOUBLE_QUOTED,
        ),
        grammar=Grammar("tree_sitter_markdown"),
    ),
    replace(
        _PROSE,
        name="latex",
        ids="tex plaintex",
        extensions="sty cls",
        line_comment="%",
        literals=(LiteralKind(r"(?P<name>\${1,2})", "{name}"),),
        atoms=r"\\[^a-zA-Z]",
        keyword_pairs=(
            KeywordPair(r"\\begin\{(?P<name>[\w*]+)\}", r"\end{{name}}", r"\\end\{(?P<name>[\w*]+)\}"),
            KeywordPair(r"\\\[", r"\]", r"\\\]"),
        ),
    ),
    replace(
        _PROSE,
        name="restructuredtext",
        extensions="rst",
        has_fences=True,
        literals=(LiteralKind("(?P<name>`{1,2})", "{name}"),),
    ),
    replace(
        _PROSE,
        name="plaintext",
        ids="text",
        extensions="txt",
        has_fences=True,
        literals=(DOUBLE_QUOTED,),
    ),
    replace(
        _PROSE,
        name="git-commit",
        ids="gitcommit",
        file_names="commit_editmsg",
        dialect_of="plaintext",
        is_commit_message=True,
        line_comment="#",
        comment_pattern="^#",
        has_fences=True,
        literals=(DOUBLE_QUOTED,),
    ),
)
