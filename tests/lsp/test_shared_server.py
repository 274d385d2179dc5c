"""The server that editors find or start for themselves."""

import os
import shutil
import signal
import stat

import httpx
import psutil
import pytest

from foretype.cli.addresses import locate_server
from foretype.client.installs import Install
from foretype.client.launcher import would_start
from foretype.client.records import ServerRecord, live_records, published, records_folder
from foretype.protocol import PROTOCOL_VERSION

from support import ROOT
from support.commands import foretype_serve, ready_url, wait_until
from support.editor import Editor, end_servers

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_servers")]


@pytest.fixture(autouse=True)
def config(tiny_folder, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("settings") / "config.toml"
    path.write_text(f"model = '{tiny_folder}'\nmax_tokens = 2\ndevice = 'cpu'\n")
    monkeypatch.setenv("FORETYPE_CONFIG", str(path))
    return path


def is_served(buffer):
    buffer.type("1")
    return bool(buffer.items()) or "not_ready" not in buffer.editor.messages("window/logMessage")[-1]


def test_editors_started_together_share_one_private_server_that_outlives_them(tmp_path):
    first, second, third = (Editor(root=tmp_path) for _ in range(3))
    with first, second, third:
        for editor in (first, second, third):
            editor.wait_ready()
            assert is_served(editor.open("x = §"))
        children = [child for one in (first, second, third) for child in psutil.Process(one.process.pid).children()]
        [record] = live_records()
        assert [child.pid for child in children] == [record.pid]
        assert children[0].cwd() == str(records_folder())
        kinds = [progress["value"]["kind"] for progress in first.said("$/progress")]
        assert (kinds[0], kinds[-1]) == ("begin", "end")
    for path in (records_folder(), records_folder() / f"{record.pid}.json"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    with httpx.Client(base_url=record.url, trust_env=False) as http:
        keys = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {record.token}"}]
        codes = [http.post("/v1/completions", json={"prompt": "a"}, headers=key).status_code for key in keys]
        assert (codes, http.get("/health").status_code) == ([401, 401, 200], 200)


def test_a_server_that_the_user_started_is_found(tmp_path):
    with foretype_serve("--port", 0) as server:
        url = ready_url(server)
        with Editor(root=tmp_path) as editor:
            editor.wait_ready()
            assert is_served(editor.open("x = §"))
        assert [record.url for record in live_records()] == [url]
        server.terminate()
        server.wait(60)
        assert list(records_folder().glob("*.json")) == []


def test_an_idle_or_killed_server_is_replaced_without_a_word(tmp_path):
    with Editor(root=tmp_path, FORETYPE_IDLE_MINUTES=0.04) as editor:
        editor.wait_ready()
        buffer, pids = editor.open("x = §"), {live_records()[0].pid}
        wait_until(lambda: not live_records())
        wait_until(lambda: is_served(buffer))
        [record] = live_records()
        os.kill(record.pid, signal.SIGKILL)
        wait_until(lambda: not record.is_alive)
        wait_until(lambda: is_served(buffer))
        assert len(pids | {record.pid, live_records()[0].pid}) == 3
        assert editor.messages() == []


def test_a_dead_servers_port_is_not_trusted(script, tmp_path):
    stale = ServerRecord(url=script.url, pid=os.getpid(), version="0.2.0")
    (records_folder() / f"{stale.pid}.json").write_text(stale.model_dump_json())
    (records_folder() / "1.json").write_text("{")
    with Editor(root=tmp_path) as editor:
        editor.wait_ready()
        assert is_served(editor.open("x = §"))
    assert script.every_call == []


@pytest.mark.parametrize("change", ["settings", {"version": "0.0.1"}, {"protocol": 0}, {"protocol": 99}], ids=str)
def test_a_new_window_replaces_an_outdated_server_and_the_old_window_follows(change, config, tmp_path):
    with Editor(root=tmp_path) as old:
        old.wait_ready()
        [before] = live_records()
        if change == "settings":
            config.write_text(config.read_text() + "top_k = 1\n")
        else:
            older = before.model_copy(update=change)
            (records_folder() / f"{before.pid}.json").write_text(older.model_dump_json())
        with Editor(root=tmp_path) as new:
            new.wait_ready()
            [after] = live_records()
            assert after.pid != before.pid
            wait_until(lambda buffer=old.open("x = §"): is_served(buffer))  # noqa: B008
            assert live_records() == [after]


def install(folder):
    """Gives the variables that make a language server, and the server that it starts, run from a new copy."""
    shutil.copytree(ROOT / ".dev/foretype", folder / "foretype")
    return {"PYTHONPATH": folder}


def test_an_update_of_the_same_version_replaces_the_server_once(tmp_path):
    def server_of(editor):
        editor.wait_ready()
        [record] = live_records()
        return record

    earlier, later = tmp_path / "earlier", tmp_path / "later"
    with Editor(root=tmp_path, **install(earlier)) as old:
        first = server_of(old)
        with Editor(root=tmp_path, **install(later)) as new:
            second = server_of(new)
            assert (second.version, second.install.file.startswith(str(later))) == (first.version, True)
            buffers = old.open("x = §"), new.open("x = §")
            for buffer in buffers * 2:
                wait_until(lambda buffer=buffer: is_served(buffer))
            with Editor(root=tmp_path, PYTHONPATH=earlier) as another_old:
                assert server_of(another_old) == second

        shutil.rmtree(later)  # It is installed again in the same folder.
        with Editor(root=tmp_path, **install(later)) as again:
            assert server_of(again).pid != second.pid

        shutil.rmtree(earlier)
        end_servers()
        wait_until(lambda: is_served(buffers[0]) or old.messages())
        assert old.messages() == [
            "Foretype: This copy was updated or removed after the window opened. Restart your editor."
        ]


@pytest.mark.parametrize(
    ("token", "is_deleted", "is_new_window", "is_replaced"),
    [("t", True, True, True), ("t", False, True, False), ("t", True, False, False), ("", True, True, False)],
)
def test_a_later_install_loses_its_server_only_if_it_is_deleted(
    token, is_deleted, is_new_window, is_replaced, tmp_path
):
    (file := tmp_path / "installs.py").touch()
    launch, theirs = locate_server({}), Install(str(file), file.stat().st_ctime_ns)
    if is_deleted:
        file.unlink()
    same = {"version": launch.version, "protocol": PROTOCOL_VERSION, "settings_digest": launch.settings_digest}
    with published(ServerRecord(url="http://127.0.0.1:1", pid=0, token=token, install=theirs, **same)):
        assert would_start(launch, is_new_window=is_new_window) == is_replaced


def test_a_workspace_cannot_supply_the_servers_code(tmp_path):
    for name in ("foretype", "fastapi"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    with Editor(root=tmp_path) as editor:
        editor.wait_ready()
    assert not (tmp_path / "ran").exists()
