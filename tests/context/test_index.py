import asyncio
import os
import random
import shutil
from contextlib import contextmanager

import pytest

from foretype.context.chooser import ContextChooser
from foretype.context.index import background, workspace
from foretype.context.index.background import BackgroundIndexer
from foretype.context.index.workspace import WorkspaceIndex
from foretype.context.project import Place
from foretype.languages.registry import language_of

from support.commands import wait_until
from support.repositories import git, repository, write
from support.seeds import seeds
from support.workspaces import filter_for, source

PYTHON = language_of("python")
NAMES = ["a.py", "b.py", "d/a.py", "d/c.py", "d/e/a.py", "f/g.py", "node_modules/h.py", "é/i.py"]
RULES = ["", "a.py", "d/", "*.py\n!c.py", "/b.py", "e", "*"]


def contents(search):
    """Every file below has the word `common` in each window, and has a number of its own."""
    words = ("common", *map(str, range(100)))
    return [sorted((one.path, one.row) for one in search.windows(word, PYTHON, 1000)) for word in words]


def code(number, length=1):
    return f"def name_{number}(common):\n" + f"    common.mark_{number}_()\n" * length


def scanned(root, buffers=()):
    index = WorkspaceIndex(filter_for(root))
    index.set_buffers(buffers)
    index.scan()
    return index


def files_in(search, root):
    return {path.relative_to(root).as_posix() for path, _ in contents(search)[0]}


@pytest.mark.parametrize("seed", seeds(8, quick=2))
def test_after_any_changes_the_index_equals_a_fresh_one_and_no_excluded_text_is_sent(seed, tmp_path):
    rng, root, buffers, file_filter = random.Random(seed), repository(tmp_path, {}), {}, filter_for(tmp_path)
    index, sent = scanned(root), 0
    chooser = ContextChooser(file_filter, index.search)
    own = source(root / "own.py", "import a, b\nfrom d import c\ndef name_(common):\n    common.mark\n")

    async def request_text(is_pause):
        place = Place(own, (3, 15), list(buffers.values()), tuple(buffers.values()))
        if is_pause:
            chooser.keep(await chooser.search(place))
        return repr((await chooser.context(place)).request_fields())

    def allowed_text():
        on_disk = {root / name: (root / name).read_text() for name in NAMES if (root / name).exists()}
        texts = on_disk | {path: buffer.text for path, buffer in buffers.items()}
        return "".join(text for path, text in texts.items() if file_filter.allows(path))

    with asyncio.Runner() as runner:
        for number in range(30):
            path, other = (root / name for name in rng.sample(NAMES, 2))
            existed = {folder for folder in root.rglob("*") if folder.is_dir()}
            match rng.choice(["save", "save", "save", "rename", "delete", "rule", "rule", "open", "close"]):
                case "save":
                    write(root, {path: code(number, rng.randrange(1, 30))})
                case "rename" if path.exists():
                    other.parent.mkdir(parents=True, exist_ok=True)
                    path.replace(other)
                case "delete" if path.parent != root:
                    shutil.rmtree(path := path.parent, ignore_errors=True)
                case "rule":
                    path = path.parent / rng.choice([".gitignore", ".foretypeignore"])
                    write(root, {path: rng.choice(RULES) + "\n" + "#" * number})
                case "open":
                    buffers[path] = source(path, code(number))
                case "close" if buffers:
                    buffers.popitem()
            # The rules hold at once, before the index has heard of the change.
            text, allowed = runner.run(request_text(number % 2)), allowed_text()
            numbers = [n for n in range(30) if f"name_{n}(" in text or f"'name_{n}'" in text or f"mark_{n}_" in text]
            assert all(f"name_{n}(" in allowed for n in numbers)
            sent += len(numbers)
            index.set_buffers(buffers.values())
            index.update({path, other} | existed ^ {folder for folder in root.rglob("*") if folder.is_dir()})
            assert contents(index.search) == contents(scanned(root, buffers.values()).search)
    assert sent


@pytest.mark.parametrize("seed", range(10))
def test_the_quick_check_of_a_folder_agrees_with_the_check_of_each_file(seed, tmp_path):
    rng, names = random.Random(seed), ["a.py", "b.py", "c.py", "wp-config.php", "é.py"]
    root = repository(tmp_path, {f"{folder}/{name}": "" for folder in (".", "d", "d/e") for name in names}, ["d/a.py"])
    places = [f"{folder}/{name}" for folder in (".", "d") for name in (".gitignore", ".foretypeignore")]
    write(root, {place: rng.choice(RULES) for place in rng.sample([*places, ".git/info/exclude"], 2)})
    file_filter = filter_for(root)
    for folder in (root, root / "d", root / "d/e"):
        allows = file_filter.file_test(folder) or (lambda _: False)
        assert list(filter(allows, names)) == [one for one in names if file_filter.allows(folder / one)]


def test_an_ignored_folder_is_left_out_although_it_is_a_repository_itself(tmp_path):
    root = repository(tmp_path, {".gitignore": "private/", "a.py": code(1)}, [])
    repository(root / "private", {"b.py": code(1)}, [])
    assert files_in(scanned(root).search, root) == {"a.py"}


def test_dependencies_links_and_files_that_are_not_source_are_left_out(tmp_path):
    root = tmp_path / "project"
    skipped = ["node_modules/a.py", ".venv/a.py", "notes.md", "../outside/a.py"]
    write(root, dict.fromkeys(["a.py", "UPPER.PY", os.fsdecode(b"caf\xe9.py"), *skipped], code(1)))
    write(root, {"minified.py": "common;" * 99, "key.py": code(1) + "# -----BEGIN PRIVATE KEY-----"})
    (root / "link").symlink_to(tmp_path / "outside")
    (root / "link.py").symlink_to(tmp_path / "outside/a.py")
    os.mkfifo(root / "pipe.py")
    assert files_in(scanned(root).search, root) == {"a.py", "UPPER.PY", os.fsdecode(b"caf\xe9.py")}


def test_past_the_limit_the_files_nearest_the_open_ones_are_indexed(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_FILES", 4)
    write(tmp_path, {f"{folder}/{n}.py": code(n) for folder in ("a", "b/c", "b/d") for n in range(2)})
    index = scanned(tmp_path)
    assert index.is_truncated
    assert {name[:-5] for name in files_in(index.search, tmp_path)} == {"a", "b/c"}
    index.set_buffers([source(tmp_path / "b/d/0.py", code(0))])
    assert {name[:-5] for name in files_in(index.search, tmp_path)} == {"b/c", "b/d"}


@pytest.mark.parametrize("name", [".foretypeignore", ".gitignore"])
def test_an_ignore_file_that_cannot_be_read_excludes_its_folder_and_is_named_once(name, tmp_path, caplog):
    files = {"a.py": code(1), "d/privé.py": code(2), "d/b.py": code(3), f"d/{name}": "privé.py".encode("latin-1")}
    assert files_in(scanned(repository(tmp_path, files)).search, tmp_path) == {"a.py"}
    [message] = caplog.messages
    assert f"{name} is not UTF-8 text" in message


@contextmanager
def running(root):
    """Yields the indexer, and what it has reported."""

    class Loop:
        def call_soon_threadsafe(self, report, message):
            report(message)

    reported = []
    indexer = BackgroundIndexer(
        filter_for(root), root.with_name(f"{root.name}-index"), reported.append, reported.append
    )
    try:
        yield indexer, reported, lambda: indexer.start(Loop())
    finally:
        indexer.close()


@pytest.mark.slow
@pytest.mark.parametrize("watches_each_folder", [True, False])
def test_it_follows_saves_renames_deletions_rules_and_a_change_of_branch(watches_each_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_WATCHES_EACH_FOLDER", watches_each_folder)
    root = repository(tmp_path, {"a.py": code(1)}, ["a.py"], ["--initial-branch", "main"])
    git(root, "switch", "--create", "other")
    repository(root, {"new/deep/b.py": code(2)}, ["new"])
    with running(root) as (indexer, _, start):

        def expect(*names):
            wait_until(lambda: files_in(indexer.search, root) == set(names))

        start()
        expect("a.py", "new/deep/b.py")
        git(root, "switch", "main")
        expect("a.py")
        git(root, "switch", "other")
        expect("a.py", "new/deep/b.py")
        (root / "new").rename(root / "moved")
        expect("a.py", "moved/deep/b.py")
        write(root, {"moved/deep/c.py": code(3), "a.py": ""})
        expect("moved/deep/b.py", "moved/deep/c.py")
        write(root, {".foretypeignore": "b.py"})
        expect("moved/deep/c.py")


def test_it_waits_for_a_request_shows_progress_and_says_when_it_is_over_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "MAX_FILES", 2)
    monkeypatch.setattr(background, "_REPORT_EVERY_S", 0)
    write(tmp_path, {f"{n}.py": code(n) for n in range(3)})
    with running(tmp_path) as (indexer, reported, start):
        waits, wait = [], indexer._closed.wait
        monkeypatch.setattr(indexer._closed, "wait", lambda seconds: waits.append(seconds) or wait(seconds))
        with indexer.paused():
            start()
            wait_until(lambda: len(waits) > 2)
            assert not files_in(indexer.search, tmp_path)
        wait_until(lambda: reported and "nearest the open" in (reported[-1] or ""))
    assert reported[-3:-1] == ["Indexing: 1 of 2 files", None]
