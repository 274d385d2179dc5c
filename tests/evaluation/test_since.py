import asyncio
import json

import pytest

from foretype.errors import UsageError
from foretype.evaluation.history import holes_since
from foretype.evaluation.repository import Repository
from foretype.evaluation.targets import PipelineTarget

from support.commands import foretype
from support.repositories import repository, write

OLD = {
    "a.py": "import os\nfirst = 1\nchanged = 2\nlast = 3\n",
    "b.py": "import os\nfirst = 1\nsecond = from_the_past()\n",
    "moved.py": "import re\none = 1\ntwo = 2\n",
}
NEW = {
    "a.py": "import os\r\nfirst = 1\r\nsecond = call(\r\n    argument,\r\n)\r\n"
    "# a comment\r\nlast = 3\r\nthird = 4\r\n",
    "b.py": OLD["b.py"].replace("from_the_past", "from_the_future"),
    "d/renamed.py": OLD["moved.py"],
}


@pytest.fixture
def project(tmp_path):
    root = repository(tmp_path / "project", OLD, list(OLD))
    (root / "moved.py").unlink()
    return repository(root, NEW, ["."])


def since(project, revision="HEAD~1"):
    (folder := project.parent / "then").mkdir()
    return holes_since(Repository(project), revision, folder, 100, 0)


def test_the_holes_are_the_added_lines_with_the_new_text_above_and_the_old_below(project):
    assert [(hole.file.name, hole.head, hole.hidden, hole.suffix) for hole in since(project)[1]] == [
        ("a.py", "sec", "ond = call(", "\nlast = 3\n"),
        ("a.py", "    arg", "ument,", "\n)\nlast = 3\n"),
        ("a.py", "thi", "rd = 4", "\n"),
        ("b.py", "sec", "ond = from_the_future()", "\n"),
    ]


def test_the_commits_files_are_written_byte_for_byte(tmp_path):
    files = {f"d/é {number}\t.py": b"\n\0" * number for number in range(250)}
    root = repository(tmp_path / "project", files | {"large.py": "a" * (2 << 20)}, ["."], ["--object-format=sha256"])
    then, _ = since(root, "HEAD")
    assert {path.relative_to(then.root).as_posix(): path.read_bytes() for path in then.root.rglob("*.py")} == files


@pytest.mark.parametrize("is_excluded", [False, True])
def test_only_the_commits_files_are_searched_under_todays_rules(is_excluded, project, script):
    write(project, {".foretypeignore": "b.py" * is_excluded})
    then, holes = since(project)
    asyncio.run(PipelineTarget(script.service.code.model, then).ask(holes[0]))
    assert ("from_the_past" in script.calls[0].prompt) != is_excluded
    assert "future" not in script.calls[0].prompt


@pytest.mark.parametrize("revision", ["nothing", "HEAD~9", "", "HEAD^{tree}", "é", "0" * 40, "--help"])
def test_a_revision_that_is_no_commit_is_refused(revision, project):
    with pytest.raises(UsageError, match="git log"):
        since(project, revision)


@pytest.mark.slow
def test_the_command_reports_added_lines_and_explains_when_there_are_none(project, tiny_folder, tmp_path):
    foretype("eval", project, "--model", tiny_folder, "--since", "HEAD~1", cwd=tmp_path)
    report = json.loads((tmp_path / "foretype-eval.json").read_text())
    assert (report["since"], report["summary"]["added"]["places"]) == ("HEAD~1", 4)
    assert b"earlier commit" in foretype("eval", project, "--since", "HEAD", cwd=tmp_path).stderr
    write(tmp_path, {"plain/a.py": ""})
    assert b"not in a git repository" in foretype("eval", "plain", "--since", "HEAD", cwd=tmp_path).stderr
