"""The records: how a file's language is found, and that each record agrees with itself and with the others."""

import gc
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from foretype.languages.records import LANGUAGES
from foretype.languages.registry import language_in, language_of
from foretype.models.prompts.languages import language_tag
from foretype.models.prompts.prompt import Document
from foretype.syntax.errors import syntax_errors
from foretype.syntax.parsing import parse

from support.tiny_models import stdlib


@pytest.mark.parametrize(
    ("language_id", "path", "name"),
    [
        ("typescriptreact", "", "tsx"),
        ("typescript", "a.tsx", "tsx"),
        ("", "A.PY", "python"),
        ("C++", "a.py", "cpp"),
        ("plaintext", "a.rb", "ruby"),
        ("", "src\\GNUmakefile", "makefile"),
        ("", "Makefile.am", "makefile"),
        ("", "makefile.py", "python"),
        ("", "CMakeLists.txt", "cmake"),
        ("json", "tsconfig.base.json", "jsonc"),
        ("sh", "a.zsh", "zsh"),
        ("yaml.ansible", "", "yaml"),
        ("", "Dockerfile.template", "dockerfile"),
        ("cobol", "", "cobol"),
    ],
)
def test_the_editors_id_wins_unless_the_files_name_says_more(language_id, path, name):
    assert language_of(language_id, path).name == name


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("// language: go\n", "go"),
        ("#!/usr/bin/env bash\n", "shell"),
        ("def f():\n", "python"),
        ("<?php\nf();\n", "php"),
        ("if (a) {\n", "braces"),
        ("Dear all,\n", ""),
    ],
)
def test_code_alone_may_tell_its_language(text, name):
    assert language_in(text).name == name


@pytest.mark.parametrize(
    ("path", "mark"), [("a.cu", "//"), ("a.m", "//"), ("a.f90", "!"), ("a.vb", "'"), ("a.cbl", "")]
)
def test_a_language_has_its_own_comments_or_none(path, mark):
    assert language_of("", path).line_comment == mark


def test_a_header_is_the_same_language_in_the_prompt_and_in_the_clean_up():
    assert language_of("", "a.h").name == "cpp"
    assert language_tag(Document("", None, "a.h")) == "// language: C++"


def test_no_two_languages_claim_one_name():
    names = Counter(name for one in LANGUAGES for name in {one.name, *one.ids.split(), *one.extensions.split()})
    assert [name for name, count in names.items() if count > 1] == []
    assert {one.dialect_of for one in LANGUAGES} - {""} <= {one.name for one in LANGUAGES}


# Each text is valid without the part between the two `§`, and has its first error there with it.
FAULTS = {
    "c": "int f(void) { return 1 §)§; }\n",
    "cpp": "int f() { return a::b §)§; }\n",
    "csharp": "class A { int F() { return 1 §)§; } }\n",
    "css": "a { color: red; }\n§}§\n",
    "elixir": "def f do\n  1\nend\n§end§\n",
    "go": "package a\n\nvar b = 1 §)§\n",
    "html": "<p>a</p>\n§</div>§\n",
    "java": "class A { int f() { return 1 §)§; } }\n",
    "javascript": "const a = 1 §)§;\n",
    "json": '{"a": 1 §]§}\n',
    "kotlin": "fun f() { g(1) §)§ }\n",
    "lua": "if a then b() end\n§end§\n",
    "makefile": "a: b\n\tc\n§endif )§\n",
    "php": "<?php\n$a = 1 §)§;\n",
    "python": "a = 1 §)§\n",
    "ruby": "def f\n  1\nend\n§end§\n",
    "rust": "fn f() { let a = 1 §)§; }\n",
    "scala": "val a = 1 §)§\n",
    "shell": "if a; then b; fi\n§fi§\n",
    "sql": "SELECT a §)§ FROM b;\n",
    "swift": "let a = 1 §)§\n",
    "toml": "a = 1 §]§\n",
    "tsx": "const a = <p>{1 §)§}</p>;\n",
    "typescript": "const a: number = 1 §)§;\n",
    "yaml": "a: [1 §}§]\n",
    "zig": "const a = 1 §)§;\n",
}


@pytest.mark.parametrize("name", sorted({one.name for one in LANGUAGES if one.grammar} - {"markdown"}))
def test_each_grammar_finds_where_a_text_goes_wrong(name):
    before, fault, after = FAULTS[name].split("§")
    assert syntax_errors(language_of(name), (before + after).encode()) == []
    errors = syntax_errors(language_of(name), (before + fault + after).encode())
    assert len(before) <= errors[0] <= len(before + fault)


def test_an_unfinished_text_has_its_error_at_its_end():
    text = b"class A {\n  /// Adds.\n  int F() {\n    // The sum.\n    return a +"
    assert syntax_errors(language_of("csharp"), text) == [len(text)]


def test_a_text_that_would_take_seconds_to_parse_is_given_up():
    assert parse(language_of("python"), b"def f():\n  x\n" + b"  # a\n" * 100_000) is None


def test_no_grammar_is_loaded_before_it_is_needed():
    code = "import sys, foretype.lsp.language_server; print([m for m in sys.modules if m.startswith('tree_sitter_')])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b"[]"


def test_pythons_own_parser_can_be_asked_from_many_threads():
    """With `ast.parse`, Python 3.11 raises SystemError here, since a garbage collection lets another thread in."""
    first_error, source = language_of("python").grammar.own_parser, stdlib("textwrap.py").encode()

    def parsed_at_depth(depth):
        return parsed_at_depth(depth - 1) if depth else first_error(source, True)

    def let_others_run(*_):
        time.sleep(0)

    gc.callbacks.append(let_others_run)
    try:
        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(parsed_at_depth, range(40))) == [[]] * 40
    finally:
        gc.callbacks.remove(let_others_run)
