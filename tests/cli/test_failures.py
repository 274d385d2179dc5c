"""No mistake of the user's, and no fault of their machine, ends in a traceback."""

import subprocess
import sys

import pytest

from foretype.cli.failures import exit_status
from foretype.errors import ForetypeError
from foretype.server.loads import Load

from support.commands import FORETYPE

INTERRUPTED_START = """
import sys
def interrupt(event, arguments):
    if event == "import" and arguments[0] in ("pydantic", "psutil"):
        raise KeyboardInterrupt
sys.addaudithook(interrupt)
from foretype.cli.main import main
sys.exit(main(["status"]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("foretype --help >/dev/full", 1, "Make room on the disk"),
        ("foretype stop >&- <&-", 0, ""),
        ("foretype stop | (exec <&-)", 0, ""),
        ("foretype complete --model ./absent <&-", 1, "does not exist"),
        ("HF_ENDPOINT=http://127.0.0.1:x foretype pack a/b", 1, "HF_ENDPOINT is not a valid URL"),
        ("HF_HUB_DOWNLOAD_TIMEOUT=1m foretype pack a/b", 1, "HF_HUB_DOWNLOAD_TIMEOUT is not a whole number"),
        (r"""echo 'api_key_file = "a\u0000"' >c; foretype status --config c""", 1, "no name can have"),
    ],
)
def test_it_ends_with_one_line_at_most(line, status, words, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(FORETYPE.parent), prepend=":")
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    ran = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, cwd=tmp_path)
    assert (ran.returncode, words in ran.stderr, ran.stderr.count("\n")) == (status, True, status), ran.stderr


def test_ctrl_c_during_the_first_imports_is_quiet():
    ran = subprocess.run([sys.executable, "-c", INTERRUPTED_START], capture_output=True)
    assert (ran.returncode, ran.stderr) == (130, b"")


@pytest.mark.parametrize("variable", ["", "1"])
def test_an_unforeseen_error_gets_a_traceback_only_on_request(variable, monkeypatch, capsys, caplog):
    def fail():
        raise RuntimeError("it broke\nand more")

    monkeypatch.setenv("FORETYPE_TRACEBACK", variable)
    assert exit_status(fail) == 1
    with pytest.raises(ForetypeError, match=r"Unexpected RuntimeError: it broke\. .*FORETYPE_TRACEBACK=1"):
        Load(fail).run()
    printed = capsys.readouterr().err
    assert printed.splitlines()[-1].startswith("foretype: Unexpected RuntimeError: it broke.")
    assert ("Traceback" in printed, "Traceback" in caplog.text) == (bool(variable), bool(variable))
