import ast
import random
import sysconfig
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from foretype.languages.records import LANGUAGES
from foretype.suggest.cleanup.line_suffix import Ending
from foretype.suggest.cursor.cursor import Cursor
from foretype.suggest.cursor.scope import scope_at

from support import ROOT
from support.cleanup import TRIM_CASES, TRIM_CASES_2, accepted, cleaned, cleaner_at, document_after
from support.tiny_models import stdlib


@pytest.mark.parametrize("case", TRIM_CASES, ids=lambda case: case["id"])
def test_a_trim_case_holds_however_the_output_arrives(case):
    prefix, suffix, output = case["prefix"], case["suffix"], case["model_output"]
    for pieces in ([output], output, [output + "\n"]):
        cleaner = cleaner_at((prefix, suffix), case["language"])
        for piece in pieces:
            if not cleaner.is_over:
                cleaner.add(piece)
        cleaner.add("", Ending.STOP)
        assert (accepted(prefix, cleaner.text, suffix) if cleaner.text else None) == case["expected_document"]


@pytest.mark.parametrize("case", TRIM_CASES + TRIM_CASES_2, ids=lambda case: case["id"])
def test_a_trim_case_holds_in_an_editor_that_can_replace(case):
    output = case["model_output"]
    for pieces in ([output], output, [output + "\n"]):
        assert document_after((case["prefix"], case["suffix"]), pieces, case["language"]) == case["expected_document"]


@pytest.mark.parametrize(
    ("language", "text", "kind"),
    [
        ("python", "def f():\n    §\n\nx = 1\n", "block"),
        ("python", "def f(a,\n      b):  # note\n§", "block"),
        ("python", 'def f():\n    """Doc."""\n    §', "block"),
        ("python", "def f():\n    if a:§\n    return 1\n", "block"),
        ("python", "def f():\n    §\n    return 1\n", "line"),
        ("python", "def f():\n    a = 1\n    §", "line"),
        ("python", "f = lambda:§ 1", "line"),
        ("python", "x = {1:§}", "line"),
        ("python", "# as follows:§", "line"),
        ("python", "x = 1\n\n§", "statement"),
        ("python", "class A:\n    def f(self):\n        pass\n\n    §", "statement"),
        ("javascript", "function f() {§}", "block"),
        ("javascript", "import {§} from 'a'", "line"),
        ("javascript", "const s = '{§}'", "line"),
        ("typescript", "interface A {\n  §\n}", "block"),
        ("tsx", "const a = <p>{§}</p>;", "line"),
        ("go", "func f() {\n\t// to do\n\t§\n}", "block"),
        ("go", "func f() {\n\t§\n\treturn\n}", "line"),
        ("rust", "use a::{§};", "line"),
        ("rust", "impl<'a> A<'a> {\n    §\n}", "block"),
        ("java", "class A {\n    void f() {\n        §\n    }\n}", "block"),
        ("c", "int f(void)\n{\n    §", "block"),
        ("cpp", "int f() {\n    char c = '{';\n    §\n}", "line"),
        ("kotlin", "fun f() {\n    §\n}", "block"),
        ("ruby", "def f\n  §\nend", "block"),
        ("ruby", "def f\n  a\n  §\nend", "line"),
    ],
)
def test_an_empty_body_gets_a_block(language, text, kind):
    assert scope_at(Cursor(*text.split("§"), language)).kind == kind


# Language, file, output, suggestion.
KINDS = {
    "closers": [
        ("python", "if check(§)", "x):\n", "x"),
        ("python", "f(g(§))", "a), b)\n", "a"),
        ("python", "f(g(§)", "a)", "a)"),
        ("python", "f(§", "a)\n", "a)"),
        ("python", "f(§, b)  # why", "a, b)\n", "a"),
        ("python", "f(§)", "a)  # why\n", "a"),
        ("python", "f(§)", "a)  # why", "a"),
        ("python", "f(\n    a, §\n)", "b)\n", "b"),
        ("python", 'print("§")', 'a)", end="")\n', 'a)", end="'),
        ("python", 'print("§")', 'hi", x)\n', "hi"),
        ("python", 'print(f"{§}")', 'name} is here")\n', "name"),
        ("python", 'def f():\n    """§"""\n', 'Adds."""\n    return 1', "Adds."),
        ("python", "x = §", "f(a))\n", "f(a)"),
        ("python", "broken(\ndef f():\n    return len(§)", "a)", "a"),
        ("javascript", "// (\nconst s = ')'; f(§);", "/[)]/);\n", "/[)]/"),
        ("javascript", "/* §*/ f();", "note */\n", "note "),
        ("typescript", "const a = `${§}`;", "b}`;\n", "b"),
        ("c", "char c = '§';", "x';\n", "x"),
        ("cpp", 'f(R"(a§)");', 'b)");\n', "b"),
        ("rust", "fn f<'a>(x: &'a str) { g(§); }", "x);\n", "x"),
        ("go", "func f() {\n\tif a {\n\t\tb()\n\t§\n}\n", "}\n", "}"),
        ("lua", "print(§)", "a)\n", "a"),
        ("lua", "print(§)", "f(a)\n", "f(a)"),
        ("ruby", 'puts "§"', 'hi"\n', "hi"),
        ("shell", "case $x in\n  a) b ;;\n  §\nesac", "c) d ;;\n", "c) d ;;"),
        ("markdown", "It's (§)", "fine) 1) and so on\n", "fine"),
    ],
    "the rest of the line, ended differently": [
        ("python", "x = get§(a, b)\n", "_value(a)\n", "_value"),
        ("python", "x = g(§)\n", "a).h(\n    1)\n", "a"),
        ("python", 'def f():\n    """Do §\n\n    More.\n    """\n', 'it."""\n', "it."),
        ("rust", "fn f() {\n    a.push(§)\n    b();\n}\n", "item);\n", "item"),
        ("rust", "fn f() {\n    a.§\n    b();\n}\n", "push(item)", "push(item)"),
        ("sql", "SELECT § FROM users;\n", "id FROM people WHERE a = 1;\n", "id"),
        ("go", "func f() {\n\tif § {\n\t}\n}\n", "a > 0 {\n\t\tb()\n", "a > 0"),
        ("swift", "if § {\n}\n", "a > 0 {\n  b()\n", "a > 0"),
        ("typescript", "function f(): Promise<§> {\n}\n", "Array<string>> {\n  a", "Array<string>"),
        ("javascript", "on(§)\n", "(a) => {\n  b(a);\n});\n", "(a) => {\n  b(a);\n}"),
        ("python", 'def f():\n    """§"""\n', 'Do it.\n\n    More.\n    """\n', "Do it."),
        ("python", "def §():\n    pass\n", "add(a, b):\n", "add"),
        ("python", "class §(Base):\n    pass\n", "Foo(object):\n", "Foo"),
        ("python", "for § in items:\n    pass\n", "item in things:\n", "item"),
        ("python", "from § import path\n", "os import getcwd\n", "os"),
        ("python", "if §:\n    pass\n", "x: return\n", "x"),
        ("python", "if §:\n    pass\n", "x >", "x >"),
        ("python", "f(§, timeout=3)\n", "url, timeout=5)\n", "url"),
        ("python", "f(u§, 1 2)\n", "rl", "rl"),
        ("python", "x = §  # the count\n", "len(a)  # number\n", "len(a)"),
        ("javascript", 'import § from "react";\n', "React from 'react';\n", "React"),
        ("javascript", 'const § = require("fs");\n', 'path = require("path");\n', "path"),
        ("javascript", 's.replace(/§/g, "");\n', "[()]/g, '');\n", "[()]"),
        ("javascript", "p\n  .§\n  .catch(e);\n", "then(r);\n", "then(r)"),
        ("javascript", "const t = [\n  1,\n  §\n" + "  3, 4,\n" * 2000 + "];\n", "5, 6];\n", ""),
        ("typescript", "let a: Array<§>;\n", "string> = [];\n", "string"),
        ("tsx", "const a = <div §></div>;\n", 'className="a">\n', 'className="a"'),
        ("rust", "fn f() { b.parse::<§>(); }\n", "u8>().unwrap();\n", "u8"),
        ("go", "func f() {\n\t§ := g(a)\n}\n", "x := h(b)\n", "x"),
        ("cpp", "std::vector<§> v;\n", "int> values;\n", "int"),
        ("java", "/**\n * §\n */\nclass A {}\n", "Does it. */\n", "Does it."),
        ("csharp", "var a = new List<§>();\n", "int> { 1 };\n", "int"),
        ("csharp", "var a = new List<§>();\n", "List<int>", "List<int>"),
        ("html", "<div §></div>\n", 'class="a">\n', 'class="a"'),
        ("css", "a { color: §; }\n", "red;\n", "red"),
    ],
    "extent": [
        (
            "javascript",
            "xs.map((x) => {\n  §\n});",
            "if (x) {\n    c();\n  }\n  d();\n});",
            "if (x) {\n    c();\n  }\n  d();",
        ),
        ("javascript", "xs.map((x) => {\n  §\n});", "if (x) {", "if (x) {"),
        ("python", "f(\n    a,\n    b=§\n)", "[\n        1,\n    ],\n)", "[\n        1,\n    ],"),
        ("python", "t = [\n    §\n]", "{\n        1: 2,\n    },\n]", "{\n        1: 2,\n    },"),
        ("python", "x = f(§)\n", "\n    a,\n    b,\n)\ny", "\n    a,\n    b,\n"),
        ("python", "x = f(§\n", "\n    a,\n    b,\n)\ny", "\n    a,\n    b,\n)"),
        ("python", "def f():\n    §\n", "# why\n    return 1\n", "# why\n    return 1"),
        ("python", 'def f():\n    """§\n', 'Do it.\n\n    Now.\n    """\n    a\n', 'Do it.\n\n    Now.\n    """'),
        ("python", 'def f():\n    """§"""\n', '\n    Do it.\n    """\n    a\n', "\n    Do it.\n    "),
        (
            "tsx",
            "f(\n  <p>\n    §\n  </p>\n);\n",
            "<ul>\n      <li />\n    </ul>\n    <b />",
            "<ul>\n      <li />\n    </ul>",
        ),
        ("python", "def f():\n    a = §\n    return a", "1\n    b = 2\n", "1"),
        ("python", "def f():\n    a = §\n    return a", "g(\n        1,\n    )\n    b = 2\n", "g(\n        1,\n    )"),
        ("python", "x = 1\n\n§", "@cache\ndef f():\n    a\n\n    b\n\ndef g():", "@cache\ndef f():\n    a\n\n    b"),
        ("python", "x = 1\n§", "try:\n    a\nexcept E:\n    b\nc\n", "try:\n    a\nexcept E:\n    b"),
        ("python", "def f():\n    §", 's = """\nflush left\n"""\n    b\nc', 's = """\nflush left\n"""\n    b'),
        ("python", "def f():\n    §", "\n    return 1\n", "return 1"),
        ("python", "def f():\n    a = 1§\n", "\n    b = 2\n    c = 3\n", "\n    b = 2"),
        ("python", "def f():\n    a = 1§\n", "\n\n\ndef g():\n", ""),
        ("python", "def f():\n    a = 1§\n    return a", "\n    return a\n", ""),
        ("python", "def f():\n    §\n    a = 1", '"""One.\n\n    Two.\n    """\n    b', '"""One.\n\n    Two.\n    """'),
        ("javascript", "  function f() {§}", "\n    a();\n    b();\n  }\n  c();", "\n    a();\n    b();\n  "),
        ("javascript", "function f() {\n  §", "a();\n}\n\nb();\n", "a();\n}"),
        ("javascript", "if (a) {\n  §\n}", "b();\n} else {\n  c();\n}", "b();"),
        ("javascript", "on(§);", "() => {\n  a();\n});\nb();", "() => {\n  a();\n}"),
        ("javascript", "a();\nif (§\n  b();\n}", "c) {\n  d();\n}", "c) {"),
        ("java", "class A {\n  class B {\n    void f() {\n      §\n    }", "a();\n    }\n", "a();"),
        ("ruby", "def f\n  §\nend", "if a\n    b\n  end\nend\n", "if a\n    b\n  end"),
        ("ruby", "def f\n  §", "a\nend\n\ndef g\n", "a\nend"),
        ("yaml", "a:\n  §\nd: 3", "b: 1\n  c: 2\ne: 4", "b: 1\n  c: 2"),
    ],
    "syntax": [
        ("python", "x = §\n", "foo bar\n", ""),
        ("python", "x = §\n", "f(a=1, b)\n", ""),
        ("python", "x = §\n", "'unended\n", ""),
        ("python", "x = §\ny = 1\n", '"""unended', ""),
        ("python", "x = §\ny = 1\n", "a +", "a +"),
        ("python", "a = 1\n§\ny = 1\n", "if a:", "if a:"),
        ("python", "a = 1\nfor §\ny = 1\n", "b in", "b in"),
        ("python", "print(§)\n", "a b)\n", ""),
        ("python", "def f():\n    §\n", "a = 1\n    b = = 2\n    c = 3\n", "a = 1"),
        ("python", "def f():\n    §\n", "a = 1\n      b = 2\n", "a = 1"),
        ("python", "def f():\n    §\n", "a = 1\n    try:\n        b = 2\n", "a = 1\n    try:"),
        ("python", "def f():\n§\n", "return 1\n", ""),
        ("python", "def f():\n    a = 1\n§\n    b = 2\n", "c = 3\n", ""),
        ("python", "if a:\n    b\n§\nelse:\n    c\n", "d = 1\n", ""),
        ("python", "def g(:\n    pass\n\n\ndef f():\n    return §\n", "a + 1\n", "a + 1"),
        ("python", "def g(:\n    pass\n\n\ndef f():\n    return §\n", "a 1\n", ""),
        ("python", "x = §\n\n\ndef g(:\n", "a + 1\n", "a + 1"),
        ("python", "x = §\n\n\ndef g(:\n", "a 1\n", ""),
        ("python", "# §\n", "isn't ((code\n", "isn't ((code"),
        ("python", "x = '§'\n", "\ufffd'\n", ""),
        ("javascript", "function f() {\n  §\n}\n", "if (a) {\n    b();\n", "if (a) {"),
        ("javascript", "f();\n§\ng();\n/* b */\n", "/* unended", ""),
        ("tsx", "const a = (\n  <p>\n    §\n  </p>\n);\n", "Don't say 'no\n", "Don't say 'no"),
        ("typescript", "let a: §\n", "number = = 1;\n", ""),
        ("go", "package a\n\nfunc f() {\n\t§\n}\n", "a := 1\n\tb := := 2\n", "a := 1"),
        ("rust", "fn f() {\n    §\n}\n", "let a = 1;\n    let = = ;\n", "let a = 1;"),
        ("java", "class A {\n  int f() {\n    §\n  }\n}\n", "int a = 1\n    return a;\n", "int a = 1"),
        ("c", "int f() {\n  §\n}\n", "int a = 1;\n  a = = 2;\n", "int a = 1;"),
        ("c", "§\n", "API int CALL f(int a) NONNULL(1);\n", "API int CALL f(int a) NONNULL(1);"),
        (
            "cpp",
            "class API A {\n  int a;\n\n\n\n  §\n};\n",
            "A& operator=(A&) = delete;\n",
            "A& operator=(A&) = delete;",
        ),
        ("cpp", "int f() {\n  return §\n}\n", "a b c;\n", ""),
    ],
    "white space": [
        ("python", "def a():\n  b\n\ndef f():\n§", "    if c:\n        d\n    e\n", "  if c:\n    d\n  e"),
        ("python", "def a():\n    b\n\ndef f():\n    §", "if c:\n\t\td\n\te\n", "if c:\n        d\n    e"),
        ("python", "def f():\n    §", "    a\n    b\n", "a\n    b"),
        ("python", "def f():\n    §", "    a\n        b\n", "a\n    b"),
        ("python", "def f():\n    if a:\n    §", "    b\n", "    b"),
        ("python", "def f():\n\t§", 's = """\n    kept\n"""\n', 's = """\n    kept\n"""'),
        ("python", "x = 1 §", " # two spaces\n", " # two spaces"),
        ("python", "x = 'a §'", " b'\n", " b"),
        ("python", "abc  = 1\nab §", " = 2\n", " = 2"),
        ("go", "func f() {\n\t§\n}", "if a {\n    b()\n  }\n", "if a {\n\t\tb()\n\t}"),
        ("javascript", "function f() {\n  a();\n  §\n}", "  b();\n", "b();"),
        ("javascript", "function f() {\n  a\n  §\n}", "  .b();\n", "  .b();"),
    ],
    "loops and markers": [
        ("python", "def f():\n    §", "a = 1\n    " + "b()\n    " * 9, "a = 1"),
        ("python", "def f():\n    §", "a()\n    b()\n    " * 9, "a()\n    b()"),
        ("python", "def f():\n    §", "a()\n    a()\n    b()\n", "a()\n    a()\n    b()"),
        ("python", "x = 0x§", "f" * 64, "f" * 64),
        ("python", "x = [\n    §\n]", "[0, 0],\n    " * 5 + "[0, 0],\n]", "[0, 0],\n    " * 5 + "[0, 0],"),
        ("python", "# §", "-" * 100 + "\n", "-" * 100),
        ("python", "x = [§]", "0, " * 16 + "0]\n", "0, " * 16 + "0"),
        ("python", "A = '<eom>'\nB = §", "'<eom>'\n", "'<eom>'"),
        ("python", "def f():\n    §", "return 1\n```\nThis returns one.", "return 1"),
    ],
}


@pytest.mark.parametrize(
    ("language", "text", "output", "suggestion"),
    [pytest.param(*case, id=f"{kind} {at}") for kind, cases in KINDS.items() for at, case in enumerate(cases)],
)
def test_output_is_fitted_to_the_file(language, text, output, suggestion):
    assert cleaned(text, output, language) == suggestion


@pytest.mark.parametrize(
    ("text", "output", "suggestion"),
    [
        ("def f():\n    §", '"""Adds.\n\n    Args:\n        a: th', '"""Adds."""'),
        ("def f():\n    §", '"""\n    Adds', ""),
        ("x = §", "a if b el", "a if b el"),
        ("x = §", "f('unend", "f('unend"),
        ("x = §", "abc_" * 7 + "a", ""),
        ("def f():\n    §", "a = 1\n    b = 2", "a = 1"),
        ("def f():\n    §", "a = 1\n    if b:\n        c =", "a = 1"),
    ],
)
def test_the_token_limit_leaves_whole_lines_or_else_the_start_of_one(text, output, suggestion):
    assert cleaned(text, output, ending=Ending.CUT) == suggestion


@pytest.mark.parametrize(
    ("language", "text", "needed", "more"),
    [
        ("python", "def f():\n    §", "return 1\n\nd", "ef g():"),
        ("python", "x = §", "1\n", "y = 2"),
        ("python", "x = §", "1<|endoftext|>", "y"),
        ("rust", "fn f() {\n    §\n}", "1\n}", "\n"),
    ],
)
def test_it_is_over_at_the_first_character_that_shows_so(language, text, needed, more):
    cleaner = cleaner_at(text, language)
    cleaner.add(needed[:-1])
    assert not cleaner.is_over
    cleaner.add(needed[-1])
    assert cleaner.is_over
    assert cleaner.text == cleaned(text, needed + more, language) != ""


@pytest.mark.parametrize(
    ("output", "reason"),
    [("  \n", "blank"), ("return a\n", "echo"), ("= = 1\n", "syntax"), ("ab" * 60, "repetition"), ("b = ", "deadline")],
)
def test_an_empty_answer_has_its_reason(output, reason):
    cleaner = cleaner_at("def f(a):\n    §\n    return a\n")
    cleaner.add(output + "\n" * (reason == "blank"))
    cleaner.expire()
    assert (cleaner.text, cleaner.reason) == ("", reason)


def test_a_cursor_far_down_a_file_is_still_known_to_be_in_code():
    text = stdlib("argparse.py")
    for padding in range(0, 4000, 97):  # so that the part we look at begins inside docstrings too
        assert cleaned(f"{text}{'#' * padding}\nprint(len(§))\n", "a)) + 1\n") == "a"


FRAGMENTS = st.sampled_from(
    [*"(){}[]'\"`\\#:;,= \t\r", "\n", "\n    ", "a", "if a", "f(x)", '"""', "/*", "*/", "//", "😀"]
)
JUNK = st.lists(FRAGMENTS, max_size=14).map("".join)
STARTS = st.sampled_from(["", "def f():\n    ", "function f() {\n  ", "x = f("])


@pytest.mark.slow
@settings(max_examples=800)
@given(
    st.sampled_from([language.name for language in LANGUAGES]),
    STARTS,
    JUNK,
    JUNK,
    st.lists(JUNK, max_size=5),
    st.booleans(),
)
def test_a_stream_never_takes_back_and_ends_as_the_whole_would(language, start, prefix, suffix, pieces, is_cut):
    ending, text = Ending.CUT if is_cut else Ending.STOP, (start + prefix, suffix)
    cleaner, sent = cleaner_at(text, language), ""
    for piece, end in [*((piece, None) for piece in pieces), ("", ending)]:
        if not cleaner.is_over:
            cleaner.add(piece, end)
        assert cleaner.text.startswith(sent)
        sent = cleaner.text
    assert sent == cleaned(text, "".join(pieces), language, ending)
    assert "\r" not in sent
    assert sent.strip() or not sent


def real_files(language):
    folder, pattern = {
        "python": (sysconfig.get_path("stdlib"), "*.py"),
        "c": (sysconfig.get_path("include"), "**/*.h"),
        "cpp": (Path(torch.__file__).parent / "include/c10/core", "*.h"),
        "typescript": (ROOT / "vscode-config/src", "**/*.ts"),
    }[language]
    texts = [path.read_text(encoding="utf-8") for path in sorted(Path(folder).glob(pattern))]
    return [text for text in texts if 500 < len(text) < 40_000]


def holes(texts, count):
    """Each is the rest of a line, or a part from its middle."""
    rng = random.Random(4)
    while count:
        text = rng.choice(texts)
        start = rng.randrange(len(text))
        end = text.find("\n", start)
        end = rng.choice([end, rng.randint(start, max(start, end))])
        if end > start and text[start:end].strip():
            count -= 1
            yield text[:start], text[start:end], text[end:]


@pytest.mark.slow
@pytest.mark.parametrize(("language", "count"), [("python", 2000), ("c", 400), ("cpp", 400), ("typescript", 400)])
def test_exactly_the_missing_part_of_a_line_restores_the_file_or_is_not_offered(language, count):
    results = [
        (hole, cleaned((before, after), hole, language)) for before, hole, after in holes(real_files(language), count)
    ]
    misses = [(hole, text) for hole, text in results if text != hole]
    print(f"{language}: {count - len(misses)} of {count} restored")
    assert [miss for miss in misses if miss[1]] == []
    assert len(misses) <= count // 100


@pytest.mark.parametrize(
    ("text", "written", "language"),
    [
        ('    of a docstring.\n    """\n    total = §\n    a()\n', '1\n\ndef g():\n    """Doc."""\n', "python"),
        ('    """\n    a = 1\n    b = §\n\ndef g():\n    """Doc."""\n', '1\n\ndef h():\n    """A."""\n', "python"),
        ('def f():\n    """Adds §\n    up."""\n\ndef g():\n    """Is cut\n', '1\n    a\n    b."""\n', "python"),
        ("/* Adds §\n   up. */\nint f(void);\n/* Is cut\n", "1\n   more. */\n", "c"),
    ],
)
def test_an_excerpt_may_begin_or_end_inside_something(text, written, language):
    assert cleaned(text, written, language) == "1"


@pytest.mark.parametrize("written", ["(1, 2))\n", "(1, 2),)\n", "g(\n        1)\n)\n"])
def test_a_bracket_whose_body_runs_out_of_sight_is_left_open(written):
    rows = "    (0, 0),\n" * 20
    text = cleaned(f"x = (\n    §\n{rows}", written)
    assert text.count("(") == text.count(")")


@pytest.mark.slow
def test_running_on_past_auto_closed_brackets_leaves_a_file_that_parses():
    rng, texts, offered = random.Random(5), real_files("python"), 0
    for _ in range(150):
        text = rng.choice(texts)
        calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call) and node.args]
        lines = text.split("\n")
        if calls := [call for call in calls if call.lineno == call.end_lineno and lines[call.lineno - 1].isascii()]:
            call = rng.choice(calls)
            row = sum(len(line) + 1 for line in lines[: call.lineno - 1])
            start, end = text.index("(", row + call.func.end_col_offset) + 1, row + call.end_col_offset - 1
            suggestion = cleaned((text[:start], text[end:]), text[start : start + 400])  # as CodeGen would write
            assert suggestion in ("", text[start:end]), lines[call.lineno - 1]
            offered += bool(suggestion)
    assert offered > 135
