"""The question before a model's download, through real language servers and a stand-in hub on loopback."""

import os
import re
import sys
from pathlib import Path

import pytest

from foretype.cli.needed_download import needed_download
from foretype.cli.setting_sources import read_settings
from foretype.cli.settings import DEFAULT_MODEL, FALLBACK_MODEL
from foretype.client.records import ServerRecord, live_records, published

from support.commands import foretype, wait_until
from support.editor import LATER, Editor
from support.held_download import PART_WAY, held_download
from support.hub import mock_hub

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_servers")]

QUESTION = "window/showMessageRequest"


@pytest.fixture
def hub(tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("FORETYPE_DEVICE", "cpu")
    with mock_hub(tmp_path, monkeypatch) as hub:
        hub.models[DEFAULT_MODEL] = tiny_folder
        yield hub


def window(root, answer=LATER, **launch):
    options = {"asksBeforeDownload": True, "statusNotifications": True}
    editor = Editor("--no-index", root=root, initialize={"initializationOptions": options}, **launch)
    editor.answers[QUESTION] = lambda _: answer
    return editor


def reaches(editor, state):
    wait_until(lambda: [status["state"] for status in editor.said("foretype/status")[-1:]] == [state])
    return editor.said("foretype/status")[-1]


def questions(*editors):
    return [(editor, message) for editor in editors for message in editor.heard if message["method"] == QUESTION]


def test_one_window_asks_nothing_is_fetched_before_the_yes_and_then_both_follow_the_download(hub, tmp_path):
    with window(tmp_path) as first, window(tmp_path) as second:
        for editor in (first, second):
            assert reaches(editor, "waiting")["download"] == f"{DEFAULT_MODEL} (about 990 MB) from 127.0.0.1"
            assert editor.open("x = §").items(kind=1) == []
        [(asker, question)] = questions(first, second)
        assert f"Download {DEFAULT_MODEL} (about 990 MB) from 127.0.0.1?" in question["params"]["message"]
        refusal = first.send("foretype/chat", {"task": "ask", "instruction": "Hi"}).result(60)
        assert "allow the download" in refusal["error"]["message"]
        assert (hub.requests, live_records()) == ([], [])

        with held_download(hub, DEFAULT_MODEL, tmp_path / "model"):
            asker.reply(question["id"], result={"title": "Download"})
            for editor in (first, second):
                wait_until(lambda editor=editor: re.search(PART_WAY, editor.said("foretype/status")[-1]["message"]))
        assert [reaches(editor, "ready")["message"] for editor in (first, second)] == [DEFAULT_MODEL] * 2
        assert len(questions(first, second)) == 1


def test_not_now_is_remembered_and_a_later_yes_also_covers_the_fallback(hub, tiny_folder, tmp_path):
    hub.models = {FALLBACK_MODEL: tiny_folder}
    with window(tmp_path, {"title": "Not Now"}) as first:
        wait_until(lambda: questions(first))
        assert FALLBACK_MODEL in first.messages(QUESTION)[0]
        first.call("foretype/settingsFile")  # The answer has been read by now.
    with window(tmp_path) as later:
        reaches(later, "waiting")
        assert hub.requests == []
        later.call("workspace/executeCommand", {"command": "foretype.downloadModel"})
        assert reaches(later, "ready")["message"] == FALLBACK_MODEL
        assert questions(later) == []


def test_choosing_another_model_while_waiting_fetches_only_that_one(hub, tiny_folder, tmp_path):
    hub.models["owner/other"] = tiny_folder
    with window(tmp_path) as editor:
        reaches(editor, "waiting")
        assert "owner/none" in editor.send("foretype/useModel", {"model": "owner/none"}).result(60)["error"]["message"]
        assert editor.call("foretype/useModel", {"model": "owner/other"})["message"] == "The model is now owner/other."
        assert reaches(editor, "ready")["message"] == "owner/other"
    assert not any(DEFAULT_MODEL in path for path in hub.requests)


def test_a_server_that_is_named_or_running_ends_the_wait(hub, script, tmp_path):
    with window(tmp_path) as editor:
        reaches(editor, "waiting")
        path = Path(editor.call("foretype/settingsFile")["path"])
        assert read_settings({"config": path}).model is None
        path.write_text(f"{path.read_text()}server = '{script.url}'\n")
        reaches(editor, "ready")
    path.unlink()
    with published(ServerRecord(url=script.url, pid=os.getpid(), version="0.5.0")), window(tmp_path) as editor:
        reaches(editor, "ready")
        assert [status["state"] for status in editor.said("foretype/status")] == ["ready"]
    assert hub.requests == []


def test_a_packed_model_ends_the_wait_with_no_network(hub, tiny_folder, tmp_path):
    assert foretype("pack", tiny_folder, "--output", pack := tmp_path / "my café.foretype").returncode == 0
    with window(tmp_path, {"title": "Use a Packed Model..."}) as editor:
        wait_until(lambda: editor.said("foretype/pickPackedModel"))
        assert "Installed" in editor.call("foretype/unpack", {"path": str(pack)})["message"]
        assert tiny_folder.name in reaches(editor, "ready")["message"]
    assert hub.requests == []


# On a busy machine, the server may be gone before the language server's loop has had another turn.
_STOPS_AT_ONCE = """
import os, signal, sys, time
from foretype.cli.main import lsp_main
from foretype.lsp import connection

async def stop(record):
    os.kill(record.pid, signal.SIGTERM)
    while record.is_alive:
        time.sleep(0.01)

connection.stop = stop
sys.exit(lsp_main())
"""


@pytest.mark.parametrize("launch", [{}, {"program": (sys.executable, "-c", _STOPS_AT_ONCE)}], ids=["usual", "at once"])
def test_a_packed_model_takes_the_place_of_a_download_that_is_stuck(launch, hub, tiny_folder, tmp_path):
    pack = tmp_path / "tiny.foretype"
    assert foretype("pack", tiny_folder, "--output", pack).returncode == 0
    with (
        held_download(hub, DEFAULT_MODEL, tmp_path / "model"),
        window(tmp_path, {"title": "Download"}, **launch) as editor,
    ):
        wait_until(lambda: hub.served["model.safetensors"])
        editor.call("foretype/unpack", {"path": str(pack)})
        assert tiny_folder.name in reaches(editor, "ready")["message"]
        assert "error" not in [status["state"] for status in editor.said("foretype/status")]


@pytest.mark.parametrize(
    ("flags", "size"),
    [
        ({"model": "smollm2-135m"}, None),  # It is on disk.
        ({"model": "coder:7b"}, None),
        ({"model": "owner/model", "upstream": "http://127.0.0.1:1"}, None),
        ({"model": "owner/model"}, "size unknown"),
        ({"model": "QWEN2.5-coder-1.5b"}, "3.1 GB or more"),
    ],
)
def test_only_a_model_that_would_be_fetched_needs_a_yes(flags, size, real_folder):
    download = needed_download(read_settings(flags))
    assert (download and download["size"]) == size
