"""The snippets that go just above the cursor, and their place in the prompt."""

from dataclasses import replace

import pytest

from foretype.context.nearby import choose_nearby
from foretype.engine.radix_tree import shared_length
from foretype.models.prompts.prompt import Document, Snippet

from support.vocabularies import infill_format
from support.workspaces import project_at

FILLER = "".join(f"unrelated_{n} = nothing_{n}\n" for n in range(60))
SAVE = "def save(order):\n    session = open_session(order.shop)\n    session.add(order)\n"


def nearby(root, name, text, files=()):
    return [(one.path, one.text) for one in choose_nearby(project_at(root, name, text, files)).snippets]


def test_similar_code_from_a_file_that_is_not_open_comes_with_the_lines_that_follow(tmp_path):
    files = {"deep/store.py": f"{FILLER}{SAVE}    session.flush(force=True)\n{FILLER}", "other.py": FILLER}
    chosen = choose_nearby(project_at(tmp_path, "a.py", SAVE + "    §\n", files))
    assert chosen.snippets[0].path == "deep/store.py"
    assert "session.add(order)\n    session.flush(force=True)\n" in chosen.snippets[0].text


def test_a_test_gets_its_neighbour_below_and_the_code_that_it_tests(tmp_path):
    neighbour = "def test_parse_header_empty():\n    client = make_client(strict=True)\n    assert client.ok\n"
    files = {"src/http.py": "def other(): pass\ndef parse_header(line):\n    return line.split(':')\n"}
    text = f"def test_parse_header_twice():\n    §\n{FILLER}{neighbour}"
    found = nearby(tmp_path, "tests/test_http.py", text, files)
    assert found[-1] == ("src/http.py", "def parse_header(line):\n    return line.split(':')\n")
    assert any("make_client(strict=True)" in text for _, text in found)


@pytest.mark.parametrize(
    ("name", "text", "files", "expected"),
    [
        (
            "a.go",
            "package p\nfunc (e *Executor) run() {\n\te.areTask§\n}\n",
            {"b.go": "package p\nfunc (e *Executor) areTaskVarsSet(t *Task) error {\n\treturn nil\n}\n"},
            "func (e *Executor) areTaskVarsSet(t *Task) error { ... }",
        ),
        (
            "A.java",
            "class A { void f() { b.wi§",
            {"B.java": "class B {\n  int wide() { return 1; }\n}"},
            "int wide() { ... }",
        ),
        (
            "A.cs",
            "class A { void F() { b.Wi§",
            {"B.cs": "class B {\n  int Wide() { return 1; }\n}"},
            "int Wide() { ... }",
        ),
        (
            "A.kt",
            "fun f() { b.wi§",
            {"B.kt": "class B {\n  fun wide(): Int { return 1 }\n}"},
            "fun wide(): Int { ... }",
        ),
        ("geo.c", "int f() { return area(§", {"geo.h": "int area(int wide);\n"}, "int area(int wide);"),
        (
            "a.py",
            "x = shop.refund(1, §)",
            {"far/away.py": "class S:\n  def refund(s, a, b): pass"},
            "def refund(s, a, b): ...",
        ),
        ("a.py", 'f(b"' + "\\x00" * 60 + "§", {"b.py": "def f(a): pass"}, "def f(a): ..."),
        ("a.py", "f(g(1), ')', §", {"b.py": "def f(a, b): pass\ndef g(a): pass"}, "def f(a, b): ..."),
        (
            "a.py",
            "from p.u import get_cl§",
            {"p/u.py": "def get_class(): pass\ndef put(): pass"},
            "def get_class(): ...",
        ),
        (
            "a.py",
            "from p import ar§",
            {"p/g.py": "def area(w): pass", "p/__init__.py": "from .g import *"},
            "def area(w): ...",
        ),
        (
            "a.ts",
            "import { ar§ } from './g'",
            {"g.ts": "export const area = 1;\nexport const b = 2;"},
            "export const area = 1;",
        ),
    ],
)
def test_the_definition_of_what_is_at_the_cursor_comes_first(name, text, files, expected, tmp_path):
    assert nearby(tmp_path, name, text, files)[0] == (next(iter(files)), expected + "\n")


def test_a_method_below_the_cursor_is_found_although_the_line_is_half_typed(tmp_path):
    text = "class A:\n    def f(self):\n        if (self.is_dis§\n\n    def is_disconnected(self):\n        pass\n"
    assert nearby(tmp_path, "a.py", text)[0] == ("a.py", "def is_disconnected(self): ...\n")


def test_a_call_gets_its_signature_as_just_edited_and_not_as_saved(tmp_path):
    text = f"def send(body, retries):\n    pass\n{FILLER}send(body§)\n"
    found = nearby(tmp_path, "a.py", text, {"a.py": text.replace(", retries", "").replace("§", "")})
    assert found[0] == ("a.py", "def send(body, retries): ...\n")


def test_a_name_that_many_files_define_brings_no_strangers_definition(tmp_path):
    files = {f"p{n}/m.py": "def get(key): pass\n" for n in range(9)}
    assert not [text for _, text in nearby(tmp_path, "a.py", "x = d.get(§", files) if "..." in text]


@pytest.mark.parametrize(("suffix", "middle_chars"), [("", None), ("after\n" * 50, 18)])
def test_new_nearby_snippets_change_only_the_end_of_the_prompt(suffix, middle_chars):
    model, prefix = infill_format("qwen", 2048), "".join(f"own_{n} = {n}\n" for n in range(500)) + "own_"
    document = Document(prefix, suffix, "a.py", comment="#", nearby_chars=18, middle_chars=middle_chars)
    choices = [(), (Snippet("b.py", "x = 1\n"),), (Snippet("c.py", "y = 2\n" * 900),)]
    prompts = [model.document_prompt(replace(document, nearby=one), 16, heal=False).ids for one in choices]
    texts = [model.tokenizer.decode(ids) for ids in prompts]
    assert texts[1].endswith("# Path: b.py\n# x = 1\nown_499 = 499\nown_")
    assert texts[2].endswith("# y = 2\nown_499 = 499\nown_")
    assert max(map(len, prompts)) <= 2048 - 16
    assert all(len(prompts[0]) - shared_length(prompts[0], ids) <= 18 for ids in prompts)
