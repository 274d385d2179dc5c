import os

import pytest

from foretype.context.project import Project
from foretype.context.snippets import choose_snippets
from foretype.models.prompts.prompt import Document, Snippet

from support.repositories import git, write
from support.vocabularies import infill_format
from support.workspaces import filter_for, source


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def access(root):
    return filter_for(root)


def chosen(access, own, others=(), row=None, edits=()):
    project = Project(own, (len(own.lines) - 1 if row is None else row, 0), others, access, edits=edits)
    return [(snippet.path, snippet.text) for snippet in choose_snippets(project)]


PYTHON = "import os\n\nLIMIT = 3\n\n@cache\ndef area(w, h):\n    return w * h\n\ndef _own():\n    pass\n"
SCRIPT = "export function area(w: number): number {\n  return w * w;\n}\nexport const other = 1;\n"


@pytest.mark.parametrize(
    ("name", "text", "files", "expected"),
    [
        ("a.py", "from geo import area as size", {"geo.py": PYTHON}, "@cache\ndef area(w, h): ..."),
        ("p/q/a.py", "from ..geo import (\n  LIMIT,  # area\n)", {"p/geo.py": PYTHON}, "LIMIT = 3"),
        ("t/a.py", "import os, p.geo\np.geo.area", {"src/p/geo.py": PYTHON}, "@cache\ndef area(w, h): ...\nLIMIT = 3"),
        (
            "p/a.py",
            "from . import geo",
            {"p/geo/__init__.py": "class A:\n  def f(s):\n    b"},
            "class A:\n  def f(s): ...",
        ),
        (
            "a.ts",
            "import { area } from './geo.js';",
            {"geo.ts": SCRIPT},
            "export function area(w: number): number { ... }",
        ),
        ("s/a.tsx", 'import {\n  other,\n} from "../geo"', {"geo/index.ts": SCRIPT}, "export const other = 1;"),
        (
            "a.js",
            "const geo = require('./geo');",
            {"geo.js": "const f = (a) => {\n  b;\n};"},
            "const f = (a) => { ... };",
        ),
        (
            "src/a.c",
            '#include "geo.h"',
            {"include/geo.h": "#ifndef G\nint *area(int w);\n#endif\n"},
            "int *area(int w);",
        ),
        ("a.cpp", '#include "geo.h"', {"geo.h": "namespace g {\nint area() { return 1; }\n}"}, "int area() { ... }"),
        (
            "src/a/b.rs",
            "use crate::geo::{area};",
            {"src/geo.rs": "pub fn area() { 1 }\nfn b() {}"},
            "pub fn area() { ... }",
        ),
        ("src/lib.rs", "mod geo;", {"src/geo/mod.rs": "pub struct Box;"}, "pub struct Box;"),
        (
            "j/o/A.java",
            "import o.g.Geo;",
            {"j/o/g/Geo.java": "package o.g;\nclass Geo { int f() { g(); } }"},
            "class Geo { int f() { ... } }",
        ),
        (
            "main.go",
            'import (\n\t"fmt"\n\t"example.com/m/geo"\n)',
            {"geo/geo.go": "package geo\ntype Box int\nfunc Area() {\n\tf()\n}", "go.mod": "module example.com/m\n"},
            "type Box int\nfunc Area() { ... }",
        ),
    ],
)
def test_imported_names_bring_their_definitions(name, text, files, expected, root, access):
    write(root, files)
    assert chosen(access, source(root / name, text + "\n")) == [(next(iter(files)), expected + "\n")]


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + PYTHON.encode(),
        PYTHON.replace("\n", "\r\n"),
        PYTHON.replace("\n", "\r").replace("os", "os  # note"),
        PYTHON.encode("utf-16"),
        b"# coding: latin-1\n# \xe9\n" + PYTHON.encode(),
    ],
)
def test_a_file_saved_on_any_system_gives_the_same_snippet(saved, root, access):
    write(root, {"geo.py": saved})
    assert chosen(access, source(root / "a.py", "from geo import LIMIT\r\n")) == [("geo.py", "LIMIT = 3\n")]


def test_a_module_in_latin_1_arrives_whole_or_is_left_out_and_named_once(root, access, caplog):
    own = source(root / "a.py", "from geo import CITY\n")
    write(root, {"geo.py": "# coding: latin-1\nCITY = 'Besançon'\n".encode("latin-1")})
    assert chosen(access, own) == [("geo.py", "CITY = 'Besançon'\n")]
    write(root, {"geo.py": "CITY = 'Besançon'\n".encode("latin-1")})
    assert chosen(access, own) == chosen(access, own) == []
    [message] = caplog.messages
    assert "geo.py is not UTF-8 text" in message


def test_a_buffer_with_a_byte_order_mark_keeps_its_first_import(root, access):
    write(root, {"geo.py": PYTHON})
    assert chosen(access, source(root / "a.py", "\ufefffrom geo import LIMIT\n")) == [("geo.py", "LIMIT = 3\n")]


def test_an_absolute_import_is_not_taken_for_a_module_of_the_same_package(root, access):
    write(root, {"p/__init__.py": "", "p/types.py": PYTHON, "p/yaml.py": PYTHON})
    assert chosen(access, source(root / "p/a.py", "import types, yaml\n")) == []


@pytest.mark.parametrize(
    ("name", "text", "files", "expected"),
    [
        ("a.py", "from p import size", {"p/g.py": PYTHON, "p/__init__.py": "from .g import area as size"}, "def area"),
        ("a.py", "from p import area", {"p/g.py": PYTHON, "p/__init__.py": "from p.g import *"}, "def area"),
        ("a.ts", "import {area} from './p'", {"p/g.ts": SCRIPT, "p/index.ts": "export * from './g'"}, "function area"),
        ("a.ts", "import {f} from './p'", {"p/g.ts": SCRIPT, "p/index.ts": "export {area as f} from './g'"}, "area("),
        ("a.go", "var b Box", {"b.go": "package p\ntype Box struct{ Wide int }\nfunc Other() {}"}, "Wide int"),
        ("A.java", "class A { Box b; }", {"Box.java": "class Box { int wide() { return 1; } }"}, "int wide()"),
        ("A.cs", "class A { Box b; }", {"Box.cs": "class Box { int Wide() { return 1; } }"}, "int Wide()"),
        ("A.kt", "val b = Box()", {"Box.kt": "class Box(val wide: Int)\n"}, "val wide"),
        ("geo.c", "int area(", {"geo.h": "int area(int wide);\n"}, "int wide"),
    ],
)
def test_a_reexported_name_or_one_from_the_same_package_brings_its_definition(
    name, text, files, expected, root, access
):
    write(root, files)
    [(path, snippet)] = chosen(access, source(root / name, text + "\n"))
    assert path == next(iter(files))
    assert expected in snippet


def test_an_open_files_unsaved_text_is_what_counts(root, access):
    write(root, {"geo.py": PYTHON})
    unsaved = source(root / "geo.py", "LIMIT = 4\n")
    assert chosen(access, source(root / "a.py", "from geo import LIMIT\n"), [unsaved]) == [("geo.py", "LIMIT = 4\n")]


def test_a_recent_edit_in_another_file_is_chosen(root, access):
    filler = "".join(f"unrelated_{n} = nothing_{n}\n" for n in range(60))
    others = [source(root / "edited.py", filler + "just_typed = 1\n"), source(root / "open.py", filler)]
    [(path, text)] = chosen(
        access, source(root / "a.py", "price, count = invoice.read()\n"), others, edits=[(others[0], 60)]
    )
    assert path == "edited.py"
    assert "just_typed" in text


def test_an_edit_in_the_same_file_counts_only_if_the_prompt_would_not_hold_it(root, access):
    own = source(root / "a.py", "".join(f"line_{n} = {n}\n" for n in range(900)))
    edits = [(own, row) for row in (495, 10, 800)]
    assert [text.split()[0] for _, text in chosen(access, own, row=500, edits=edits)] == ["line_7", "line_797"]


@pytest.mark.parametrize(
    "kind", ["ignored", "binary", "huge", "private key", "link out", "link to a secret", "outside", "pipe"]
)
def test_some_files_are_never_context(kind, root, access):
    text, name = "export const token = 'made-up';\n", "../secret" if kind == "outside" else "./secret"
    path = root / f"{name}.js"
    own = source(root / "a.js", f"import {{ token }} from '{name}';\nexport const other = token;\n")
    write(root, {"secret.js": text})
    assert chosen(access, source(own.path, own.lines[0].replace("../", "./") + "\n")) != []
    (root / "secret.js").unlink()
    text += {"binary": "\0", "huge": "//" * (1 << 19), "private key": "// -----BEGIN RSA PRIVATE KEY-----"}.get(
        kind, ""
    )
    if kind.startswith("link"):
        target = root / ("../elsewhere.js" if kind == "link out" else ".env")
        target.write_text(text)
        path.symlink_to(target)
    elif kind == "pipe":
        os.mkfifo(path)
    else:
        git(root, "init")
        write(root, {path: text, ".gitignore": "secret.*" * (kind == "ignored")})
    assert chosen(access, own) == []
    opened = source(path, text)
    assert kind in ("outside", "pipe") or chosen(access, own, [opened], edits=[(opened, 0)]) == []


@pytest.mark.parametrize("name", ["codegen2", "qwen"])
@pytest.mark.parametrize("suffix", ["", "after"])
def test_snippets_take_a_bounded_share_and_the_cursors_lines_come_first(name, suffix):
    model, prefix = infill_format(name, 512), "".join(f"own_{n} = {n}\n" for n in range(500))
    others = tuple(Snippet(f"f{n}.py", f"first_{n} = 1\n" * 50) for n in range(20))
    prompt = model.document_prompt(Document(prefix, suffix, "a.py", references=others, comment="#"), 16, heal=False)
    text = model.tokenizer.decode(prompt.ids)
    assert len(prompt.ids) <= 512 - 16
    assert prefix[-150:] in text
    assert "first_0" in text
    assert "first_1" not in text
    assert ("# Path: f0.py\n# first_0 = 1\n" in text) == (name == "codegen2")
