"""The commands for living with a server that an editor started, and changing its model."""

import plistlib
import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect

from foretype.cli.commands.models import recommended_model
from foretype.cli.model_setting import write_model
from foretype.cli.user_service import write_service
from foretype.client.records import live_records, records_folder

from support.commands import foretype, wait_until
from support.editor import Editor

pytestmark = pytest.mark.usefixtures("own_servers")


@pytest.fixture(autouse=True)
def config(tiny_folder, tmp_path, monkeypatch):
    (path := tmp_path / "config.toml").write_text(f"model = '{tiny_folder}'  # mine\nmax_tokens = 2\ndevice = 'cpu'\n")
    monkeypatch.setenv("FORETYPE_CONFIG", str(path))
    return path


def printed(*arguments, **options):
    result = foretype(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def started_server(root):
    with Editor(root=root) as editor:
        editor.wait_ready()
    return live_records()[0]


@pytest.mark.slow
def test_status_stop_and_a_log_that_survives_a_restart(tiny_folder, tmp_path):
    assert b"No server is running" in foretype("status").stderr
    for _ in range(2):
        record, status = started_server(tmp_path), printed("status")
        for line in (f"model +{tiny_folder.name}, cpu", f"process +{record.pid},", r"memory +\d+ MB", "server.log"):
            assert re.search(line, status)
        assert ("Stopped" in printed("stop"), live_records()) == (True, [])
    assert printed("logs").count("Foretype is ready") == 2


@pytest.mark.slow
def test_open_shows_the_page_with_its_key_which_is_on_no_command_line(browser, tiny_folder, tmp_path):
    record = started_server(tmp_path)
    target = printed("open", BROWSER="echo").split()[-1]
    assert (record.token in target, (records_folder() / "open.html").stat().st_mode & 0o77) == (False, 0)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(target)
        for _ in range(2):
            expect(page.locator("body")).to_contain_text(tiny_folder.name)
            assert record.token not in page.url
            page.reload()
    assert httpx.get(f"{record.url}/foretype/v1/stats", trust_env=False).status_code == 401


@pytest.mark.slow
def test_a_model_that_does_not_load_leaves_the_working_one_serving(config, tiny_folder, tmp_path):
    record, before = started_server(tmp_path), config.read_text()
    assert b"Did you mean smollm2-135m?" in foretype("use", "smollm2-360m", HF_HUB_OFFLINE=1).stderr
    broken = shutil.copytree(tiny_folder, tmp_path / "broken")
    (broken / "config.json").write_text((broken / "config.json").read_text().replace(": 80,", ": 96,"))
    assert f"Still using {tiny_folder.name}" in foretype("use", broken).stderr.decode()
    assert config.read_text() == before
    shutil.copy(tiny_folder / "config.json", broken)
    for model in (broken, tiny_folder):
        assert printed("use", model) == f"The model is now {model.name}.\n"
    config.write_text(before.replace(str(tiny_folder), "./nowhere"))
    wait_until(lambda: re.search("notice .*nowhere", printed("status")))
    with Editor(root=tmp_path) as editor:
        wait_until(editor.messages)
        assert f"Still using {tiny_folder.name}" in editor.messages()[0]
    assert live_records() == [record]


@pytest.mark.slow
def test_with_no_server_use_loads_the_model_before_it_writes_the_setting(config, tiny_folder, tmp_path):
    broken, before = shutil.copytree(tiny_folder, tmp_path / "broken"), config.read_text()
    (broken / "config.json").write_text((broken / "config.json").read_text().replace(": 80,", ": 96,"))
    assert (foretype("use", broken).returncode, config.read_text()) == (1, before)
    assert b"nosuch.gguf does not exist" in foretype("use", "nosuch.gguf").stderr


def test_writing_the_model_keeps_a_files_line_ends_permissions_and_link(tmp_path):
    (real := tmp_path / "real.toml").write_bytes(b"\xef\xbb\xbf# Mine\r\nport = 1\r\n")
    real.chmod(0o600)
    (link := tmp_path / "link.toml").symlink_to(real)
    write_model(link, 'a "b"')
    assert real.read_bytes() == b'# Mine\r\nport = 1\r\nmodel = "a \\"b\\""\r\n'
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.slow
def test_chat_starts_a_server_and_its_chat_model(config, instruct_folder):
    assert b"No chat model is set" in foretype("chat", "Hello").stderr
    config.write_text(
        config.read_text().replace("= 2", "= 24") + f"chat_model = '{instruct_folder}'\ntemperature = 0\n"
    )
    assert "Paris" in printed("chat", "What is the capital of this country?", stdin=b"France")


@pytest.mark.slow
def test_a_service_is_written_once_with_its_paths_quoted(config, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    odd = shutil.copy(config, tmp_path / "50% $off.toml")
    assert "systemctl --user" in printed("setup", "service", "--config", odd)
    assert (
        f'"serve" "--config" "{tmp_path}/50%% $$off.toml"\n' in (tmp_path / "systemd/user/foretype.service").read_text()
    )
    assert b"exists, with other contents" in foretype("setup", "service").stderr
    assert "launchctl" in write_service(["a b", "<c>"], "darwin")
    agent = plistlib.loads((tmp_path / "Library/LaunchAgents/foretype.plist").read_bytes())
    assert agent["ProgramArguments"] == ["a b", "<c>"]


@pytest.mark.parametrize(
    ("gigabytes", "cores", "has_gpu", "ending"),
    [
        (24, 4, True, "-7b"),
        (8, 4, True, "1.5b"),
        (64, 16, False, "1.5b"),
        (64, 4, False, "0.5b"),
        (0.4, 16, False, "135m"),
    ],
)
def test_the_recommendation_follows_the_memory_the_cores_and_the_gpu(gigabytes, cores, has_gpu, ending):
    assert recommended_model(gigabytes * 1e9, cores, has_gpu).endswith(ending)


@pytest.mark.slow
def test_stats_count_what_was_shown_and_accepted_and_keep_no_code(script, tiny_folder, tmp_path):
    script.reply = "private_name(1)\n"
    with Editor("--server", script.url, root=tmp_path) as editor:
        editor.wait_ready()
        assert editor.open("x = §", "first.go", "go").items()
        [item] = editor.open("y = §", "second.py", "python").items()
        editor.call("workspace/executeCommand", item["command"])
        buffer = editor.open("z = §", "third.rb", "ruby")
        for edit in ("p", "r", "ivate", "_name"):  # Two keys, and then a word is accepted twice.
            assert buffer.items()
            buffer.type(edit)
        editor.call("shutdown")
        editor.notify("exit")
        editor.process.wait(60)
    rows = {words[0]: words[1:5] for words in map(str.split, printed("stats").splitlines()) if words}
    assert rows["all"] == rows[tiny_folder.name] == ["3", "2", "67%", "25"]
    assert rows["ruby"] == ["1", "1", "100%", "10"]
    assert (rows["go"], rows["python"]) == (["1", "0", "0%", "0"], ["1", "1", "100%", "15"])
    stored = (path := records_folder() / "usage.sqlite").read_bytes()
    assert not re.search(b"private_name|second", stored)
    path.write_text("rubbish" * 100)
    assert b"Delete it" in foretype("stats").stderr
