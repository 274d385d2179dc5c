"""The index on disk, which a workspace's windows share and a later start reuses."""

import os
import random
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from foretype.context.index import saved_files, workspace
from foretype.context.index.listing import source_folders
from foretype.context.index.workspace import WorkspaceIndex
from foretype.languages.registry import language_of

from support.repositories import repository, write
from support.workspaces import filter_for, source

PYTHON = language_of("python")
FILES = {f"{name}.py": f"common = {name * 9}\n" for name in "abc"}


@pytest.fixture
def root(tmp_path):
    return repository(tmp_path / "project", FILES)


@pytest.fixture
def read(monkeypatch):
    """Lists the names of the files that are read."""
    names, read_source = [], saved_files.read_source
    monkeypatch.setattr(saved_files, "read_source", lambda path: names.append(path.name) or read_source(path))
    return names


def window(root):
    index = WorkspaceIndex(filter_for(root), home=root.with_name("home"))
    index.scan()
    return index


def having(index, word):
    return sorted(path.name for path in index.search.files_with(word, PYTHON))


def stored(root):
    return [path for path in sorted(root.with_name("home").rglob("*")) if path.is_file() and path.stat().st_size]


def segments(root):
    """Names the files of the index that hold words."""
    return {path.name for path in stored(root) if path.suffix == ".term"}


def test_a_later_start_reads_only_what_has_changed(root, read):
    window(root)
    write(root, {"a.py": "common = changed\n", "new.py": "common\n"})
    (root / "b.py").unlink()
    read.clear()
    later = window(root)
    assert sorted(read) == ["a.py", "new.py"]
    assert [having(later, word) for word in ("common", "changed", "a" * 9)] == [
        ["a.py", "c.py", "new.py"],
        ["a.py"],
        [],
    ]


def test_two_windows_read_a_saved_file_once_and_keep_their_unsaved_text_to_themselves(root, read):
    first, second = window(root), window(root)
    write(root, {"new.py": "saved\n"})
    for index in (first, second):
        index.update({root / "new.py"})
    before = segments(root)
    first.set_buffers([source(root / "a.py", "qqqunsaved\n")])
    assert sorted(read) == [*FILES, "new.py"]
    assert [having(index, "saved") for index in (first, second)] == [["new.py"]] * 2
    assert [having(index, "qqqunsaved") + having(index, "a" * 9) for index in (first, second)] == [["a.py"]] * 2
    assert (having(second, "qqqunsaved"), segments(root)) == ([], before)


def test_windows_that_start_together_share_the_work(root, read, monkeypatch):
    monkeypatch.setattr(saved_files, "_COMMIT_EVERY_S", 0)
    with ThreadPoolExecutor(3) as threads:
        windows = list(threads.map(window, [root] * 3))
    assert ([having(index, "common") for index in windows], sorted(read)) == ([list(FILES)] * 3, list(FILES))


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("rules", [".gitignore", ".foretypeignore"])
def test_a_file_that_becomes_excluded_leaves_the_disk(rules, is_running, root):
    write(root, {"private/d.py": "zzzsalary = 1\n"})
    index = window(root)
    before = segments(root)
    assert (len(before), having(index, "zzzsalary")) == (1, ["d.py"])
    write(root, {rules: "private/"})
    if is_running:
        index.update({root / rules})
    else:
        index = window(root)
    assert before.isdisjoint(segments(root))
    assert index.search.saved.size == len(FILES)
    assert having(index, "common") == list(FILES)


@pytest.mark.parametrize(
    ("change", "names"),
    [({"a.py": ""}, ["b.py", "c.py"]), ({"d/e.py": "common"}, [*FILES, "e.py"]), ({".gitignore": "[ab].py"}, ["c.py"])],
)
def test_catching_up_finds_what_no_watch_has_reported(change, names, root):
    write(root, {".gitignore": "", "d/notes.txt": ""})
    for folder in (root, root / "d"):
        os.utime(folder, (0, 0))  # The clock may not tick before the change.
    index = window(root)
    write(root, change)
    index.catch_up()
    assert having(index, "common") == names


def test_a_workspace_that_changes_during_a_scan_is_caught_up_with(root):
    os.utime(root, (0, 0))
    other, file_filter = repository(root.with_name("other"), {"d.py": "common"}), filter_for(root)
    index = WorkspaceIndex(file_filter, lambda *_: setattr(file_filter, "roots", frozenset([other])))
    index.scan()
    index.catch_up()
    assert having(index, "common") == ["d.py"]


def test_a_file_that_comes_just_after_its_folder_was_listed_is_caught_up_with(root, monkeypatch):
    def listing(*arguments):
        for entry in source_folders(*arguments):
            (root / "late.py").write_text("late")
            yield entry

    monkeypatch.setattr(workspace, "source_folders", listing)
    index = window(root)
    index.catch_up()
    assert having(index, "late") == ["late.py"]


def test_only_the_user_can_read_it(root):
    window(root)
    assert stat.S_IMODE(root.with_name("home").stat().st_mode) == 0o700


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_a_damaged_index_is_built_again(harm, root):
    rng = random.Random(0)
    window(root)
    for number in range(len(stored(root))):
        data = bytearray((path := stored(root)[number % len(stored(root))]).read_bytes())
        data[rng.randrange(len(data))] ^= 0xFF
        path.unlink()  # A thread of tantivy's may still have the file mapped, and cutting that would end the process.
        if harm != "delete":
            path.write_bytes(data if harm == "flip" else data[: len(data) // 2])
        assert having(window(root), "common") == list(FILES), path.name


def test_with_no_room_on_disk_it_is_kept_in_memory(root, caplog):
    root.with_name("home").write_text("This is no folder.")
    assert having(window(root), "common") == list(FILES)
    assert "so it is kept in memory" in caplog.text


def test_another_workspaces_index_goes_after_a_month_unused(root):
    window(repository(root.with_name("old"), {"old.py": "zzzold\n"}))
    window(root)
    assert len(segments(root)) == 2
    for path in stored(root):
        os.utime(path, (0, 0))
    window(root)
    assert len(segments(root)) == 1


def test_an_open_file_scores_as_it_does_on_disk(root):
    write(root, {f"{n}.py": f"common = rare_{n % 7}\n" for n in range(40)})
    index = window(root)

    def score():
        return next(one.score for one in index.search.windows("common rare_3", PYTHON, 50) if one.path.name == "3.py")

    on_disk = score()
    index.set_buffers([source(root / "3.py", (root / "3.py").read_text())])
    assert score() == pytest.approx(on_disk, rel=0.05)
