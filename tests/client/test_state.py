"""The state folder outlasts a change of the host's name, and keeps apart the machines that share a home."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from foretype.cli.main import main
from foretype.cli.settings import Settings
from foretype.cli.team.certificate import server_certificate
from foretype.client import state
from foretype.client.errors import ServerError
from foretype.client.installs import own_install
from foretype.client.launcher import LaunchCommand, find_server
from foretype.client.records import ServerRecord, live_records, published, records_folder, write_record
from foretype.client.state import index_folder, state_folder
from foretype.lsp.completion.calibration import Calibration
from foretype.lsp.usage import UsageLog
from foretype.protocol import PROTOCOL_VERSION

from support import ROOT

# This keeps a record as 0.5.0 did. With a process id as its second argument, it stands for a server on another machine.
EARLIER_SERVER = """
import fcntl, json, os, pathlib, sys
folder, pid = pathlib.Path(sys.argv[1]), int(sys.argv[2]) or os.getpid()
folder.mkdir(parents=True, exist_ok=True)
fcntl.flock(lock := open(folder / f"{pid}.lock", "w"), fcntl.LOCK_EX)
(folder / f"{pid}.json").write_text(json.dumps({"pid": pid} | json.loads(sys.argv[3])))
print(flush=True)
sys.stdin.read()
"""
FIELDS = {"url": "http://127.0.0.1:1", "version": "0.5.0", "protocol": PROTOCOL_VERSION, "token": "token"}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return tmp_path / "foretype"


@pytest.fixture
def name_host(monkeypatch):
    return lambda name: monkeypatch.setattr(socket, "gethostname", lambda: name)


@pytest.fixture(params=["0123456789abcdef0123456789abcdef\n", ""], ids=["with a machine id", "with none"])
def machine_id(request, tmp_path, monkeypatch):
    (file := tmp_path / "machine-id").write_text(request.param)
    monkeypatch.setattr(state, "_MACHINE_ID_FILES", [file])
    return file


@contextmanager
def server_in(folder, pid=0, **fields):
    command = [sys.executable, "-c", EARLIER_SERVER, folder, str(pid), json.dumps(FIELDS | fields)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def found_server(*, is_new_window=False):
    """The command starts no server, so this raises if it is needed."""
    launch = LaunchCommand([sys.executable, "-c", ""], "0.5.0", "", own_install())
    return asyncio.run(find_server(launch, lambda step: None, is_new_window=is_new_window))


def shown_in_all():
    return sum(count.shown for count in UsageLog().counts(""))


def test_a_new_host_name_loses_nothing_and_starts_no_second_server(machine_id, name_host):
    name_host("laptop.home")
    (log := UsageLog()).shown("go", "model", 0.3)
    log.close()
    before = state_folder(), server_certificate(Settings()).fingerprint
    with server_in(records_folder(), host="laptop.home") as process:
        name_host("dhcp-17.office")
        assert (state_folder(), server_certificate(Settings()).fingerprint, shown_in_all()) == (*before, 1)
        assert found_server().record.pid == process.pid
        assert (main(["stop"]), process.wait(10), live_records()) == (0, -15, [])


def test_machines_with_other_ids_have_other_folders(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "_MACHINE_ID_FILES", [tmp_path / "absent", file := tmp_path / "id"])
    folders = {file.write_text(letter * 32) and state_folder() for letter in "ab"}
    assert (len(folders), any("a" * 12 in folder.name for folder in folders)) == (2, False)


@pytest.mark.parametrize("is_earlier_release", [True, False])
def test_another_machines_server_is_never_used_signalled_or_forgotten(is_earlier_release, machine_id, root):
    folder, fields = (root / "other", {}) if is_earlier_release else (records_folder(), {"host": "other"})
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander,
        server_in(folder, bystander.pid, **fields),
    ):
        assert (live_records(), main(["stop"]), bystander.poll()) == ([], 0, None)
        bystander.kill()
    assert (live_records(), len(list(folder.glob("*.json")))) == ([], 1)  # A network's locks may not show it is alive.


def test_two_containers_with_one_process_id_each_keep_their_record():
    with server_in(records_folder(), 1 << 30, host="other"):
        theirs = (file := records_folder() / f"{1 << 30}.json").read_text()
        with published(record := ServerRecord(pid=1 << 30, **FIELDS)):
            write_record(record.model_copy(update={"fingerprint": "renewed"}))
            assert [record.fingerprint for record in live_records()] == ["renewed"]
        assert (list(records_folder().glob("*.json")), file.read_text()) == ([file], theirs)


@pytest.mark.parametrize("host", ["laptop.home", "an-earlier-name"])
def test_a_running_server_of_the_earlier_release_is_found_and_replaced(host, root, name_host, capsys):
    name_host("laptop.home")
    with server_in(root / host) as process:
        (root / host / "server.log").write_text("its log")
        assert (found_server().record.pid, main(["logs"]), capsys.readouterr().out) == (process.pid, 0, "its log")
        with pytest.raises(ServerError, match="The server ended unexpectedly"):
            found_server(is_new_window=True)
        assert process.wait(10) == -15


def test_what_the_earlier_release_stored_under_several_host_names_carries_over(root, name_host, capsys):
    name_host("second")
    shifts = {"first": {"a": {"go": 0.1, "c": 0.2}, "b": {"go": 0.3}}, "second": {"a": {"go": 0.4}}}
    for time, host in enumerate(shifts):
        (root / host / "index").mkdir(parents=True)
        (root / host / "index/words").write_text(host)
        shutil.copy(ROOT / "tests/cli/stored/usage-1.sqlite", root / host / "usage.sqlite")
        (root / host / "calibration.json").write_text(json.dumps({"version": 1, "shifts": shifts[host]}))
        os.utime(root / host / "calibration.json", (time, time))
    (root / "third").symlink_to("first")
    (log := UsageLog()).shown("rust", "model", 0.3)
    log.close()
    for _ in range(2):  # Nothing is counted twice.
        assert main(["stats", "--days", "100000"]) == 0
        rows = {name: rest for name, *rest in map(str.split, filter(None, capsys.readouterr().out.splitlines()))}
        assert (rows["python"][:4], rows["go"][0], rows["rust"][0]) == (["2", "2", "100%", "34"], "2", "1")
    assert [Calibration().shift(*key) for key in (("a", "go"), ("a", "c"), ("b", "go"))] == [0.4, 0.2, 0.3]
    assert (index_folder() / "words").read_text() == "second"
