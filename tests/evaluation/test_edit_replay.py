import re

import pytest

from support.commands import foretype
from support.repositories import repository, write

pytestmark = pytest.mark.slow

OLD = "def f(n):\r\n    a = 1\r\n    g('😀', n)\r\n    b = 2\r\n    h(n)\r\n    c = 3\r\n    return n\r\n"


def test_right_and_wrong_offers_are_counted_against_the_commit(tmp_path):
    repository(tmp_path, {"a.py": OLD, "notes.md": "one\n"}, ["."])
    new = OLD.replace("(n)", "(count)").replace(", n)", ", count)").replace("return n", "return 0\r\nf(1)")
    repository(tmp_path, {"a.py": new.replace("c = 3", "c  = 3"), "notes.md": "two\n"}, ["."])
    result = foretype("eval", "--edits", tmp_path, cwd=tmp_path)
    assert re.findall(r"\S+$", result.stdout.decode(), re.MULTILINE) == ["1", "3", "3", "66.7%", "66.7%", "33.3"]
    assert result.stderr == b""


def test_a_folder_with_no_history_and_a_models_flag_are_refused(tmp_path):
    write(tmp_path, {"a.py": OLD})
    assert b"in a git repository" in foretype("eval", "--edits", tmp_path).stderr
    assert b"needs commits" in foretype("eval", "--edits", repository(tmp_path, {})).stderr
    assert b"longer history" in foretype("eval", "--edits", repository(tmp_path, {}, ["."])).stderr
    assert b"takes no --model" in foretype("eval", "--edits", tmp_path, "--model", "x").stderr
