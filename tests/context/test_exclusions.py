import os
import shutil
from contextlib import contextmanager

import pytest

from foretype.context.exclusions import Exclusion, FileFilter

from support.repositories import git, repository, write

BUILT = {".gitignore": "build/\n*.gen.py\n", "build/kept.py": "", "build/out.py": "", "[a].gen.py": "", "a.gen.py": ""}
TRACKED = [".gitignore", "build/kept.py", "[a].gen.py"]
UNTRACKED = ["build/out.py", "a.gen.py"]
MATCHED = [name for name in BUILT if name != ".gitignore"]  # by a rule, whether tracked or not


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    return tmp_path / "home"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "project"


def excluded(root, names, opened=None):
    file_filter = FileFilter()
    file_filter.roots = frozenset([root] if opened is None else opened)
    return [name for name in names if not file_filter.allows(root / name)]


@pytest.fixture(params=["with git", "without git"])
def ignored(request, monkeypatch):
    """Like `excluded`, once with git on the PATH and once without."""

    def ignored(*arguments):
        with monkeypatch.context() as patch:
            if request.param == "without git":
                patch.setenv("PATH", "")
            return excluded(*arguments)

    return ignored


def test_ignore_files_are_read_as_git_reads_them(root, ignored):
    rules = "*.log\r\n!keep.log\r\n/top.py\r\nbuild/\r\n!build/back.py\r\n**/gen/*.py\r\nbad\\\r\n[\r\n# a.py\r\n"
    repository(root, {".gitignore": "\ufeff" + rules, "sub/.gitignore": "!*.log\nown.py\n"})
    write(root, {".git/info/exclude": "local.py"})
    stems = "a.py a.log keep.log top.py build/a.py build/back.py x/gen/a.py own.py local.py build.py"
    names = [folder + stem for folder in ("", "sub/") for stem in stems.split()]
    by_git = git(root, "check-ignore", *names).split()
    assert len(by_git) > 8
    for opened in ([root], [root / "sub"], [root / "build"], []):
        assert ignored(root, names, opened) == by_git


@pytest.mark.parametrize("form", ["plain", "index version 4", "sha256", "worktree", "submodule", "separate git folder"])
def test_a_tracked_file_is_never_ignored(form, root, tmp_path):
    flags = {"sha256": ["--object-format=sha256"], "separate git folder": [f"--separate-git-dir={tmp_path}/git"]}
    repository(root, BUILT, TRACKED, flags.get(form, ()))
    if form == "index version 4":
        git(root, "update-index", "--index-version", "4")
    elif form == "worktree":
        git(root, "worktree", "add", tmp_path / "other")
        git(root, "rm", "build/kept.py")  # Each worktree has its own index.
        root = tmp_path / "other"
    elif form == "submodule":
        outer = repository(tmp_path / "outer", {".gitignore": "*.py\nvendor/"})
        git(outer, "submodule", "add", "--force", root, "vendor/lib")
        root = outer / "vendor/lib"
    for opened in ([root], [tmp_path], []):
        assert excluded(root, [*TRACKED, "new.py", *UNTRACKED], opened) == UNTRACKED


def test_a_split_index_is_read(root):
    git(repository(root, BUILT, TRACKED), "update-index", "--split-index")
    git(root, "rm", "--cached", "build/kept.py")
    assert excluded(root, TRACKED) == ["build/kept.py"]


def test_a_change_to_the_index_takes_effect_at_once(root):
    repository(root, BUILT)
    assert excluded(root, UNTRACKED) == UNTRACKED
    git(root, "add", "--force", "a.gen.py")
    assert excluded(root, UNTRACKED) == ["build/out.py"]
    git(root, "rm", "--cached", "a.gen.py")
    assert excluded(root, UNTRACKED) == UNTRACKED


def test_without_git_the_rules_hold_for_tracked_files_too(root, home, monkeypatch):
    repository(root, BUILT, TRACKED)
    write(home, {".gitconfig": "[user]\nname = Ann\n", ".config/git/ignore": "mine.py"})
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("PATH", "")
    assert excluded(root, ["new.py", "mine.py", *BUILT]) == ["mine.py", *MATCHED]


@pytest.mark.parametrize("config", ["[core]\nexcludesfile = ~/rules\n", '[includeIf "gitdir:/"]\npath = more\n'])
def test_without_git_an_unknown_global_ignore_file_leaves_everything_ignored(config, root, home, monkeypatch, caplog):
    repository(root, {"sub/a.py": "", ".foretypeignore": "!b.py"})
    write(home, {".gitconfig": config})
    monkeypatch.setenv("PATH", "")
    for opened in ([root], [root / "sub"], []):
        assert excluded(root, ["a.py", "sub/a.py", "b.py"], opened) == ["a.py", "sub/a.py"]
    assert FileFilter().file_test(root / "sub") is None
    [message] = caplog.messages
    assert "Put a working git on the PATH" in message


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a folder away.")
def test_the_rules_hold_in_a_repository_that_git_refuses_for_its_owner(root, home):
    git(repository(root, BUILT, TRACKED), "config", "core.excludesFile", "~/rules")
    write(home, {"rules": "mine.py"})
    os.chown(root, 12345, 12345)
    assert excluded(root, ["new.py", "mine.py", *BUILT]) == ["mine.py", *MATCHED]


@pytest.mark.parametrize("index", [b"", b"DIRC\0\0\0\2\0\0\0\7cut", b"DIRC\0\0\0\x09\0\0\0\0"])
def test_a_damaged_index_leaves_the_rules_in_force(index, root, ignored):
    write(repository(root, BUILT, TRACKED), {".git/index": index})
    assert ignored(root, ["new.py", *UNTRACKED]) == UNTRACKED


def test_a_folder_with_a_tracked_file_is_searched(root):
    repository(root, BUILT, TRACKED)
    assert [FileFilter().allows_folder(root / name) for name in ("build", "src/build", ".ssh")] == [True, False, False]


def test_a_tracked_file_is_allowed_through_an_ignored_link_but_not_the_reverse(root):
    repository(root, BUILT, TRACKED)
    (root / "link.gen.py").symlink_to("build/kept.py")
    (root / "link.py").symlink_to("build/out.py")
    git(root, "add", "link.py")
    assert excluded(root, ["link.gen.py", "link.py"]) == ["link.py"]


def test_the_variables_of_a_git_that_started_the_editor_are_not_obeyed(root, tmp_path, monkeypatch):
    repository(root, BUILT, TRACKED)
    other = repository(tmp_path / "other", BUILT, UNTRACKED)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    assert excluded(root, BUILT) == UNTRACKED


@contextmanager
def never_run(program):
    program.write_text(f"#!/bin/sh\n: > '{program}.ran'\n")
    program.chmod(0o755)
    yield program
    assert not program.with_suffix(".ran").exists()


def test_a_program_that_the_repository_configures_is_not_run(root, tmp_path):
    repository(root, BUILT, TRACKED)
    with never_run(tmp_path / "monitor") as program:
        git(root, "config", "core.fsmonitor", program)
        assert excluded(root, BUILT) == UNTRACKED
    git(root, "ls-files")
    assert (tmp_path / "monitor.ran").exists()  # Git does run it, unless it is told not to.


def test_a_git_in_the_workspace_is_not_run(root, monkeypatch):
    repository(root, BUILT, TRACKED)
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", ".")
    with never_run(root / "git"):
        assert excluded(root, BUILT) == MATCHED


def test_gits_rules_count_only_inside_a_repository(root, home):
    write(home, {".gitconfig": "[core]\nexcludesFile = ~/rules\n", "rules": "a.py"})
    write(root, {".gitignore": "b.py"})
    assert excluded(root, ["a.py", "b.py"]) == []
    git(root, "init")
    assert excluded(root, ["a.py", "b.py"]) == ["a.py", "b.py"]
    shutil.rmtree(root / ".git")
    assert excluded(root, ["a.py", "b.py"]) == []


def test_the_global_rules_and_a_worktrees_shared_rules_count(root, home, tmp_path):
    git(repository(root, BUILT, TRACKED), "worktree", "add", tmp_path / "other")
    write(home, {".gitconfig": "[include]\npath = more\n", "more": '[core]\n\texcludesFile = "~/rules"\r\n'})
    write(home, {"rules": "a.py"})
    write(root, {".git/info/exclude": "b.py"})
    assert excluded(tmp_path / "other", ["a.py", "b.py", "c.py"]) == ["a.py", "b.py"]


@pytest.mark.parametrize("rules", ["*", "/*\n!/.bashrc", "*\n!*/\n!.bashrc"])
@pytest.mark.parametrize("place", [".gitignore", ".git/info/exclude"])
def test_a_dotfiles_repository_does_not_silence_the_projects_below_it(rules, place, home):
    write(repository(home, {".bashrc": "", "code/plain/.gitignore": "out.py"}, [".bashrc"]), {place: rules})
    repository(home / "code/cloned", {".gitignore": "out.py"})
    for project in (home / "code/plain", home / "code/cloned"):
        for opened in ([project], [home / "code"], [home], []):
            assert excluded(project, ["a.py", "src/b.py", "out.py"], opened) == ["out.py"]
    assert excluded(home, [".bashrc", ".private", ".config/app/login.ini"]) == [".private", ".config/app/login.ini"]
    assert excluded(home / ".config/nvim", ["init.lua"]) == []


def test_a_home_repository_that_names_what_it_ignores_is_obeyed(home):
    repository(home, {".gitignore": "diary/\n*.log"})
    assert excluded(home, ["diary/a.md", "code/a.log", "code/a.py"]) == ["diary/a.md", "code/a.log"]


def test_a_repository_that_ignores_everything_keeps_its_rules_for_its_own_folders(root):
    repository(root, {".gitignore": "*\n!*/\n!*.py", "src/a.py": ""}, ["src/a.py"])
    assert excluded(root / "src", ["a.py", "data.json"]) == ["data.json"]
    assert excluded(root / "unrelated", ["a.py", "data.json"]) == []


def test_the_strictest_reason_is_given_and_tracking_lifts_only_gits(root):
    files = {".gitignore": "*", ".foretypeignore": "a.py\n!b.py\n!.env", "a.py": "", ".env": ""}
    repository(root, files, ["a.py", ".env"])
    reasons = [FileFilter().exclusion(root / name) for name in (".env", "a.py", "b.py", "c.py")]
    assert reasons == [Exclusion.SECRET, Exclusion.FORETYPEIGNORE, None, Exclusion.GITIGNORE]


def test_our_own_rules_outrank_gits_and_reach_into_nested_repositories(root):
    repository(root, {".foretypeignore": "a.py\nprivate/\n!b.py", "sub/.gitignore": "*\n!a.py"})
    repository(root / "private", {"d.py": ""}, ["d.py"])
    names = ["sub/a.py", "sub/b.py", "sub/c.py", "private/d.py"]
    assert excluded(root, names, [root / "private", root / "sub"]) == ["sub/a.py", "sub/c.py", "private/d.py"]


def test_a_new_rule_of_our_own_takes_effect_at_once(root):
    assert excluded(root, ["a.py"]) == []
    write(root, {".foretypeignore": "a.py\n"})
    assert excluded(root, ["a.py"]) == ["a.py"]


@pytest.mark.parametrize("name", [".foretypeignore", ".gitignore", ".git/info/exclude"])
@pytest.mark.parametrize(
    "rules",
    [
        "privé.py\r\n".encode("utf-16"),
        "privé.py\r\n".encode("latin-1"),
        "a.py\r\n".encode("utf-16-le"),
        b"*.log\r\n" + "a.py\r\n".encode("utf-16-le"),  # PowerShell's `>>` appends in this way.
    ],
)
def test_an_ignore_file_that_is_not_utf8_excludes_everything_and_is_named(name, rules, root, caplog):
    write(repository(root, {"a.py": ""}), {name: rules})
    assert excluded(root, ["a.py", "privé.py", "other.py"]) == ["a.py", "privé.py", "other.py"]
    assert "is not UTF-8 text. Save it as UTF-8." in caplog.text


def test_a_comment_that_names_an_encoding_changes_no_rule(root):
    write(root, {".foretypeignore": "# response encoding: latin1\nprivé.py\n"})
    assert excluded(root, ["a.py", "privé.py"]) == ["privé.py"]
