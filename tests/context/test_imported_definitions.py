import subprocess
import sys
import time

import pytest

from foretype.context.exclusions import FileFilter
from foretype.context.imports import Import, imports_of
from foretype.context.project import Project
from foretype.context.snippets import choose_snippets
from foretype.languages.records import LANGUAGES
from foretype.languages.registry import language_of

from support.workspaces import source


@pytest.fixture
def snippets(tmp_path):
    """Writes a project, and gives the snippets for a file in it. The cursor is on the last line, or on `row`."""

    def snippets(name, text, files, row=None):
        for other, content in files.items():
            (tmp_path / other).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / other).write_text(content)
        file_filter = FileFilter()
        file_filter.roots = frozenset([tmp_path])
        own = source(tmp_path / name, f"{text}\n")
        chosen = choose_snippets(Project(own, (len(own.lines) - 1 if row is None else row, 0), [], file_filter))
        return {snippet.path: snippet.text.rstrip() for snippet in chosen}

    return snippets


# Each case is a file's name and text, the project's other files, and the snippet of the first of those.
CASES = [
    (
        "a.py",
        "from geo import area, H",
        {"geo.py": "W, H = 1, 2\nif fast:\n    def area(w):\n        # Square it.\n        return w * w\n"},
        "def area(w): ...\nW, H = 1, 2",
    ),
    (
        "a.js",
        "const geo = require('./geo');",
        {"geo.js": "const fs = require('fs');\nexports.area = function (w) {\n  const inner = 1;\n};\n"},
        "exports.area = function (w) { ... };",
    ),
    (
        "a.ts",
        "import type { Box as B } from './geo';",
        {"geo.tsx": "export const B = () => <p>a</p>;\nexport interface Box {\n  /** In metres. */\n  w: number;\n}\n"},
        "export interface Box {\n  w: number;\n}",
    ),
    (
        "a.tsx",
        "import { cast } from './geo';",
        {"geo.ts": "export const cast = <T>(a: unknown) => {\n  return <T>a;\n};\n"},
        "export const cast = <T>(a: unknown) => { ... };",
    ),
    (
        "main.go",
        'import g "example.com/m/geo"\nvar a = g.Tall',
        {
            "geo/b.go": "package geo\nfunc F() {}\nconst (\n\tWide = 1\n\tTall = 2\n)\n",
            "go.mod": "module example.com/m",
        },
        "const (\n\tWide = 1\n\tTall = 2\n)\nfunc F() { ... }",
    ),
    (
        "src/a.rs",
        "use crate::{geo::{flat::Disc as D}};",
        {
            "src/geo/flat.rs": "impl Disc {\n    /// Doc.\n    fn r() {}\n}\nstruct D;\nmod tests { struct Disc; }\n",
            "src/lib.rs": "fn unrelated() {}\n",
        },
        "impl Disc {\n    fn r() { ... }\n}",
    ),
    (
        "a.c",
        '#include "geo.h"\nint width = handlers;',
        {"geo.h": "#ifndef G\n#define G\nint area(int *width);\nchar *(*handlers[4])(int);\n#endif\n"},
        "char *(*handlers[4])(int);\nint area(int *width);",
    ),
    (
        "a.cpp",
        '#include "geo.h"',
        {"geo.h": "namespace g {\n  class Disc;\n  template <class T>\n  T area(T w) { return w; }\n}\n"},
        "template <class T>\nT area(T w) { ... }",
    ),
    (
        "o/A.java",
        "import static o.g.Geo.Inner.f;",
        {"o/g/Geo.java": "class Geo {\n  /** Doc. */\n  int f() { g(); }\n}\n", "o/g/Other.java": "class Other {}"},
        "class Geo {\n  int f() { ... }\n}",
    ),
    (
        "Shop.Core/A.cs",
        "using Shop.Core.Orders;",
        {"Shop.Core/Orders/Cart.cs": "namespace Shop.Core.Orders;\nclass Cart {\n  int Sum() { return 1; }\n}\n"},
        "class Cart {\n  int Sum() { ... }\n}",
    ),
    (
        "src/o/A.kt",
        "import o.geo.area",
        {"src/o/geo/Shapes.kt": "package o.geo\nclass Box\nfun area(w: Int): Int {\n  val area = w\n  return 1\n}\n"},
        "fun area(w: Int): Int { ... }",
    ),
    (
        "src/o/A.scala",
        "import o.geo.{Box => B}",
        {"src/o/geo/Box.scala": "package o.geo\nclass B\nclass Box {\n  def area(w: Int) = w * w\n}\n"},
        "class Box {\n  def area(w: Int) = { ... }\n}",
    ),
    (
        "Sources/App/main.swift",
        "import Geo",
        {"Sources/Geo/Box.swift": "struct Box {\n  var w: Int { 1 }\n  func area() -> Int { w * w }\n}\n"},
        "struct Box {\n  var w: Int { ... }\n  func area() -> Int { ... }\n}",
    ),
    (
        "test/a.rb",
        'require "geo/box"',
        {"lib/geo/box.rb": "module Geo\n  class Box\n    def area(w)\n      w\n    end\n  end\nend\n"},
        "class Box\n  def area(w) ... end\nend",
    ),
    (
        "public/a.php",
        "<?php\nuse App\\{Geo\\Box as B};",
        {
            "app/Geo/Box.php": "<?php\nnamespace App\\Geo;\nclass Box {\n  function area() { return 1; }\n}\n",
            "composer.json": '{"autoload": {"psr-4": {"App\\\\": "app/"}}}',
        },
        "class Box {\n  function area() { ... }\n}",
    ),
    (
        "a.php",
        "<?php\nrequire __DIR__ . '/geo.php';",
        {"geo.php": "<?php\nfunction area($w) { return 1; }\n", "composer.json": '{"autoload": {"psr-4": ['},
        "function area($w) { ... }",
    ),
    (
        "init.lua",
        'local box = require("geo.box")',
        {"lua/geo/box.lua": "local M = {}\nfunction M.area(w)\n  return w * w\nend\nreturn M\n"},
        "function M.area(w) ... end",
    ),
    (
        "bin/a.sh",
        'source "$ROOT/lib/geo.sh"',
        {"lib/geo.sh": "LIMIT=3\narea() {\n  inner=1\n}\n"},
        "LIMIT=3\narea() { ... }",
    ),
    (
        "lib/shop.ex",
        "alias Shop.{CartItem}",
        {"lib/shop/cart_item.ex": "defmodule Shop.CartItem do\n def sum(a) do\n  a\n end\n defp f, do: 1\nend\n"},
        "def sum(a) do ... end",
    ),
    (
        "src/main.zig",
        'const geo = @import("geo.zig");',
        {"src/geo.zig": 'const std = @import("std");\nfn own() void {}\npub fn area(w: u8) u8 {\n    return w;\n}\n'},
        "pub fn area(w: u8) u8 { ... }",
    ),
    (
        "a.css",
        "@import url(theme.css);",
        {"theme.css": "p { margin: 0 }\n:root { --ink: black }\n.card { padding: 0 }\n"},
        ":root { --ink: black }\n.card { padding: 0 }",
    ),
    (
        "Makefile",
        "include rules.mk",
        {"rules.mk": "CC := cc\nbuild: a.c\n\t$(CC) a.c\n"},
        "CC := cc\nbuild: a.c",
    ),
]


@pytest.mark.parametrize(("name", "text", "files", "expected"), CASES, ids=[case[0] for case in CASES])
def test_an_import_brings_an_outline_of_what_it_names(name, text, files, expected, snippets):
    assert snippets(name, text, files) == {next(iter(files)): expected}


def test_every_language_that_can_follow_imports_has_a_case():
    able = {language.name for language in LANGUAGES if language.grammar and language.modules}
    assert {language_of("", case[0]).name for case in CASES} == able


def test_a_header_is_read_in_the_language_that_includes_it(snippets):
    header = "API(void *)\nresize(void *old, size_t size);"  # The grammar of C++ cannot read this.
    assert snippets("a.c", '#include "a.h"', {"a.h": header + "\n"}) == {"a.h": header}


def test_of_a_large_package_the_files_named_near_the_cursor_are_read(snippets):
    files = {f"Shop/Item{n:02}.cs": f"class Item{n:02} {{}}" for n in range(30)}
    assert next(iter(snippets("A.cs", "using Shop;\nItem29 item;", files))) == "Shop/Item29.cs"


def test_a_half_typed_line_does_not_hide_the_imports_below_it(snippets):
    text = "const note = `\nimport { area } from './geo';\nconst other = `a`;"
    assert list(snippets("a.js", text, {"geo.js": "export const area = 1;"}, row=0)) == ["geo.js"]


def test_an_import_in_a_string_is_not_one():
    assert imports_of(language_of("python"), ['"""', "import example", '"""', "import real"]) == (Import("real"),)


def test_junk_below_the_imports_does_not_stall_the_editor():
    began = time.thread_time()
    assert imports_of(language_of("python"), ["import a", *["(" * 400] * 299]) == (Import("a"),)
    assert time.thread_time() - began < 2  # Searching the whole tree takes over ten seconds.


def test_no_grammar_is_loaded_until_a_file_needs_it():
    script = """
import sys
import foretype.lsp.workspace
from foretype.context.imports import imports_of
from foretype.languages.registry import language_of

for _ in range(2):
    print([name for name in sys.modules if name.startswith("tree_sitter_") and "." not in name])
    imports_of(language_of("lua"), ["require 'a'"])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == ["[]", "['tree_sitter_lua']"]
