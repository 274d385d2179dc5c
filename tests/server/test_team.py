"""A server on all interfaces, with TLS and named keys, and the clients that its members use."""

import json
import os
import pty
import re
import signal
import socket
import stat
import subprocess
import sys
import time
import tomllib
from contextlib import contextmanager
from pathlib import Path

import httpx
import openai
import pytest

from foretype.cli import backends
from foretype.cli.addresses import locate_server, running_servers
from foretype.cli.main import main
from foretype.cli.model_setting import write_model
from foretype.cli.settings import Settings
from foretype.cli.team.certificate import server_certificate
from foretype.client.tls import tls_context
from foretype.errors import UsageError
from foretype.server.listener import Listener

from support import ROOT
from support.commands import FORETYPE, foretype, foretype_serve, ready_url, wait_until
from support.editor import Editor
from support.neovim import MARKS, ghost, neovim, press, saved
from support.network import isolated

pytestmark = [*MARKS[1:], pytest.mark.usefixtures("own_servers")]

OTHER_FINGERPRINT = ":".join(["AB"] * 32)


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    (tmp_path / "config/foretype").mkdir(parents=True)
    return tmp_path / "config/foretype/config.toml"


def certificate_in(folder, name="localhost", passphrase=None):
    """Another program's certificate, with the fingerprint as that program gives it."""
    folder.mkdir(exist_ok=True)
    path, key = folder / "cert.pem", folder / "key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-subj", "/CN=test", "-out", path, "-keyout", key]
    command += [
        "-addext",
        f"subjectAltName=DNS:{name}",
        *(["-passout", f"pass:{passphrase}"] if passphrase else ["-nodes"]),
    ]
    subprocess.run(command, check=True, capture_output=True)
    shown = subprocess.check_output(["openssl", "x509", "-noout", "-fingerprint", "-sha256", "-in", path], text=True)
    return path, key, shown.strip()


def banner(server, last):
    """Reads what `serve` prints after its URL, up to the line that begins with `last`."""
    lines = {}
    while last not in lines:
        name, _, value = server.stdout.readline().strip().partition(" ")
        lines[name] = value
    return lines


@contextmanager
def recording_server(certificate=None):
    """It keeps as `paths` the path of each request that reaches it, and answers none as Foretype does."""
    paths = []

    async def app(scope, receive, send):
        paths.append(scope["path"])
        await send({"type": "http.response.start", "status": 404})
        await send({"type": "http.response.body"})

    listener = Listener(app, "127.0.0.1", 0, certificate and certificate.context)
    try:
        listener.paths = paths
        yield listener
    finally:
        listener.drain(10)


def test_a_blocking_client_checks_the_pin_too():
    certificate = server_certificate(Settings())
    with recording_server(certificate) as server:
        with pytest.raises(httpx.ConnectError, match="another fingerprint"):
            httpx.get(f"{server.url}/refused", verify=tls_context(OTHER_FINGERPRINT), trust_env=False)
        httpx.get(f"{server.url}/sent", verify=tls_context(certificate.fingerprint), trust_env=False)
    assert server.paths == ["/sent"]


@pytest.mark.slow
@isolated
def test_neovim_and_the_openai_sdk_complete_over_tls_until_a_key_is_revoked(real_folder, tmp_path, monkeypatch):
    admin = {name: os.environ[name] for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME")}
    alice = foretype("keys", "add", "alice").stdout.decode()
    with foretype_serve("--model", real_folder, "--host", "0.0.0.0") as server:
        assert ready_url(server) == "https://127.0.0.1:8978"
        printed, bob = banner(server, "fingerprint"), tomllib.loads(foretype("keys", "add", "bob").stdout.decode())
        assert bob["server"] == f"https://{socket.gethostname().lower()}:8978"
        assert bob["server_fingerprint"] == tomllib.loads(alice)["server_fingerprint"] == printed["fingerprint"]
        assert stat.S_IMODE(Path(printed["certificate"]).with_name("key.pem").stat().st_mode) == 0o600
        assert b"FAIL  server" not in foretype("doctor").stdout

        # Alice has a home of her own, and calls the server by an address that its certificate does not name.
        for name in admin:
            monkeypatch.setenv(name, str(tmp_path / "alice"))
        (config := tmp_path / "alice/foretype/config.toml").parent.mkdir(parents=True)
        config.write_text(alice.replace(bob["server"], "https://127.0.0.9:8978"))
        with monkeypatch.context() as patch:
            patch.setenv("SSL_CERT_FILE", printed["certificate"])
            patch.setenv("no_proxy", "*")
            sdk = openai.OpenAI(base_url="https://localhost:8978/v1", api_key=bob["api_key"])

        def from_sdk():
            return sdk.completions.create(model="any", prompt="import numpy as", max_tokens=1).choices[0].text

        with sdk, neovim(path := tmp_path / "a.py", "import numpy\n") as nvim:
            press(nvim, "A a")
            ghost(nvim)
            assert (saved(nvim, path, "<Tab>"), from_sdk()) == ("import numpy as np\n", " np")
            assert foretype("keys", "revoke", "bob", **admin).returncode == 0
            time.sleep(5)
            with pytest.raises(openai.AuthenticationError):
                from_sdk()
            press(nvim, "oimport pandas a")
            ghost(nvim)
            assert saved(nvim, path, "<Tab>").startswith("import numpy as np\nimport pandas as pd\n")

        status = foretype("status").stdout.decode()
        assert all(part in status for part in ("https://127.0.0.9:8978", f"alice, from api_key in {config}", "pinned"))
        listed = foretype("keys", "list", **admin).stdout.decode().splitlines()
        rows = {name: cells for name, *cells in (re.split(r"\s\s+", line) for line in listed)}
        assert rows["bob"] == ["not in the file", time.strftime("%Y-%m-%d"), "1", "3", "1", "0", "0"]
        assert (rows["alice"][0], int(rows["alice"][2]) >= 2, rows["alice"][-1]) == ("hashed", True, "2")

        foretype("keys", "revoke", "alice", **admin)
        wait_until(lambda: foretype("status").returncode == 1)
        assert f"refused the key from api_key in {config}" in foretype("status").stderr.decode()
        plain = foretype("doctor", "--server", "http://127.0.0.1:8978")
        assert b"speaks TLS" in plain.stdout
        server.terminate()
        log = server.communicate()[1]
    assert (server.returncode, "key=alice" in log, "key=bob" in log, bob["api_key"] in log) == (0, True, True, False)
    assert "Traceback" not in log


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pin", "message"), [(OTHER_FINGERPRINT, "does not have the certificate"), ("", "Set server_fingerprint")]
)
def test_a_server_that_is_not_the_pinned_one_is_sent_nothing(pin, message, tmp_path, monkeypatch):
    with recording_server(certificate := server_certificate(Settings())) as server:
        url, paths = server.url, server.paths
        monkeypatch.setenv("FORETYPE_SERVER", url)
        monkeypatch.setenv("FORETYPE_SERVER_FINGERPRINT", pin)
        with Editor(root=tmp_path) as editor:
            assert editor.open("x = §").texts() == []
            wait_until(editor.messages)
            assert message in editor.messages()[0]
        for command in (["status"], ["chat", "why?"], ["doctor"]):
            ran = foretype(*command)
            assert (ran.returncode, message in (ran.stdout + ran.stderr).decode()) == (1, True)
        assert (foretype("open").returncode, paths) == (1, [])
        foretype("chat", "why?", FORETYPE_SERVER_FINGERPRINT=certificate.fingerprint)
        assert paths == ["/foretype/v1/status"]


def test_a_pin_outranks_an_authority_that_the_machine_trusts(monkeypatch, capsys):
    with recording_server(certificate := server_certificate(Settings())) as server:
        url, paths = server.url, server.paths
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
        assert (main(["status", "--server", url, "--server-fingerprint", OTHER_FINGERPRINT]), paths) == (1, [])


def test_an_idle_tls_client_is_not_a_request_to_wait_for():
    with httpx.Client(verify=False, trust_env=False) as http, recording_server(server_certificate(Settings())) as found:
        assert http.get(found.url).status_code == 404
        assert found.drain(0.3)
        http.close()


def test_https_to_a_plain_server_names_the_cause(capsys):
    with recording_server() as server:
        assert main(["status", "--server", server.url.replace("http", "https")]) == 1
    assert "does not speak TLS" in capsys.readouterr().err


@pytest.mark.slow
def test_a_given_certificate_is_served_and_read_again_at_sighup(tiny_folder, tmp_path):
    path, key, first = certificate_in(tmp_path)
    with foretype_serve("--model", tiny_folder, "--port", 0, "--tls-cert", path, "--tls-key", key) as server:
        url = ready_url(server)
        assert first.endswith(banner(server, "fingerprint")["fingerprint"])

        def is_reached(pin):
            return main(["status", "--server", url, "--server-fingerprint", pin]) == 0

        key.write_text("half written")
        server.send_signal(signal.SIGHUP)
        wait_until(lambda: "stays in use" in server.stderr.readline())
        assert is_reached(first)
        *_, second = certificate_in(tmp_path)
        server.send_signal(signal.SIGHUP)
        wait_until(lambda: is_reached(second))
        assert not is_reached(first)
        wait_until(lambda: second.partition("=")[2].encode() in foretype("status").stdout)
        assert b"FAIL  server" not in foretype("doctor").stdout


@pytest.mark.slow
def test_sighup_ends_a_server_only_when_its_terminal_has_closed(tiny_folder):
    ours, theirs = pty.openpty()
    command = [FORETYPE, "serve", "--model", tiny_folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, text=True) as server:
        try:
            os.close(theirs)
            url = ready_url(server)
            server.send_signal(signal.SIGHUP)
            with pytest.raises(subprocess.TimeoutExpired):
                server.wait(2)
            assert httpx.get(f"{url}/health", trust_env=False).is_success
            os.close(ours)
            server.send_signal(signal.SIGHUP)
            server.wait(60)
        finally:
            server.kill()


@pytest.mark.slow
@isolated
@pytest.mark.parametrize(("flags", "scheme"), [([], "https"), (["--no-tls"], "http")])
def test_the_images_health_check_and_the_owners_editor_need_no_settings(flags, scheme, tiny_folder, tmp_path):
    check = json.loads(re.search(r"HEALTHCHECK .* CMD (.*)", (ROOT / "Dockerfile").read_text())[1])

    def is_healthy():
        return subprocess.run([sys.executable, *check[1:]], capture_output=True).returncode == 0

    assert not is_healthy()
    with foretype_serve("--model", tiny_folder, *flags, FORETYPE_HOST="0.0.0.0", FORETYPE_API_KEY="a") as server:
        assert (ready_url(server), is_healthy()) == (f"{scheme}://127.0.0.1:8978", True)
        with httpx.Client(base_url=f"{scheme}://127.0.0.9:8978", verify=False, trust_env=False) as http:
            asked = [http.get("/v1/models", headers={"Authorization": f"Bearer {key}", "Host": "box"}) for key in "ab"]
        assert [reply.status_code for reply in asked] == [200, 401]
        with Editor(root=tmp_path) as editor:
            editor.open("x = §")
            editor.wait_ready()


@pytest.mark.slow
def test_api_key_guards_serve_although_server_is_set(tiny_folder, own_settings):
    own_settings.write_text("server = 'https://box:8978'\napi_key = 'theirs'")
    with foretype_serve("--model", tiny_folder, "--port", 0) as server:
        url = f"{ready_url(server)}/v1/models"
        headers = [{}, {"Authorization": "Bearer theirs"}]
        assert [httpx.get(url, headers=key, trust_env=False).status_code for key in headers] == [401, 200]


@pytest.mark.slow
def test_another_user_of_an_open_server_cannot_probe_the_owners_cache(tiny_folder):
    with foretype_serve("--model", tiny_folder, "--port", 0) as server:
        url, [record] = f"{ready_url(server)}/v1/completions", running_servers()
        body = {"prompt": "private = 1\n" * 9, "max_tokens": 1}
        replies = [
            httpx.post(url, json=body, headers={"Authorization": f"Bearer {key}"}, trust_env=False).json()
            for key in (record.address.key or "none", record.address.key or "none", "other")
        ]
    assert [reply["usage"]["prompt_tokens_details"]["cached_tokens"] > 0 for reply in replies] == [False, True, False]


@pytest.mark.parametrize("address", ["10.0.0.5:6379", "auto"])
def test_a_ray_cluster_gets_no_code_unencrypted(address, monkeypatch):
    monkeypatch.setattr(backends, "check_ray", lambda _: None)  # Ray need not be installed.
    with pytest.raises(UsageError, match="RAY_USE_TLS"):
        backends.check_backend(Settings(replicas=1, ray_address=address))
    backends.check_backend(Settings(replicas=1, ray_address=address, allow_http=True))
    backends.check_backend(Settings(replicas=1, ray_address="127.0.0.1:6379"))


def test_the_certificate_is_made_once_and_a_name_that_it_lacks_is_reported(caplog):
    first = server_certificate(Settings(host="10.1.2.3", allow_host=("Box.example:8978", "*")))
    assert {"box.example", "10.1.2.3", "localhost", "::1", socket.gethostname().lower()} <= {*first.names}
    assert (server_certificate(Settings(host="0.0.0.0")).fingerprint, caplog.text) == (first.fingerprint, "")
    assert server_certificate(Settings(host="10.9.9.9")).fingerprint == first.fingerprint
    assert "does not name 10.9.9.9" in caplog.text


def test_a_service_that_may_not_list_its_addresses_still_gets_a_certificate(monkeypatch):
    def refuse():
        raise OSError(97, "Address family not supported by protocol")

    monkeypatch.setattr("psutil.net_if_addrs", refuse)
    assert "localhost" in server_certificate(Settings()).names


@pytest.mark.parametrize("form", ["{}", "fingerprint {}", "sha256 Fingerprint={}", " SHA256:{} "])
def test_a_fingerprint_may_be_pasted_as_any_program_prints_it(form):
    for digits in (OTHER_FINGERPRINT, OTHER_FINGERPRINT.replace(":", "").lower()):
        flags = {"server": "https://box", "server_fingerprint": form.format(digits)}
        assert locate_server(flags).fingerprint == OTHER_FINGERPRINT


@pytest.mark.slow
def test_eval_says_that_a_certificate_is_not_trusted(tmp_path):
    (tmp_path / "a.py").write_text("def area(width, height):\n    result = width * height\n    return result\n")
    with recording_server(server_certificate(Settings())) as server:
        assert b"SSL_CERT_FILE" in foretype("eval", "a.py", "--url", server.url, cwd=tmp_path).stderr
        assert server.paths == []


def test_faulty_certificates_are_refused_with_their_cause(tmp_path, capsys):
    path, key, _ = certificate_in(tmp_path)
    locked, locked_key, _ = certificate_in(tmp_path / "locked", passphrase="secret")
    _, other_key, _ = certificate_in(tmp_path / "other")
    for flags, cause in [
        (["--tls-cert", path], "go together"),
        (["--tls-cert", path, "--tls-key", key, "--no-tls"], "contradict"),
        (["--tls-cert", key, "--tls-key", path], "is not a certificate"),
        (["--tls-cert", path, "--tls-key", other_key], "is not the private key"),
        (["--tls-cert", path, "--tls-key", tmp_path / "none"], f"Cannot read {tmp_path / 'none'}"),
        (["--tls-cert", locked, "--tls-key", locked_key], "has a passphrase"),
    ]:
        assert (main(["keys", "add", "alice", *map(str, flags)]), cause in capsys.readouterr().err) == (1, True)


@pytest.mark.parametrize(
    ("flags", "url"),
    [
        ({"server": "box:8978"}, "https://box:8978"),
        ({"server": "box:8978", "allow_http": True}, "http://box:8978"),
        ({"server": "http://10.1.2.3", "allow_http": True}, "http://10.1.2.3"),
        *(({"server": host}, f"http://{host}") for host in ("localhost:1", "127.0.0.2:1", "[::1]:1")),
    ],
)
def test_plain_http_is_for_this_machine_or_for_those_who_ask(flags, url):
    assert locate_server(flags).url == url


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        *(({"server": f"{url}:8978"}, "allow_http") for url in ("http://box", "HTTP://10.1.2.3", "http://localhost.x")),
        ({"server": "http://box", "allow_http": True, "server_fingerprint": OTHER_FINGERPRINT}, "https://"),
        ({"server": "https://box", "server_fingerprint": OTHER_FINGERPRINT[:-3]}, "64 hexadecimal"),
    ],
)
def test_settings_that_would_expose_the_code_are_refused(flags, cure):
    with pytest.raises(UsageError, match=cure):
        locate_server(flags)


@pytest.mark.slow
@isolated
def test_neither_an_upstream_nor_eval_gets_code_unencrypted(tiny_folder, tmp_path):
    (tmp_path / "a.py").write_text("def area(width, height):\n    result = width * height\n    return result\n")
    for command in (["serve", "--model", tiny_folder, "--upstream"], ["eval", "a.py", "--url"]):
        ran = foretype(*command, "http://box.invalid:8000/v1", cwd=tmp_path)
        assert (ran.returncode, b"--allow-http" in ran.stderr) == (1, True)


def test_a_refused_key_is_traced_to_where_it_was_set(own_settings, tmp_path, monkeypatch):
    (file := tmp_path / "keys").write_text("# mine\n0123456789abcdef\n")
    own_settings.write_text("server = 'https://box'")
    assert (
        f"needs a key. Ask its admin for one, and set it as api_key in {own_settings}" in locate_server({}).key_refusal
    )
    assert f"from line 2 of {file}" in locate_server({"api_key_file": file}).key_refusal
    monkeypatch.setenv("FORETYPE_API_KEY", "key")
    assert "from FORETYPE_API_KEY" in locate_server({}).key_refusal


def test_a_settings_file_is_private_if_we_create_it_or_it_holds_a_key(own_settings):
    write_model(own_settings, "smollm2-135m")
    modes = [own_settings.stat().st_mode]
    for text in ("port = 1", "api_key = 'key'"):
        own_settings.write_text(text)
        own_settings.chmod(0o644)
        locate_server({})
        modes.append(own_settings.stat().st_mode)
    assert list(map(stat.S_IMODE, modes)) == [0o600, 0o644, 0o600]
