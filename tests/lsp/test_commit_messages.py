"""In a commit message, the context is what is staged."""

import shutil

import pytest

from support.repositories import git, repository, write

FILES = {"app.py": "def total(items):\n    price = 1\n    removed_line()\n", "private/plan.py": "a = 1\n"}
CHANGES = {
    "app.py": "def total(items):\n    price = 1\n    return with_tax(price)\n",
    "private/plan.py": "merger = 1\n",
}
NOTES = "\n# Please enter the commit message.\n# ------ >8 ------\ndiff --git a/private/plan.py\n+merger = 1\n"


def seen_by_the_model(editor, script, git_folder, language=""):
    script.reply = "tax"
    buffer = editor.open("Add §" + NOTES, (git_folder / "COMMIT_EDITMSG").as_uri(), language)
    assert buffer.texts(kind=1) == ["tax"]
    call = script.calls[0]
    return call.prompt + script.prompt_format.tokenizer.decode(call.built.unseen.tolist())


@pytest.mark.parametrize("language", ["gitcommit", "git-commit", "plaintext"])
def test_the_staged_lines_are_context_but_not_those_of_excluded_files(language, editor, script, tmp_path):
    repository(tmp_path, FILES | {".foretypeignore": "private/"}, FILES)
    write(
        tmp_path, CHANGES | {".env": "PORT=8125\n", "db.py": 'password = "v8Kq2mZx91LpTr4w"\n', "later.py": "b = 2\n"}
    )
    git(tmp_path, "add", "--force", *CHANGES, ".env", "db.py")
    seen = seen_by_the_model(editor, script, tmp_path / ".git", language)
    assert "# Path: app.py\n# def total(items):\n#     return with_tax(price)\n" in seen
    assert "password = " in seen
    assert [word for word in ("merger", "8125", "v8Kq2", "later", "removed_line") if word in seen] == []


def test_commit_all_keeps_its_changes_in_a_lock_file(editor, script, tmp_path):
    repository(tmp_path, FILES, FILES)
    write(tmp_path, CHANGES)
    git(tmp_path, "-c", "core.editor=cp .git/index.lock .git/kept; echo Message >", "commit", "--all")
    git(tmp_path, "reset", "HEAD~1")
    shutil.copy(tmp_path / ".git/kept", tmp_path / ".git/index.lock")
    assert "with_tax" in seen_by_the_model(editor, script, tmp_path / ".git")


@pytest.mark.parametrize("kind", ["worktrees", "modules"])
def test_a_linked_worktree_or_a_submodule_has_its_own_changes(kind, editor, script, tmp_path):
    outer = repository(tmp_path / "outer", FILES, FILES)
    if kind == "worktrees":
        git(outer, "worktree", "add", "inner")
    else:
        git(outer, "submodule", "add", repository(tmp_path / "origin", FILES, FILES), "inner")
    write(outer / "inner", CHANGES)
    git(outer / "inner", "add", "app.py")
    assert "with_tax" in seen_by_the_model(editor, script, outer / ".git" / kind / "inner")
