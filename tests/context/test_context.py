import os

import pytest

from foretype.context.index.search import SearchIndex
from foretype.context.project import Place, Project
from foretype.context.related_code import related_code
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
    project = Project(Place(own, (len(own.lines) - 1 if row is None else row, 0), others, edits=edits), access)
    return [(snippet.path, snippet.text) for snippet in choose_snippets(project)]


def related(access, path, others=(), indexed="LIMIT = 3"):
    """The index is out of date: it says that the file at `path` has the code `indexed`."""
    own, index = source(next(iter(access.roots)) / "a.py", "LIMIT = CITY\r\n"), SearchIndex()
    index.put(path, own.language, indexed)
    index.commit()
    return related_code(Project(Place(own, (1, 0), others), access, index))


PYTHON = "import os\nLIMIT = 3\n"


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + PYTHON.encode(),
        PYTHON.replace("\n", "\r\n"),
        PYTHON.replace("\n", "\r"),
        "# encoding: base64\n" + PYTHON,
    ],
)
def test_a_file_saved_on_any_system_gives_the_same_context(saved, root, access):
    write(root, {"geo.py": saved})
    assert related(access, root / "geo.py").endswith(PYTHON + "\n")
    assert "\ufeff" not in related(access, root / "geo.py")


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_a_module_that_is_not_utf8_is_left_out_and_named_once(encoding, root, access, caplog):
    write(root, {"geo.py": "# coding: latin-1\nCITY = 'Besançon'\n".encode(encoding)})
    assert related(access, root / "geo.py") == related(access, root / "geo.py") == ""
    [message] = caplog.messages
    assert "geo.py is not UTF-8 text" in message


def test_an_open_files_unsaved_text_is_what_counts(root, access):
    write(root, {"geo.py": PYTHON})
    assert related(access, root / "geo.py", [source(root / "geo.py", "LIMIT = 4")]) == "LIMIT = 4\n"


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
    own = source(root / "a.js", "export const other = token;\n")
    write(root, {"secret.js": text})
    assert "made-up" in related(access, root / "secret.js")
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
    assert related(access, path) == ""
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
