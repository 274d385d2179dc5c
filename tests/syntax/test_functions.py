"""The function around a cursor. `§` marks the cursor's row, and `«` and `»` the rows that are expected."""

import pytest

from foretype.languages.registry import language_of
from foretype.syntax.functions import enclosing_function
from foretype.syntax.snapshot import Snapshot

CASES = [
    ("py", "class A:\n«    def f(self):\n        a = 1\n§\n        return a»\n\n    x = 1\n"),
    ("py", "x = 1  # one\n«@route(\n    '/é',§\n)\n@cache\ndef f():\n    pass»\n"),
    ("py", "«def f(a):\n    key = lambda b: b§\n    return key»\n"),
    ("py", "def f():\n«    def g():\n        return 1§»\n    return g\n"),
    ("py", "«def f():\n    a = 1\n    # why§\n    return a»\n"),
    ("py", "«def f():§\n    return (1 +\n        2)»"),
    ("py", "def f():\n    pass\n\nx = 1§\n"),
    ("py", "class A:§\n    def f(self):\n        pass\n"),
    ("py", "class A:\n«    def f(self):\n        a = 1»\n\n        §\n\n    def g(self): pass\n"),
    ("py", "class A:\n    def f(self):\n        a = 1\n    §\n"),
    ("py", "§"),
    ("js", "// file\n\n«/**\n * Adds.§\n */\nexport function add(a) {\n  return a;\n}»\n"),
    ("js", "«export const f = () => {§\n  items.map((x) => {\n    go(x);\n  });\n};»\n"),
    ("js", "«const f = () => {\n  items.map((x) => {\n    go(x);§\n  });\n};»\n"),
    ("js", "describe('a', () => {\n«  it('b', () => {\n    go((x) => x);§\n  });»\n});\n"),
    ("js", "«const twice = (a) => 2 * a;§»\n"),
    ("ts", "class A {\n  x = 1;\n«  @log()\n  f(): void {\n  }§»\n}\n"),
    ("tsx", "«function A() {\n  return <p onClick={() => go()} />;§\n}»\n"),
    ("go", "package a\n\n«// F runs.\nfunc (a *A) F() {\n\tdefer func() {\n\t\tgo1()§\n\t}()\n}»\n"),
    ("rs", "#![no_std]\n«/// Runs.\n#[test]\nfn f() {\n    g();§\n}»\n"),
    ("java", "class A {\n  @Id int x;\n«  /** Runs. */\n  @Override\n  void f() {\n    g();§\n  }»\n}\n"),
    ("cs", "class A {\n«  /// <summary/>\n  public A() {\n    G();§\n  }»\n}\n"),
    ("c", "int x;\n«static int\nf(void)\n{\n  return 1;§\n}»\n"),
    ("cpp", "«template <class T>\nT f(T a) {\n  return a;§\n}»\n"),
    ("kt", "«fun f() {\n    items.forEach {\n        go(it)§\n    }\n}»\n"),
    ("rb", "class A\n«  # Runs.\n  def f\n    go§\n  end»\n\n  def g; end\nend\n"),
    ("php", "<?php\n«function f() {\n    return 1;§\n}»\n"),
    ("lua", "local a = 1\n«-- Runs.\nlocal function f()\n  on(function()\n    go()§\n  end)\nend»\n"),
    ("lua", "«M.f = function()\n  go()§\nend»\nreturn M\n"),
    ("sh", "set -e\n«f() {\n  go§\n}»\nf\n"),
    ("swift", "class A {\n«  /// Makes one.\n  init() {\n    go()§\n  }»\n  func f() {}\n}\n"),
    ("scala", "object A {\n«  @tailrec\n  def f(a: Int): Int = {\n    f(a)§\n  }»\n}\n"),
    ("zig", "const a = 1;\n«pub fn f() void {\n    go();§\n}»\n"),
    ("txt", "f() {§\n}\n"),
    ("md", "# Title§\n"),
]


@pytest.mark.parametrize(("extension", "marked"), CASES)
def test_the_function_is_found_with_what_leads_up_to_it(extension, marked):
    def row_of(mark):
        return marked.partition(mark)[0].count("\n")

    lines = marked.translate(dict.fromkeys(map(ord, "§«»"))).split("\n")
    expected = range(row_of("«"), row_of("»") + 1) if "«" in marked else None
    assert enclosing_function(Snapshot(language_of("", f"a.{extension}"), lines), row_of("§")) == expected
