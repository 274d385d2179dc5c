"""A plan through skips, other edits, pasted copies and second thoughts."""

import pytest

from support.typist import Typist

FUNCTION = "def f(n):\n    a = n + 1\n    b = f'{n}'\n    return g(n, n)\n"
RENAMED = FUNCTION.replace("(n", "(count").replace(" n", " count").replace("{n", "{count")


def renaming(accepted=0, new="count"):
    typist = Typist({"a.py": FUNCTION}).type(f"f(«n→{new}»)")
    for _ in range(accepted):
        typist.accept(typist.offer())
    typist.offer()
    return typist


def test_the_places_are_worked_out_once_and_counted():
    typist = renaming(accepted=1)
    typist.reject(typist.offer())
    typist.accept(typist.offer())
    assert typist.offer().start == (3, 20)
    plan = typist.planner.plan
    assert (plan.accepted, plan.skipped, len(plan.pending)) == (2, 1, 1)
    assert "tree" not in vars(typist.files["a.py"])
    assert typist.accept_all() == RENAMED.replace("{count", "{n")


@pytest.mark.parametrize("accepted", [0, 1, 3])
@pytest.mark.parametrize(
    ("change", "old", "new"),
    [
        ("«→import os\n\n»def", "def", "import os\n\ndef"),
        ("return «→1 + »g", "return ", "return 1 + "),
        ("«→    print(n)\n»    return", "    return", "    print(count)\n    return"),
        ("«→    h = lambda n: n\n»    return", "    return", "    h = lambda n: n\n    return"),
    ],
)
def test_a_rename_goes_on_after_another_edit(accepted, change, old, new):
    assert renaming(accepted).type(change).accept_all() == RENAMED.replace(old, new)


def test_a_finished_plan_that_gets_another_place_counts_from_one():
    typist = renaming(4).type("«→    print(n)\n»    return")
    assert (typist.offer().start, typist.planner.plan.accepted) == ((3, 10), 0)


def test_a_place_that_was_typed_by_hand_or_commented_out_is_left():
    assert renaming(1).type("{«n→count»}").accept_all() == RENAMED
    assert renaming(1).type("«→# »b =").accept_all() == RENAMED.replace("b = f'{count", "# b = f'{n")


def test_a_rename_ends_when_the_user_has_moved_on_or_has_dismissed_it():
    assert renaming(1).type("«1→2»", "«b→c» =", "«g→h»(").offer() is None
    typist = renaming(1)
    typist.planner.dismiss()
    assert typist.offer() is None


@pytest.mark.parametrize("accepted", range(5))
@pytest.mark.parametrize(("last", "result"), [("count", RENAMED), ("n", FUNCTION)])
def test_a_second_thought_reaches_the_places_with_either_name(accepted, last, result):
    typist = renaming(accepted, "cuont")
    assert typist.type(f"f(«cuont→{last}»)").accept_all() == result


def test_typing_the_old_name_back_works_on_one_line_too():
    typist = Typist({"a.js": "const f = (n) => n * n;\n"}).type("(«n→size»)")
    assert typist.accept_all() == "const f = (size) => size * size;\n"
    assert typist.type("(«size→n»)").accept_all() == "const f = (n) => n * n;\n"


@pytest.mark.parametrize("row", [1, 2])
@pytest.mark.parametrize("changed", [1, 2])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "def f(b):\n    wide = b.size()\n    return wide\n"),
        ("a.rs", "fn f(b: B) -> u8 {\n    let wide = b.size();\n    wide\n}\n"),
        ("a.js", "function f(b) {\n  var wide = b.size();\n  return wide;\n}\n"),
        ("a.rb", "def f(b)\n  wide = b.size\n  wide\nend\n"),
    ],
)
def test_changing_either_of_two_equal_lines_is_no_rename(name, text, row, changed):
    typist = Typist({name: text}).paste(row, text.split("\n")[1])
    lines = typist.text.split("\n")
    lines[changed] = lines[changed].replace("wide", "high")
    typist.set("\n".join(lines))
    assert typist.offer() is None


def test_a_function_that_was_copied_from_another_file_of_the_package_is_renamed_alone():
    files = {"a.go": "package p\n\nvar x = area(1)\n", "b.go": "package p\n\nvar y = area(2)\n"}
    typist = Typist(files).paste(2, "func area(n int) int {\n\treturn area(n - 1)\n}\n").type("func «area→side»")
    assert typist.accept_all() == "package p\n\nfunc side(n int) int {\n\treturn side(n - 1)\n}\nvar x = area(1)\n"
    assert typist.texts["b.go"] == files["b.go"]


def test_moved_code_is_no_copy():
    typist = Typist({"a.py": "print(area(1))\n"}).paste(0, "def area(n):\n    return n\n").type("def «area→side»")
    assert typist.accept_all() == "def side(n):\n    return n\nprint(side(1))\n"


def test_a_repeated_change_in_a_copy_stays_in_the_copy():
    block = "plot.x_axis(1)\nplot.x_axis(2)\nplot.x_axis(3)\n"
    typist = Typist({"a.py": f"{block}mark()\n"}).paste(4, block)
    typist.type("mark()\nplot.«x_axis→y_axis»", "y_axis(1)\nplot.«x_axis→y_axis»")
    assert typist.accept_all() == f"{block}mark()\n{block.replace('x_', 'y_')}"


@pytest.mark.parametrize(
    ("home", "other", "before", "after"),
    [
        ("def load(): pass\n", "b.py", "import a\na.load(x.load)\n", "import a\na.read(x.load)\n"),
        ("def load(): pass\n", "b.py", "from . import a as m\nm.load()\n", "from . import a as m\nm.read()\n"),
        ("def load(): pass\n", "b.py", "from a import load as go\ngo(load)\n", "from a import read as go\ngo(load)\n"),
        ("def load(): pass\n", "b.py", "from a import load\nread = load()\n", None),
        ("def load(): pass\n", "b.py", "from c import load\nload()\n", None),
        (
            "export function load() {}\n",
            "b.ts",
            "import { load } from './a';\nf({ load });\n",
            "import { read } from './a';\nf({ load: read });\n",
        ),
        (
            "export function load() {}\n",
            "b.ts",
            "export { load } from './a';\n",
            "export { read } from './a';\n",
        ),
        ("export default function load() {}\n", "b.ts", "import run from './a';\nrun();\n", None),
        ("function load() {}\nexport { load };\n", "b.ts", "import { load } from './a';\n", None),
        (
            "package p\nfunc load() {}\n",
            "b.go",
            "package p\nvar f, g = load, x.load\n",
            "package p\nvar f, g = read, x.load\n",
        ),
        (
            "package p\nfunc (t T) load() {}\n",
            "b.go",
            "package p\nfunc f(t *T, u U) { t.load(); u.load(); load() }\n",
            "package p\nfunc f(t *T, u U) { t.read(); u.load(); load() }\n",
        ),
        ("package p\nfunc load() {}\n", "q/b.go", "package q\nvar f = load\n", None),
    ],
)
def test_another_file_follows_only_where_it_is_certain(home, other, before, after):
    typist = Typist({f"a{other[other.index('.') :]}": home, other: before}).type("«load→read»")
    typist.accept_all()
    assert typist.texts[other] == (after or before)


@pytest.mark.parametrize("accepted", [1, 4])
def test_the_same_rename_in_a_second_function_also_survives_another_edit(accepted):
    typist = Typist({"a.py": FUNCTION + FUNCTION.replace("def f", "def h")}).type("f(«n→count»)")
    for _ in range(accepted):
        typist.accept(typist.offer())
    typist.type("h(«n→count»)").offer()
    assert typist.type("«→x = 1\n»def f").accept_all() == "x = 1\n" + RENAMED + RENAMED.replace("def f", "def h")
