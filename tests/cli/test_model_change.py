"""Changing the model of a real server, with `foretype use`, from an editor, and by editing the settings file."""

import os
import shutil
import signal
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from safetensors.numpy import load_file, save_file

from foretype.client.api import status_of
from foretype.client.records import live_records, log_path
from foretype.protocol import MODEL_PATH, REGION_PATH

from support.commands import foretype, foretype_serve, ready_url, wait_until
from support.editor import Editor

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_servers")]


@pytest.fixture(autouse=True)
def config(tiny_folder, tmp_path, monkeypatch):
    first = shutil.copytree(tiny_folder, tmp_path / "first")
    (path := tmp_path / "config.toml").write_text(f"model = '{first}'  # mine\ndevice = 'cpu'\n")
    monkeypatch.setenv("FORETYPE_CONFIG", str(path))
    return path


@pytest.fixture
def copy(tiny_folder, tmp_path):
    def make(name, is_broken=False):
        folder = shutil.copytree(tiny_folder, tmp_path / name)
        if is_broken:
            (folder / "config.json").write_text((folder / "config.json").read_text().replace(": 80,", ": 96,"))
        return folder

    return make


@contextmanager
def serving(*flags):
    with foretype_serve("--port", 0, *flags) as server, httpx.Client(timeout=60, trust_env=False) as http:
        http.base_url, [http.record] = ready_url(server), live_records()
        yield http


@contextmanager
def stalled(folder):
    """Until the block ends, a load of this folder waits. The block gets a function that waits for one to begin."""
    os.mkfifo(path := folder / "special_tokens_map.json")
    pipes = []
    try:
        yield lambda: pipes.append(path.open("w"))
    finally:
        path.unlink()
        for pipe in pipes:
            with suppress(BrokenPipeError), pipe:
                pipe.write("{}")


def ask_to_use(record, model):
    headers = {"Authorization": f"Bearer {record.address.key}"}
    return httpx.stream("POST", record.url + MODEL_PATH, json={"model": str(model)}, headers=headers, trust_env=False)


def saved_model(config):
    return Path(tomllib.loads(config.read_text())["model"]).name


def complete(http, **fields):
    return http.post("/v1/completions", json={"prompt": "def f(", "max_tokens": 20} | fields)


def test_requests_in_flight_across_changes_all_finish_and_old_engines_end(config, copy):
    is_done = threading.Event()

    def keep_asking(client):
        replies = []
        while not is_done.is_set():
            reply = complete(http, prompt=f"{client} {len(replies)}", max_tokens=300, min_tokens=300)
            replies.append((reply.status_code, reply.json().get("model"), reply.json().get("usage", {})))
        return replies

    with serving() as http, ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(keep_asking, client) for client in range(3)]
        try:
            for name in ("second", "third"):
                result = foretype("use", folder := copy(name))
                assert result.stdout.decode() == f"The model is now {name}.\n", result.stderr
                assert complete(http).json()["model"] == name
        finally:
            is_done.set()
        replies = [reply for client in clients for reply in client.result()]
        mapped = psutil.Process(http.record.pid).memory_maps
        wait_until(lambda: len([area for area in mapped() if os.environ["FORETYPE_WEIGHTS_CACHE"] in area.path]) == 1)
    assert {(status, usage.get("completion_tokens")) for status, _, usage in replies} == {(200, 300)}
    assert {"first", "second"} <= {model for _, model, _ in replies}
    assert config.read_text() == f"model = '{folder}'  # mine\ndevice = 'cpu'\n"


@pytest.mark.parametrize("broken", [("a",), ("b",), ("a", "b")])
def test_overlapping_changes_leave_only_a_model_that_loads_in_the_file(broken, config, copy):
    folders = [copy(name, is_broken=name in broken) for name in "ab"]
    with serving() as http, ExitStack() as streams:
        with stalled(folders[0]) as wait_for_load:
            replies = [streams.enter_context(ask_to_use(http.record, folders[0]))]
            wait_for_load()
            replies.append(streams.enter_context(ask_to_use(http.record, folders[1])))
            assert saved_model(config) == complete(http).json()["model"] == "first"
        assert [b"Still using" in reply.read() for reply in replies] == [name in broken for name in "ab"]
        expected = next((name for name in "ab" if name not in broken), "first")
        assert saved_model(config) == complete(http).json()["model"] == expected


def test_a_change_whose_caller_has_left_is_dropped(config, copy):
    with serving() as http:
        with stalled(folder := copy("second")) as wait_for_load:
            with ask_to_use(http.record, folder):
                wait_for_load()
            os.mkfifo(copy("queued") / "special_tokens_map.json")  # To load this would take for ever.
            with ask_to_use(http.record, folder.with_name("queued")):
                pass
            assert "changing" in foretype("status").stdout.decode()
        wait_until(lambda: not status_of(http.record.address).activity)
        assert saved_model(config) == complete(http).json()["model"] == "first"


def test_use_loads_a_folder_again_after_its_weights_were_replaced(tmp_path):
    with serving() as http:
        before = complete(http).json()["choices"][0]["text"]
        weights = load_file(path := tmp_path / "first/model.safetensors")
        save_file({name: -tensor if "mlp.down" in name else tensor for name, tensor in weights.items()}, path)
        assert foretype("use", path.parent).returncode == 0
        after = complete(http).json()["choices"][0]["text"]
    with serving() as http:
        assert before != after == complete(http).json()["choices"][0]["text"]


def test_a_members_key_cannot_change_the_model_and_nobody_can_change_a_fixed_one(config, copy, tiny_folder):
    other, before = copy("second"), config.read_text()
    with serving("--api-key", "member") as http:
        reply = http.post(MODEL_PATH, json={"model": str(other)}, headers={"Authorization": "Bearer member"})
        assert (reply.status_code, http.post(MODEL_PATH, json={"model": str(other)}).status_code) == (403, 401)
    with serving("--model", tiny_folder) as http, ask_to_use(http.record, other) as reply:
        assert reply.status_code == 409
    assert config.read_text() == before


def test_an_edit_of_the_file_is_followed(config, copy):
    with serving() as http:
        config.write_text(f"model = '{copy('second')}'\n")
        wait_until(lambda: complete(http).json()["model"] == "second")


def test_an_editor_whose_model_does_not_load_hears_why_and_can_choose_another(config, copy, tmp_path):
    config.write_text("model = './nowhere'\ndevice = 'cpu'\n")
    with Editor(root=tmp_path) as editor:
        wait_until(editor.messages)
        assert "nowhere does not exist" in editor.messages()[0]
        refusal = editor.send("foretype/useModel", {"model": str(copy("broken", is_broken=True))}).result(60)
        assert ("config.json" in refusal["error"]["message"], saved_model(config)) == (True, "nowhere")
        assert editor.call("foretype/useModel", {"model": str(copy("good"))}) == {"message": "The model is now good."}
        wait_until(lambda: "Ready: good" in editor.messages("window/logMessage"))
        assert editor.call("foretype/models", {})["models"][0].keys() == {"name", "description"}
    assert saved_model(config) == "good"


def test_a_server_whose_model_did_not_load_exits_and_is_started_again(config, copy, tmp_path):
    config.write_text("model = './later'\ndevice = 'cpu'\n")
    with Editor(root=tmp_path) as editor:
        wait_until(editor.messages)
        wait_until(lambda: not live_records())
        copy("later")
        buffer = editor.open("x = §")
        wait_until(lambda: buffer.items() is not None and "Ready: later" in editor.messages("window/logMessage"))


def test_a_stopped_server_tells_whoever_is_changing_its_model(config, copy):
    with (
        serving() as http,
        stalled(folder := copy("second")) as wait_for_load,
        ask_to_use(http.record, folder) as reply,
    ):
        wait_for_load()
        os.kill(http.record.pid, signal.SIGTERM)
        assert b"The server stopped while it loaded" in reply.read()
    assert saved_model(config) == "first"


def test_an_edit_model_that_fails_is_logged_and_not_tried_again(config, tiny_folder, tmp_path):
    config.write_text(config.read_text() + f"edit_model = '{tiny_folder}'\n")
    with Editor(root=tmp_path) as editor:
        editor.wait_ready()
    [record] = live_records()
    body = {"path": "a.py", "prefix": "", "region": "a", "suffix": "", "original": "b", "cursor": 0, "history": []}
    headers = {"Authorization": f"Bearer {record.token}"}
    assert httpx.post(record.url + REGION_PATH, json=body, headers=headers, trust_env=False).status_code == 500
    wait_until(lambda: "neither Sweep nor Zeta" in log_path().read_text())
    assert not status_of(record.address).has_edit_model
