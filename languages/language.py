"""The record that describes a language. Its patterns are in the syntax of the `regex` package."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .modules.system import ModuleSystem

ErrorFinder = Callable[[bytes, bool], list[int] | None]
"""Gives the byte offsets of a text's syntax errors, or None if it cannot tell.

The second argument says whether to count an error that is reported far from its cause, such as one of indentation.
"""

_CLAUSE = r"[{>]|</|/>|(?i:catch|do|elif|else|elseif|elsif|ensure|except|finally|rescue|then|when)\b"
_BLOCK_END = r"(?i)^(?:end|(?:in|loop|next|until|wend)\b|[)\]}]|\$\w*\$)"


@dataclass(frozen=True)
class LiteralKind:
    """A kind of string, heredoc or block comment."""

    opener: str  # a pattern
    closer: str  # plain text, in which `{name}` stands for the opener's group of that name
    is_multiline: bool = False
    has_escapes: bool = True  # A backslash keeps the next character from closing it.
    nested: str = ""  # a pattern for a part in which the closer does not count, such as `${a["b"]}`
    is_comment: bool = False
    is_heredoc: bool = False  # It begins on the line after its opener, and its closer begins a line.
    is_start_tag: bool = False
    is_optional_closer: bool = False  # The file may end inside it, as a PHP file may end in HTML.


@dataclass(frozen=True)
class KeywordPair:
    """Two words that work like brackets, such as `do` and `end`."""

    opener: str  # a pattern
    closer: str  # plain text, in which `{name}` stands for the group of that name in either pattern
    closer_pattern: str = ""  # needed if the closer has other spellings, or is not always a keyword
    ignores: str = ""  # a closing bracket that needs no partner directly inside, such as `)` in a shell's `case`
    not_inside: str = ""  # the closer of a bracket in which these words are no pair, as in Julia's `a[end]`


@dataclass(frozen=True)
class Tags:
    """Marks a language in which `<p>` and `</p>` work like brackets."""

    void: frozenset[str] = frozenset()  # the elements that have no closing tag
    optional: frozenset[str] = frozenset()  # the elements whose closing tag may be left out
    ignores_case: bool = False


@dataclass(frozen=True)
class Embedded:
    """A region that is written in another language, such as a `<script>` element."""

    opener: str  # a pattern
    closer: str  # a pattern
    language: str


@dataclass(frozen=True)
class Offside:
    """The rules of a language whose blocks are made by indentation alone, as Python's are."""

    statement: str  # matches a line that cannot be inside brackets, and so ends any that were left open
    function: str  # matches the header of a function
    clauses: tuple[str, ...]  # the starts of the lines that continue a statement at its own indent, such as `else:`
    unfinished: str  # matches a text in which a statement still lacks a clause that it must have
    placeholders: tuple[str, ...]  # one of these lines is valid wherever a statement is


class Respelling(NamedTuple):
    """Turns syntax that is too new for a parser into older syntax, so that the code around it is still checked."""

    pattern: str  # Each capture of its one group is replaced. `^` matches at the start of any line.
    older: str = ""  # It is padded with spaces to the length of what it replaces, so that offsets hold.


@dataclass(frozen=True)
class Grammar:
    """A tree-sitter grammar. Its queries are under `queries/`, in files with the language's name."""

    module: str  # what its wheel installs
    function: str = "language"
    preamble: str = ""  # what an excerpt must begin with to be read as code
    errors: str = ""  # a query that captures what the grammar accepts but the language does not
    inline_braces: tuple[str, ...] = ()  # the node types whose braces hold a part of a line rather than a body
    functions: str = ""  # the node types of a function, for a language whose query for scopes does not mark them
    macro: str = ""  # matches text that the grammar misreads, such as a macro; errors near it are ignored
    macro_header: str = ""  # matches a header that misleads the parser about its whole body
    is_partial: bool = False  # It rejects much valid code, so its errors only help to choose where to cut.
    is_lenient: bool = False  # It skips some stray brackets, so they must be counted too.
    newer: tuple[Respelling, ...] = ()  # valid syntax that it or `own_parser` rejects
    own_parser: ErrorFinder | None = None  # the language's own parser, which stops at the first error


@dataclass(frozen=True)
class Language:
    """Lists of names are written as one string, with spaces between the names."""

    name: str
    ids: str = ""  # what editors call it, besides `name`
    extensions: str = ""
    file_names: str = ""  # glob patterns, in lower case; they win over extensions
    signature: str = ""  # matches code that can only be in this language, for a file with no telling name
    kind: Literal["code", "data", "prose"] = "code"
    dialect_of: str = ""  # an editor may use that language's id for this one's files
    family: str = ""  # Files of one family serve as context for each other. The default is `name`.
    holds_secrets: bool = False
    is_commit_message: bool = False  # Its context is the staged diff.

    # These drive the lexer.
    line_comment: str = ""
    comment_pattern: str = ""  # needed if `line_comment` is not always a comment, or is not the only one
    literals: tuple[LiteralKind, ...] = ()  # At one column, the first that matches wins.
    atoms: str = ""  # matches a token whose brackets and quotes do not count, such as `'('`
    keyword_pairs: tuple[KeywordPair, ...] = ()
    tags: Tags | None = None
    embedded: tuple[Embedded, ...] = ()
    is_balanced: bool = True  # Outside literals and atoms, every bracket and quote has a partner.
    has_docstrings: bool = False  # Long strings in triple quotes are common, so a client's cut may fall inside one.
    has_fences: bool = False  # A Markdown fence may be the file's own text.
    has_markup_text: bool = False  # A lone quote may be text, as in JSX's `<p>"Hi</p>`.

    # These describe lines and their indentation.
    header: str = r"[:{]$"  # matches a line whose body is indented, besides one that opens a keyword pair or a tag
    continuation: str = r"\\$"  # matches the last characters of a line that the next line is joined to
    annotation: str = "@"  # matches the start of a line that needs a definition after it
    needs_semicolons: bool = False  # A line break does not end a statement.
    terminator: str = ""  # ends a statement that has many lines and no brackets around them, as SQL's `;` does
    has_trailing_closers: bool = False  # A block's closer ends its last line, rather than having a line of its own.
    keeps_alignment: bool = False  # An indent lines up with the text above, and is no multiple of a step.
    list_marker: str = ""  # matches a marker after the indent that counts as part of it, such as YAML's `- `
    tab_header: str = ""  # matches a line whose body must be indented with a tab
    key: str = ""  # matches a line up to the end of its key, which no sibling may have too
    section: str = ""  # matches a line that begins a new set of keys; if it has a group, that must be unique
    text_header: str = ""  # matches a line whose body is text, such as YAML's `run: |`
    clause: str = _CLAUSE  # matches a line that belongs to the statement above, although it is indented no deeper
    block_end: str = _BLOCK_END  # matches the last line of a block that no keyword pair describes
    offside: Offside | None = None
    bodies: tuple[str, ...] = ()  # minimal bodies that complete a header; `{indent}` stands for the header's indent
    block_tails: tuple[str, ...] = ()  # what may have to follow a block's closer, such as `;`

    grammar: Grammar | None = None
    modules: ModuleSystem | None = None
    constructor: str = ""  # the method that takes a class's arguments, if it does not have the class's name
    builtins: str = ""  # the common names that need no definition or import
    soft_keywords: str = ""  # the grammar's keywords that are also valid as names
    has_explicit_names: bool = False  # A bare name is never an inherited member, or another file's with no import.
    package_clause: str = ""  # Files of one folder in which this matches the same text see each other's names.
    private_name: str = ""  # matches a name that no file outside its package can use
    private_member: str = ""  # does the same for members only
    has_implicit_interfaces: bool = False  # A type implements an interface without naming it, as in Go.
    has_keyword_arguments: bool = False
    absent_argument: str = ""  # Passing this leaves a parameter at its default.
    assignment_declares: bool = False  # Assigning to a name makes it a variable of the function, as in Python.

    @property
    def family_name(self) -> str:
        return self.family or self.name
