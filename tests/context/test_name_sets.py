"""From a project's files to the verdict on a suggestion: which names are invented, and which are never forbidden."""

import asyncio

import pytest

from foretype.context.chooser import ContextChooser, Place
from foretype.context.name_sets import choose_name_sets
from foretype.suggest.cursor.cursor import Cursor
from foretype.suggest.invented_names import first_invented_name

from support.repositories import write
from support.workspaces import project_at

FILES = {
    "p/__init__.py": "from .geo import area as size\nfrom .star import *\n",
    "p/geo.py": "import os\nLIMIT = 3\ndef area(wide, *, high=1): pass\ndef loose(a, **more): pass\n"
    "class Base:\n    def __init__(self, owner):\n        self.owner = owner\n    def draw(self, pen): pass\n",
    "p/star.py": "def shine(): pass\n",
    "p/lazy.py": "def __getattr__(name): pass\n",
    "p/outside.py": "from numpy import *\n",
    "p/broken.py": "def f(:\n",
    "p/cycle.py": "from .cycle import *\nfrom .cycle import x\n",
    "p/wrapped.py": "@click.command\ndef main(a): pass\n",
    "p/child.py": "from a import Parent\nclass Child(Parent):\n    def hook(self): pass\n",
    "geo.ts": "export class Base {\n  constructor(protected owner: string) {}\n}\n"
    "export type Size = 1;\nconst own = 1;\n",
    "index.ts": "export * from './geo';\nexport { Base as Root } from './geo';\n",
    "old.js": "exports.a = 1;\n",
}
IMPORTS = (
    "import p.geo\nfrom p import geo, lazy, size\nfrom p.geo import Base, area, loose\nfrom p.wrapped import main\n"
    "from typing import Generic\n"
)


def method(base="Base", name="A", more=""):
    later = f"    def later(self, a):\n        {more or 'pass'}\n"
    return f"{IMPORTS}class {name}({base}):\n    kind = 1\n    def f(self, n):\n        §\n{later}"


def script(base="extends Base", more=""):
    head = "import { Base } from './geo';\nimport * as all from './index';\n"
    return f"{head}class A {base} {{\n  wide = 1;\n  f() {{\n    §\n  }}\n  later() {{ {more} }}\n}}\n"


def invented(root, text, suggestion):
    name = "a.ts" if "import {" in text else "a.py"
    project = project_at(root, name, text, FILES)
    cursor = Cursor(*text.split("§"), project.language.name)
    return first_invented_name(cursor, suggestion, cursor.rest, choose_name_sets(project))


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        (method(), "return self.owner + self.kind", "return self.owner + self.color"),
        (method(), "self.later(a=1)", "self.later(b=1)"),
        (method(), "self.draw(pen=None)", "self.paint(None)"),
        (method(), "x = geo.LIMIT", "x = geo.MAXIMUM"),
        (method(), "x = p.geo.area(1, high=2)", "x = p.geo.volume(1)"),
        (method(), "area(1,\n  high=2)", "area(1,\n  height=2)"),
        (method(), "size(wide=1)", "size(width=1)"),
        (method(), "Base(owner=1)", "Base(name=1)"),
        (method(), "A(owner=1, kind=2)", "A(later=1)"),
        ("@define\nclass P:\n    _x: int\n    y: int = field(alias='z')\n§\n", "P(x=1, z=2)", "P(w=1)"),
        (method(), "self.new = 1\n        print(self.new)", "self.new += 1"),
        (method("Generic[T]"), "self.__class__.kind", "self.owner.f()"),
        (method("", "Parent"), "self.hook()", "self.nook()"),
        (method().replace("§", "if self.ki§:\n            pass"), "nd", "lled"),
        ("from p.geo import LIMIT, ar§\n", "ea as other", "c"),
        ("from p.geo §\n", "import LIMIT, os", "import LIMIT, sys"),
        ("from p import (\n    size,\n    §\n)\n", "shine, star", "glow"),
        (script(), "return this.owner + this.wide;", "return this.high;"),
        (script(), "f(() => this.later());", "f(...this.items);"),
        (script(), "new all.Root();", "all.own;"),
        (script().replace("§", "if (this.§) {\n    }"), "wide", "high"),
        ("import { type §} from './index';\n", "Size, Base as B", "Shape"),
    ],
)
def test_an_invented_name_is_found_and_a_real_one_is_not(text, right, wrong, tmp_path):
    assert invented(tmp_path, text, right) is None
    assert invented(tmp_path, text, wrong) is not None


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [
        (method(), "self.new: int = 1"),
        (method(), "self.new, self.other = 1, 2"),
        (method(), "with f() as self.new:"),
        (method().replace("§", "self.§ = 1"), "new"),
        (method().replace("§", "self.planned§"), "()"),
        (method(), "print('self.new')  # self.new"),
        (method(), "other.self.new + self.owner.new"),
        (method(), "loose(1, anything=2)"),
        (method(), "main(anything=2)"),
        (method(), "area(dict(anything=2), lambda a, b=1: 0)"),
        (method(), "area(anything == 2)"),
        (method(), "lazy.anything"),
        (method(), "class B:\n            def g(self):\n                return self.new"),
        (method(more="geo = 1"), "geo.real"),
        (method("json.JSONEncoder"), "self.anything()"),
        (method("make_base()"), "self.anything()"),
        (method(name="SizeMixin"), "self.anything()"),
        (method(more="setattr(self, a, 1)"), "self.anything()"),
        (method(more="return self.from_somewhere"), "self.anything()"),
        (method(more="def ("), "self.anything()"),
        *((f"from {module} import §\n", "anything") for module in ("os", "p.lazy", "p.outside", "p.broken", "p.cycle")),
        (method("asyncio.Protocol"), "self.pause_writing()"),
        (method(), "return self.__repr__() + geo.__spec__"),
        (method(), "return self.g()\n\n    def g(self): pass"),
        (method(), 'if hasattr(self, "c"): return self.c'),
        (method(), "if n: self.a, self.b = 1, 2"),
        (method(), "[geo.name for geo in n]"),
        (method(), "match n:\n            case Base(size=1): pass"),
        (method(more="pass\nA.registry = {}"), "self.registry"),
        (method(more="pass\n    __slots__ = ('slot',)"), "self.slot"),
        (method(more="pass\nclass B(A): pass\nclass C(B):\n    deep = 1"), "self.deep"),
        (script(), "if (!this.cache) this.cache = new Map();"),
        (script(), "return { n: 1, get() { return this.n; } };"),
        (script(), "f(all => all.id);"),
        (script("extends Error"), "this.anything;"),
        (script(more="Object.assign(this, a);"), "this.anything;"),
        (script(), "this.cache ??= 1;"),
        (script().replace("§", "g(function () {\n      §\n    });"), "this.anything;"),
        ("import { § } from './old';\n", "anything"),
    ],
)
def test_no_name_is_forbidden_where_it_may_be_defined_or_the_set_may_be_incomplete(text, suggestion, tmp_path):
    assert invented(tmp_path, text, suggestion) is None


def test_the_modules_of_a_package_are_listed_again_when_one_is_added_or_excluded(tmp_path):
    project = project_at(tmp_path, "a.py", "import p\n§", {"p/__init__.py": "", "p/private.py": ""})
    chooser = ContextChooser(project.file_filter, project.index)

    def members():
        return [one.names for one in runner.run(chooser.context(Place(project.own, (1, 0)))).name_sets]

    with asyncio.Runner() as runner:
        assert members() == [["private"]]
        write(tmp_path, {"p/new.py": ""})
        assert members() == [["new", "private"]]
        write(tmp_path, {".foretypeignore": "private.py"})
        assert members() == []


def test_the_choices_are_the_real_names_that_begin_as_typed(tmp_path):
    assert invented(tmp_path, method().replace("§", "x = self.la§"), "st()") == (0, ("ter",))
    assert invented(tmp_path, method(), "area(depth=1)") == (5, ("high", "wide"))
