"""Each kind of reply becomes the right change or a message, through the real language server.

In a file, `«` and `»` mark the selection. A case gives the text that takes its place, or a part of the message.
"""

import re

import pytest

from support.editor import position_after, replaced


class Refused(str):
    __slots__ = ()


ELIDED, NO_CODE, SEVERAL = Refused("leaves code out"), Refused("no code block"), Refused("several code blocks")
AROUND, MISMATCH, BROKEN = Refused("around the selection"), Refused("does not match"), Refused("syntax error")

PY_OLD = "def total(items):\n    result = 0\n    for item in items:\n        result += item.price\n    return result"
PY_NEW = PY_OLD.replace("price", "cost")
PY_DIFF = "     for item in items:\n-        result += item.price\n+        result += item.cost"
PY = "a.py", f"import os\n\n\n«{PY_OLD}»\n"
PY_LINE = (
    "a.py",
    "import os\n\n\n" + PY_OLD.replace("        result += item.price", "«        result += item.price»") + "\n",
)
GO_OLD = (
    "func total(items []Item) int {\n\tsum := 0\n"
    "\tfor _, item := range items {\n\t\tsum += item.Price\n\t}\n\treturn sum\n}"
)
GO_NEW = GO_OLD.replace("Price", "Cost")
GO = "a.go", f"package a\n\n«{GO_OLD}»\n"
GO_LINE = "a.go", "package a\n\n" + GO_OLD.replace("\t\tsum += item.Price", "«\t\tsum += item.Price»") + "\n"
JS = "a.js", "«function f(a) {\n  const b = g(a);\n  log(b);\n  return b;\n}»\n"
RB = "a.rb", "«def f(a)\n  b = g(a)\n  log(b)\n  b\nend»\n"
MD_OLD = "# Use\n\nRun this:\n\n```sh\nmake\n```\n\nThen wait for it."
MD_NEW = MD_OLD.replace("wait", "look")
MD = "a.md", f"«{MD_OLD}»\n"
TWO = "def a(x):\n    return x + 1", "def b(y):\n    return y * 2"


def block(code, tag=""):
    return f"```{tag}\n{code}\n```\n"


def same(file, code, tag=""):
    return file, block(code, tag), code


KINDS = {
    "elision": [
        *(
            (PY, block(f"def total(items):\n    result = 1\n    {note}\n    return result"), ELIDED)
            for note in (
                "# ... existing code ...",
                "# rest of the function unchanged",
                "# (same as before)",
                "...",
                "# …",
                "# 其余代码保持不变",
                "// ...",
                "pass  # loop omitted",
                '"""The rest is the same."""',
                "[... the loop ...]",
            )
        ),
        (PY, block("def total(items: list): ..."), ELIDED),
        (PY, block(f"{PY_NEW}\n# ... rest of the file"), ELIDED),
        (JS, block("function f(a, c) { /* ... */ }"), ELIDED),
        (JS, block("function f(a, c) { ... }"), ELIDED),
        (JS, block("function f(a) {\n  check(a);\n  /*\n   * Previous logic\n   */\n}"), ELIDED),
        (GO, block("func total(items []Item) int {\n\tsum := 1\n\t// Keep the loop\n\treturn sum\n}"), ELIDED),
        (("a.html", "«<ul>\n  <li>A</li>\n  <li>B</li>\n</ul>»\n"), block("<ol>\n  <!-- items -->\n</ol>"), ELIDED),
        (("a.lua", "«function f()\n  a()\n  b()\nend»\n"), block("function g()\n  a()\n  -- etc.\nend"), ELIDED),
        (MD, block("# Usage\n\n(rest of the section unchanged)", "md"), ELIDED),
        same(
            ("a.py", "«def f():\n    # ... and so on\n    return 1»\n"), "def f():\n    # ... and so on\n    return 2"
        ),
        same(("a.py", "«def f(a):\n    ...»\n"), "def f(a: int):\n    ..."),
        same(PY, f"# Adds up the rest of the items, and leaves the original unchanged.\n{PY_NEW}"),
        same(PY, "def total(items: tuple[Item, ...]):\n    return sum(item.price for item in items)"),
        same(JS, "function f(...rest) {\n  return g(...rest, 'Wait...');\n}"),
        same(JS, "function f(a) {\n  // const b = g(a);\n  // log(b);\n  return b;\n}"),
    ],
    "prose": [
        *(
            (file, text, NO_CODE)
            for file in (PY, RB, MD, ("a.sh", "«ls»\n"), ("a.yaml", "«a: 1»\n"))
            for text in (
                "I cannot do that",
                "Done",
                "The code is fine (see f(x) = 1).",
                "代码没有问题",
                "looks good to me",
            )
        ),
        (PY, f"Here is the fix:\n{PY_NEW}", NO_CODE),
        (RB, block("I cannot do that without more context."), NO_CODE),
        (PY, block("pip install prices", "bash"), NO_CODE),
        (PY, PY_NEW, PY_NEW),
        (GO, GO_NEW, GO_NEW),
        (("a.java", "class A {\n«  int a;»\n}\n"), "String name = null;", "  String name = null;"),
        (("a.r", "«a <- 1»\n"), "a <- c(1, 2)", "a <- c(1, 2)"),
    ],
    "diff": [
        (PY, block(PY_DIFF, "diff"), PY_NEW),
        (PY, block(PY_DIFF, "python"), PY_NEW),
        (PY, f"--- a/a.py\n+++ b/a.py\n@@ -3,2 +3,2 @@\n{PY_DIFF}", PY_NEW),
        (PY_LINE, block(PY_DIFF), "        result += item.cost"),
        (GO_LINE, block("- sum += item.Price\n+ sum += item.Cost"), "\t\tsum += item.Cost"),
        (GO, block("-\t\tsum += item.Total\n+\t\tsum += item.Cost"), MISMATCH),
        (GO_LINE, block("-\tsum := 0\n+\tsum := 1", "diff"), AROUND),
        (("a.js", "«f();\nf();»\n"), block("-f();\n+g();", "diff"), MISMATCH),
        same(("a.md", "«one\ntwo»\n"), "- one\n- two", "md"),
    ],
    "several blocks": [
        (PY, block(PY_NEW) + "Example usage:\n" + block("print(total([Item(1), Item(2)]))\n" * 9), PY_NEW),
        (GO, block(GO_NEW, "go") + block("// Usage\nfunc main() {\n" + "\ttotal(nil)\n" * 20 + "}", "go"), GO_NEW),
        (PY, "Before:\n" + block(PY_OLD) + "After:\n" + block(PY_NEW) + block("pytest", "sh"), PY_NEW),
        (GO, "Replace\n" + block("sum += item.Price") + "with\n" + block("sum += item.Cost"), GO_NEW),
        (
            ("a.py", "«{}\n\n\n{}»\n".format(*TWO)),
            block(TWO[0]) + "And:\n" + block(TWO[1] + "0"),
            "{}\n\n\n{}0".format(*TWO),
        ),
        (
            ("a.js", "«let a = 1;\nlet b = f(2);»\n"),
            block("const a = 1;") + block("const b = f(2);"),
            "const a = 1;\nconst b = f(2);",
        ),
        (("a.py", "«{}\nx = 1\n{}»\n".format(*TWO)), block(TWO[0]) + block(TWO[1] + "0"), SEVERAL),
        (PY, block("import math") + block(PY_NEW), SEVERAL),
        (GO, block(GO_NEW) + "Or:\n" + block(GO_NEW.replace("0", "1")), SEVERAL),
        (PY, block(PY_OLD) + "For example:\n" + block("total([])"), Refused("no change")),
    ],
    "fences": [
        same(MD, MD_NEW, "markdown"),
        same(MD, MD_NEW),
        same(MD, MD_NEW.replace("```sh", "```"), "md"),
        (MD, f"Sure:\n````md\n{MD_NEW}\n````\nDone.", MD_NEW),
        (MD, MD_NEW, MD_NEW),
        (MD, "Before:\n" + block(MD_OLD, "md") + "After:\n" + block(MD_NEW, "md"), MD_NEW),
        (
            ("a.md", "«# Use\n\nRun make, and then wait for it to end.»\n"),
            "# Use\n\nRun this, and then wait for it to end.\n\n```\nmake\n```",
            "# Use\n\nRun this, and then wait for it to end.\n\n```\nmake\n```",
        ),
        (("a.md", "```py\n«x = 1»\n```\n"), block("x = 2", "py"), "x = 2"),
        same(("a.py", "«HELP = ''»\n"), 'HELP = """\n```\nmake\n```\n"""', "python"),
        same(("a.sh", "«echo»\n"), "cat <<EOF\n```sh\nmake\n```\nEOF", "bash"),
        (("a.py", "«x = 1»\n"), "Here: ```python\nx = 2```", "x = 2"),
        (("a.py", "«x = 1»\n"), "1. Write:\n   ```python\n   x = '''\n   a'''\n   ```", "x = '''\na'''"),
    ],
    "thinking": [
        (PY, f"A draft:\n{block(PY_OLD + ' + 1')}No.\n</think>\n{block(PY_NEW)}", PY_NEW),
        (GO, f"<think>```\nno no no\n```</think>\n{GO_NEW}", GO_NEW),
        (GO, f"Perhaps\n```go\nx\nThat's it.</think>Here's the fix:\n{block(GO_NEW)}", GO_NEW),
        (GO, f"<think>\n{block(GO_NEW)}", Refused("never finished thinking")),
        (PY, f"{block(PY_NEW)}</think>", NO_CODE),
        same(("a.js", "«const end = 1;»\n"), "const end = '</think>'; // Cut at </think> too."),
    ],
    "surroundings": [
        (("a.js", "{\n  if (a) {\n«    b();\n  }»\n}\n"), block("  c();\n}"), "    c();\n  }"),
        (("a.py", "«a = 1»\nlimit = read(path, 'r')\n"), block("a = 2\nlimit = read(path, 'rb')"), AROUND),
        (PY_LINE, block(PY_NEW), "        result += item.cost"),
        (PY_LINE, block(f"import os\n\n{PY_NEW}"), "        result += item.cost"),
        (GO_LINE, block(f"package a\n\n{GO_NEW}"), "\t\tsum += item.Cost"),
        (GO_LINE, block(GO_NEW.replace("\t", "    ")), "\t\tsum += item.Cost"),
        (GO_LINE, block("if item.Ok {\n\tsum += item.Price\n}"), "\t\tif item.Ok {\n\t\t\tsum += item.Price\n\t\t}"),
        (PY_LINE, block(PY_NEW.replace("= 0", "= 0.0")), AROUND),
        (PY_LINE, block(PY_NEW.replace("return result", "return round(result)")), AROUND),
        (PY_LINE, block(PY_NEW.replace("return result", "yield 1")), AROUND),
        (PY_LINE, block(PY_NEW.replace("result", "value").replace("total", "add")), AROUND),
        (GO_LINE, block(GO_NEW.replace("int {", "int64 {")), AROUND),
        (("a.py", "def f(a):\n«    return a»\n"), block("def f(a, scale=2):\n    return a * scale"), AROUND),
        (("a.py", "def f(a):\n«    return a»\n"), block("def double(number):\n    return number * 2"), AROUND),
        (("a.js", "function f(a) {\n«  return a;»\n}\n"), block("const f = (a) => {\n  return a * 2;\n};"), AROUND),
        (("a.rb", "def f\n«  if a\n    b\n  end»\nend\n"), block("if c\n  b\nend"), "  if c\n    b\n  end"),
        (
            ("a.rb", "def f\n«  if a\n    b\n  end»\nend\n"),
            block("def f\n  if c\n    b\n  end\nend"),
            "  if c\n    b\n  end",
        ),
        (
            (
                "a.go",
                "package a\n\nfunc f() error {\n«\ta()»\n\terr := b()\n\tif err != nil {\n\t\treturn err\n\t}\n}\n",
            ),
            block("e := a()\nif e != nil {\n\treturn e\n}"),
            "\te := a()\n\tif e != nil {\n\t\treturn e\n\t}",
        ),
    ],
    "indentation": [
        (("a.py", "def f():\n    '''A\n\n«    B»\n    '''\n"), block("C\nD"), "    C\n    D"),
        (
            ("a.go", "package a\n\nfunc f() {\n«\tq := `\n    a\n  \n`»\n}\n"),
            block("if b {\n    q := `\n    a\n  \n`\n}"),
            "\tif b {\n\t\tq := `\n    a\n  \n`\n\t}",
        ),
        (
            ("a.py", "def f():\n«    q = '''\n    a\n    '''»\n"),
            block("r = '''\n    a\n    '''"),
            "    r = '''\n    a\n    '''",
        ),
        (("a.js", "if (a) {\n«  q = 1;»\n}\n"), block("q = `\n a ${b}\n`;"), "  q = `\n a ${b}\n`;"),
        (("a.sh", "f() {\n«  ls»\n}\n"), block("cat <<EOF\n a\nEOF"), "  cat <<EOF\n a\nEOF"),
        (("a.py", "q = '''\n«  a b»\n'''\n"), block("  a c\n d"), "  a c\n d"),
        (
            ("a.py", "class A:\n«    def f(): pass»\n"),
            block('def f():\n  """A\n\n  B\n  """'),
            '    def f():\n        """A\n\n        B\n        """',
        ),
        (("a.js", "{\n«\tf()»\n}\n"), block("/**\n * A\n */\nf()"), "\t/**\n\t * A\n\t */\n\tf()"),
        (("a.py", "class A:\n«  def f():\n# a\n    h()»\n"), block("def f():\n# a\n  g()"), "  def f():\n# a\n    g()"),
        (("a.py", "«x»\nif a:\n    b\n"), block("if a:\n  f(b,\n       c)"), "if a:\n    f(b,\n         c)"),
    ],
    "syntax": [
        (PY, block(PY_NEW.replace("items:", "items")), BROKEN),
        (GO, block(GO_NEW[:-2]), BROKEN),
        same(PY, PY_NEW.replace("total", "total[T = int]")),
        same(("a.ts", "«export * from './a';»\n"), "export type * from './a';"),
    ],
}


@pytest.fixture
def model(chat_server):
    return chat_server


@pytest.fixture
def ask(model, tmp_path):
    def send(file, reply, task="rewrite"):
        before, selected, after = re.split("[«»]", file[1])
        model.reply, buffer = reply, model.editor.open(before + selected + after, file[0], "")
        place = {"start": position_after(before), "end": position_after(before + selected)}
        params = {"task": task, "instruction": "Mend it", "textDocument": {"uri": buffer.uri}, "range": place}
        return model.editor.send("foretype/chat", params).result(60)

    with model.editor.workspace(tmp_path):
        yield send


@pytest.mark.parametrize(
    ("file", "reply", "expected"),
    [pytest.param(*case, id=f"{kind}-{at}") for kind, cases in KINDS.items() for at, case in enumerate(cases)],
)
def test_a_reply_becomes_the_right_change_or_a_message(file, reply, expected, ask):
    answer = ask(file, reply)
    if isinstance(expected, Refused):
        assert expected in answer.get("error", {}).get("message", ""), answer
    else:
        assert "error" not in answer, answer
        before, selected, after = re.split("[«»]", file[1])
        change = answer["result"]["change"]
        assert replaced(before + selected + after, change["range"], change["text"]) == before + expected + after
        assert not change["warning"]


def test_the_prompt_keeps_the_inside_of_a_string(ask):
    answer = ask(("a.py", "def f():\n«    q = '''\n    a\n    '''\n    g(q)»\n"), "Fine.", "explain")
    assert "\nq = '''\n    a\n    '''\ng(q)\n" in answer["result"]["question"]


@pytest.mark.parametrize(("file", "comment"), [(PY_LINE, '"""Adds it."""'), (GO_LINE, "// Adds it.")])
def test_a_doc_comment_never_takes_the_place_of_its_code(file, comment, ask):
    assert re.search("only a comment|leaves code out", ask(file, block(comment), "document")["error"]["message"])


@pytest.mark.parametrize(("file", "code"), [(("a.dart", "«f();»\n"), "f(;"), (("a.c", "«int a;»\n"), "API int a b;")])
def test_a_syntax_error_that_is_not_certain_only_warns(file, code, ask):
    assert "may add a syntax error" in ask(file, block(code))["result"]["change"]["warning"]


def test_all_the_blocks_of_a_test_are_kept(ask):
    reply = block("import a", "python") + block("assert a.total([]) == 0") + block("pytest", "sh")
    assert ask(PY, reply, "test")["result"]["text"] == "import a\n\nassert a.total([]) == 0\n"
