import http.server
import shutil
import socket
import threading
from importlib import metadata

import pytest

from foretype.cli.commands.doctor import install
from foretype.cli.main import main
from foretype.client.records import ServerRecord, published
from foretype.engine.backend import EngineError
from foretype.models import footprint
from foretype.server.guards.access import EditorTokenGuard

from support.commands import foretype, foretype_serve, ready_url
from support.scripted_model import scripted
from support.slots import unload


def findings(printed):
    rows = [(line[:6].strip(), line[6:18].strip(), line[18:]) for line in printed.splitlines()[:-2]]
    return {subject: f"{verdict}: {text}" for verdict, subject, text in rows}


@pytest.fixture
def doctor(capsys, monkeypatch, own_servers):
    """Gives the checks that did not pass, by subject."""
    monkeypatch.setattr(install, "_IMPORTS", "import json")

    def run(*flags):
        code = main(["doctor", *map(str, flags)])
        found = {key: text for key, text in findings(capsys.readouterr().out).items() if text.startswith("FAIL")}
        assert code == bool(found)
        return found

    return run


@pytest.fixture
def closed_port():
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield taken.getsockname()[1]


def test_the_command_passes_a_real_server_and_then_names_the_cure_for_each_mishap(
    real_folder, closed_port, own_servers
):
    with foretype_serve("--model", real_folder, "--port", 0, "--context", 256) as server:
        url = ready_url(server)
        healthy, lost = foretype("doctor"), foretype("doctor", "--server", f"127.0.0.1:{closed_port}")
    assert (healthy.returncode, lost.returncode) == (0, 1)
    found = findings(healthy.stdout.decode())
    assert list(found) == ["install", "settings", "device", "model", "memory", "server", "completion"]
    assert (url in found["server"], "a + b" in found["completion"]) == (True, True)
    assert f"your server is running at {url}" in findings(lost.stdout.decode())["server"]

    stopped = findings(foretype("doctor", "--port", closed_port, "--model", "./nowhere").stdout.decode())
    assert "Start the server with `foretype serve`" in stopped["server"]
    assert stopped["model"].startswith("FAIL: nowhere does not exist. Give --model a folder")


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("http://127.0.0.1:{port}/v1/completions", "the server answers at http://127.0.0.1:{port}."),
        ("https://127.0.0.1:{port}", "the server answers at http://127.0.0.1:{port}."),
        ("http://127.0.0.1:{closed}", "or correct the URL in --server"),
        ("ftp://127.0.0.1", "Write it as http://host:8978"),
    ],
)
def test_a_wrong_url_gets_its_cure(url, cure, doctor, script, closed_port):
    ports = {"port": script.url.rpartition(":")[2], "closed": closed_port}
    [(subject, text)] = doctor("--server", url.format(**ports)).items()
    assert (subject, cure.format(**ports) in text) == ("server", True), text


@pytest.mark.parametrize("body", [b"<html>\x1b[2J", b'{"status": "ok"}'])
def test_another_program_on_the_port_is_not_taken_for_ours(body, doctor):
    class Stranger(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Stranger) as stranger:
        threading.Thread(target=stranger.serve_forever, daemon=True).start()
        text = doctor("--port", stranger.server_port)["server"]
        stranger.shutdown()
    assert "is not Foretype. Start `foretype serve` with another --port." in text


def test_the_servers_own_troubles_get_their_cures(doctor, script):
    def fail(call):
        raise EngineError("The output is not finite. Use --dtype float32.")

    assert "The model wrote nothing" in doctor("--server", script.url)["completion"]
    script.reply = fail
    assert "500. The output is not finite. Use --dtype" in doctor("--server", script.url)["completion"]
    unload(script.service, "Downloading")
    assert "still loading (Downloading)" in doctor("--server", script.url)["server"]
    script.service.has_crashed = True
    assert "restart it" in doctor("--server", script.url)["server"]


def test_an_editors_server_is_found_with_its_token(doctor, tiny_folder):
    with scripted(tiny_folder, guard=lambda app: EditorTokenGuard(app, "token")) as script:
        script.reply = " a"
        assert "needs a key" in doctor("--server", script.url)["server"]
        with published(ServerRecord(url=script.url, pid=1 << 30, version="0", token="token")):
            assert doctor() == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "content", "cure"),
    [
        ("config.json", None, "has no config.json"),
        ("model.safetensors", None, "has no weights"),
        ("model.safetensors", b"cut", "download it again"),
        ("tokenizer.json", None, "--tokenizer"),
    ],
)
def test_a_broken_model_folder_gets_its_cure(file, content, cure, doctor, script, tiny_folder, tmp_path):
    script.reply, folder = " a", shutil.copytree(tiny_folder, tmp_path / "model")
    assert doctor("--model", folder, "--server", script.url) == {}
    (folder / file).write_bytes(content) if content else (folder / file).unlink()
    assert cure in doctor("--model", folder, "--server", script.url)["model"]


def test_the_machines_troubles_get_their_cures(doctor, closed_port, monkeypatch):
    assert "--device" in doctor("--port", closed_port, "--device", "cuda:99")["device"]
    assert "--port cannot be" in doctor("--port", "eighty")["settings"]
    monkeypatch.setattr(footprint, "free_bytes", lambda devices: 6.5e9)
    assert "Use --dtype int4" in doctor("--port", closed_port, "--model", "codegen-6b", "--device", "cpu")["memory"]


@pytest.mark.parametrize(
    "flags", [("--host", "0.0.0.0"), ("--chat-template", "./nope"), ("--context", "999"), ("--tokenizer", "./nope")]
)
def test_what_serve_would_refuse_fails(flags, doctor, script, tiny_folder):
    script.reply = " a"
    [text] = doctor("--model", tiny_folder, "--server", script.url, *flags).values()
    assert flags[0] in text


def test_a_port_that_is_set_is_the_one_checked(doctor, script, closed_port, monkeypatch):
    monkeypatch.setenv("FORETYPE_PORT", str(closed_port))
    with published(ServerRecord(url=script.url, pid=1 << 30, version="0")):
        assert f"your server is running at {script.url}" in doctor()["server"]


def test_a_broken_install_is_named(doctor, closed_port, monkeypatch):
    monkeypatch.setattr(install, "_IMPORTS", "import no_such_library")
    assert "No module named 'no_such_library'" in doctor("--port", closed_port)["install"]
    monkeypatch.setattr(metadata, "requires", lambda name: ["numpy<1", "absent>=1", "other; extra == 'dev'"])
    text = doctor("--port", closed_port)["install"]
    assert ("but <1 is needed; absent is missing." in text, "pip install" in text) == (True, True)


def test_an_install_may_lack_torch(monkeypatch):
    def version(name):
        if name != "foretype":
            raise metadata.PackageNotFoundError
        return "1"

    monkeypatch.setattr(metadata, "requires", lambda name: ["torch>=2", "transformers>=5"])
    monkeypatch.setattr(metadata, "version", version)
    monkeypatch.setattr(install, "_import_error", lambda: "")
    assert install.check_install().verdict == "ok"


def test_no_server_is_no_fault_unless_one_was_named(doctor, closed_port, tiny_folder, monkeypatch):
    for port in (closed_port, 0):
        monkeypatch.setenv("FORETYPE_PORT", str(port))
        assert doctor("--model", tiny_folder) == {}
    assert list(doctor("--model", tiny_folder, "--port", closed_port)) == ["server"]
