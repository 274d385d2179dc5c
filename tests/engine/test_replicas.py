"""`serve --replicas`. The tests marked `ray` start real clusters, each in a network that has loopback alone."""

import hashlib
import ipaddress
import json
import os
import random
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pytest

from foretype.cli.backends import replica_share
from foretype.engine.replicas.backend import routing_key
from foretype.engine.replicas.cluster import RAY_RELEASE
from foretype.engine.replicas.deployment import ReplicaResources
from foretype.models.options import LoadOptions
from foretype.models.prompts.prompt import Document

from support import ROOT
from support.commands import foretype, foretype_serve, ready_url, wait_until
from support.engines import served
from support.network import isolated
from support.tiny_models import VOCAB_SIZE, random_model, save, stdlib

ENDLESS = {"prompt": "def count():\n", "max_tokens": 1900, "min_tokens": 1900, "stream": True}


@dataclass
class Running:
    server: subprocess.Popen
    http: httpx.Client

    @property
    def processes(self):
        return psutil.Process(self.server.pid).children(recursive=True)

    @property
    def replicas(self):
        return replicas_among(self.processes)

    def complete(self, prompt, **fields):
        reply = self.http.post("/v1/completions", json={"prompt": prompt, "max_tokens": 8} | fields)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def stop(self):
        self.server.terminate()
        assert self.server.wait(30) == 0
        return self.server.stderr.read()


@contextmanager
def running(model, *flags, **variables):
    with (
        foretype_serve("--model", model, "--port", 0, *flags, **variables) as server,
        httpx.Client(base_url=ready_url(server), timeout=120, trust_env=False) as http,
    ):
        try:
            yield Running(server, http)
        finally:
            server.terminate()
            server.wait(30)


def replicas_among(processes):
    found = []
    for process in processes:
        with suppress(psutil.Error):
            found += [process] * "".join(process.cmdline()).startswith("ray::ServeReplica")
    return found


def alive(processes):
    return [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


def cpu_s(processes):
    return [sum(process.cpu_times()[:2]) for process in processes]


def busy(processes):
    before = cpu_s(processes)
    time.sleep(1)
    return [one for one, old, new in zip(processes, before, cpu_s(processes), strict=True) if new - old > 0.1]


def refusal(*flags, **variables):
    result = foretype("serve", "--port", 0, *flags, **variables)
    assert result.returncode == 1
    assert b"Traceback" not in result.stderr
    return result.stderr.decode().splitlines()[-1]


@pytest.mark.slow
def test_without_the_extra_one_line_names_the_cure(tiny_folder):
    hidden = "import sys; sys.modules['ray'] = None; from foretype.cli.main import main; sys.exit(main())"
    with foretype_serve("--model", tiny_folder, "--replicas", 2, program=(sys.executable, "-c", hidden)) as server:
        [line] = server.communicate(timeout=120)[1].splitlines()
    assert server.returncode == 1
    assert "pip install '.[ray]'" in line


@pytest.mark.slow
@pytest.mark.parametrize("found", ["2.60.1", "2.62.0", "2.610.0"])
def test_another_release_of_ray_is_refused_before_it_is_imported(found, tmp_path):
    (tmp_path / "ray.py").write_text("raise SystemExit('Ray was imported')")
    (tmp_path / f"ray-{found}.dist-info").mkdir()
    (tmp_path / f"ray-{found}.dist-info/METADATA").write_text(f"Name: ray\nVersion: {found}\n")
    message = refusal("--replicas", 1, PYTHONPATH=tmp_path)
    assert f"needs Ray {RAY_RELEASE}, but {found} is installed" in message
    assert "pip install '.[ray]'" in message


@pytest.mark.slow
@pytest.mark.parametrize("address", ["ray://localhost:10001", "localhost", "localhost:port"])
def test_an_address_of_another_form_is_refused(address):
    assert "HOST:PORT" in refusal("--replicas", 1, "--ray-address", address)


def test_the_key_holds_while_a_document_is_typed(tiny_model):
    def key(text, owner="ann", secret=b"one"):
        return routing_key(secret, tiny_model.prompt_format.document_prompt(Document(text), 16), owner)

    text = stdlib("shutil.py")[:700]
    keys = [key(text[:end]) for end in range(len(text) + 1)]
    assert len(set(keys[:60])) == len(set(keys[300:])) == 1
    assert len({key(text), key(text, owner="bob"), key(text, secret=b"two"), key(stdlib("bisect.py")[:700])}) == 4


@pytest.mark.parametrize(
    ("device", "threads", "is_local", "expected"),
    [
        ("cpu", 8, True, ("cpu", 2, ReplicaResources(0, 0))),
        ("cpu", 2, True, ("cpu", 1, ReplicaResources(0, 0))),
        ("cpu", 8, False, ("cpu", 8, ReplicaResources(8, 0))),
        ("cuda", None, False, ("cuda:0", 1, ReplicaResources(1, 1))),
        ("cuda:2,cuda:3", 6, True, ("cuda:0,cuda:1", 2, ReplicaResources(0, 2))),
    ],
)
def test_each_of_three_replicas_gets_its_share(device, threads, is_local, expected):
    share, needs = replica_share(LoadOptions(Path("weights"), device=device, threads=threads), 3, is_local)
    assert (share.device, share.threads, needs) == expected
    assert share.weights_cache == Path.cwd() / "weights"


@pytest.mark.ray
@isolated
def test_the_typing_replay_keeps_its_cache_hits(real_folder, tuned_model):
    replay = runpy.run_path(str(ROOT / "bench/speed/replay.py"))
    rng, library = random.Random(0), Path(sysconfig.get_path("stdlib"))
    sites = [replay["site"](library / file, rng, 1500, 2, 5) for file in replay["FILES"].split(",")]

    def typed(name, http):
        """The tokens of each request that follows another at its site, and how many of them were cached."""
        counts = []
        for steps in sites:
            for index, (prompt, _) in enumerate(steps):
                body = {"prompt": prompt, "max_tokens": 24, "stop": ["\n"]}
                usage = http.post("/v1/completions", json=body).raise_for_status().json()["usage"]
                counts += [(usage["prompt_tokens"], usage["prompt_tokens_details"]["cached_tokens"])] * bool(index)
        read, cached = map(sum, zip(*counts, strict=True))
        worst = max(tokens - hits for tokens, hits in counts)
        print(f"{name}: {len(counts)} warm requests, {cached} of {read} tokens cached, at most {worst} not")
        return counts

    with served(tuned_model) as alone:
        expected = typed("one engine", alone.http)
    with running(real_folder, "--replicas", 2, "--context", 2048) as run:
        assert typed("two replicas", run.http) == expected
        assert all(cached > 0.9 * tokens for tokens, cached in expected)

        before = cpu_s(replicas := run.replicas)
        for number in range(24):
            run.complete(f"# {number}\n" + stdlib("shutil.py")[:400], max_tokens=1)
        lesser, greater = sorted(new - old for old, new in zip(before, cpu_s(replicas), strict=True))
        assert lesser > greater / 15, "different documents are spread over the replicas"


@pytest.mark.ray
@isolated
def test_hanging_up_stops_the_replica_and_a_lost_one_is_replaced(real_folder):
    with running(real_folder, "--replicas", 2, "--context", 2048) as run:
        first = run.replicas
        with run.http.stream("POST", "/v1/completions", json=ENDLESS):
            assert len(busy(first)) == 1
        time.sleep(0.5)
        assert not busy(first)

        # Output that has been sent cannot be taken back, so the stream ends with an error.
        with run.http.stream("POST", "/v1/completions", json=ENDLESS) as reply:
            [lost] = busy(first)
            lost.kill()
            last = [line for line in reply.iter_lines() if line][-1]
        assert "was lost" in json.loads(last.removeprefix("data: "))["error"]["message"]
        assert run.complete(ENDLESS["prompt"])["choices"][0]["text"]
        wait_until(lambda: len(run.replicas) == 2 and not busy(run.replicas))

        # With no output yet, the request moves. The one to be lost is whichever reads the prompt.
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(run.complete, stdlib("shutil.py")[:3500])
            [lost] = busy(run.replicas)
            assert not answer.done()
            lost.kill()
            assert answer.result()["usage"]["completion_tokens"] == 8

        for replica in alive(first):
            replica.kill()
        wait_until(lambda: run.http.post("/v1/completions", json={"prompt": "x", "max_tokens": 1}).is_success)

        with run.http.stream("POST", "/v1/completions", json=ENDLESS) as reply:
            run.server.terminate()
            assert "is stopping" in [line for line in reply.iter_lines() if line][-1]
        assert run.server.wait(30) == 0


@pytest.mark.ray
@isolated
def test_with_no_replica_a_request_gets_a_503_until_one_can_load(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    with running(folder, "--replicas", 1) as run:
        expected = run.complete("import os")["choices"]
        folder.rename(tmp_path / "away")
        run.replicas[0].kill()
        reply = run.http.post("/v1/completions", json={"prompt": "import os", "stream": True})
        assert reply.status_code == 503
        assert "No replica is ready" in reply.text
        (tmp_path / "away").rename(folder)
        wait_until(lambda: run.http.post("/v1/completions", json={"prompt": "x", "max_tokens": 1}).is_success)
        assert run.complete("import os")["choices"] == expected


@pytest.mark.ray
@pytest.mark.ray_in_ci  # It fails if any of our three replacements of Ray's private functions has stopped working.
@isolated
def test_a_local_cluster_keeps_to_itself_and_ends_with_the_server(tiny_folder, tiny_model):
    key, other_key, code = "key-on-the-command-line", "key-in-the-environment", "zebra_quagga = okapi(" * 8
    with running(tiny_folder, "--replicas", 2, "--api-key", key, FORETYPE_API_KEY=other_key) as run:
        run.http.headers["Authorization"] = f"Bearer {key}"
        output = run.complete(code, max_tokens=24, min_tokens=24)["choices"][0]["text"]
        run.replicas[0].kill()  # so that Ray has errors to log
        for number in range(8):
            run.complete(f"{number}{code}")
        wait_until(lambda: len(run.replicas) == 2 and not busy(run.replicas))

        processes = run.processes
        # From a new process, which is in our namespace: psutil here would list the main thread's.
        listing = "import psutil; print(*(c.laddr.ip for c in psutil.net_connections() if c.status == 'LISTEN'))"
        listening = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
        hosts = [ipaddress.ip_address(host.removeprefix("::ffff:")) for host in listening]
        assert len(hosts) > 5
        assert all(host.is_loopback for host in hosts)
        commands = " ".join(word for process in processes for word in process.cmdline())
        assert not re.search(r"dashboard\.py|ProxyActor", commands)
        [raylet] = [process for process in processes if process.name() == "raylet"]  # the replicas' parent
        assert raylet.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
        assert other_key not in str(raylet.environ())

        address = re.search(r"--gcs-address=(\S+)", commands)[1]
        tokenless = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0, "RAY_AUTH_MODE": "disabled"}
        message = refusal("--model", tiny_folder, "--replicas", 1, "--ray-address", address, **tokenless)
        assert "Cannot join" in message

        folder = Path(re.search(r"--temp_dir=(\S+)", commands)[1])
        logs = "".join(path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file())
        assert "ServeReplica" in logs
        logs += run.stop()
        ids = ", ".join(map(str, tiny_model.prompt_format.tokenizer.encode(code)[2:10]))
        for secret in (key, other_key, hashlib.sha256(key.encode()).hexdigest(), "quagga", ids, output):
            assert secret not in logs
        assert not alive(processes)
        assert not folder.exists()


@pytest.mark.ray
@isolated
def test_a_model_that_fails_to_load_gives_its_own_error(tiny_folder):
    flags = ("--model", tiny_folder, "--context", 4096)
    assert refusal(*flags, "--replicas", 2) == refusal(*flags)


@contextmanager
def shared_cluster(home):
    """With two CPUs. Ray would ask cloud metadata services where it runs, if it found no launcher's file."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    command = [Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--port=6400", "--num-cpus=2"]
    command += ["--include-dashboard=false", "--disable-usage-stats", f"--object-store-memory={100 << 20}"]
    variables = os.environ | {"HOME": str(home), "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as head:
        try:
            assert any("--block" in line for line in head.stdout)
            yield psutil.Process(head.pid)
        finally:
            for process in psutil.Process(head.pid).children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            head.kill()


@pytest.mark.ray
@isolated
def test_a_shared_cluster_is_used_if_it_has_room_and_left_as_it_was(tiny_folder, tmp_path, monkeypatch, request):
    scratch = Path(f"/tmp/ray-test-{os.getpid()}")  # short enough for Ray's sockets
    request.addfinalizer(lambda: shutil.rmtree(scratch, ignore_errors=True))
    monkeypatch.setenv("RAY_TMPDIR", str(scratch))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0123456789abcdef" * 4)
    flags = ("--ray-address", "127.0.0.1:6400", "--threads", 1)
    assert "No Ray cluster answers" in refusal("--model", tiny_folder, *flags, "--replicas", 1)

    padded = save(random_model(vocab_size=VOCAB_SIZE + 64), tmp_path / "padded")
    with shared_cluster(tmp_path) as head:
        assert "no room for 3" in refusal("--model", tiny_folder, *flags, "--replicas", 3)
        assert "1 GPU(s) each" in refusal("--model", tiny_folder, *flags, "--replicas", 1, "--device", "cuda")
        chat = ("--chat-model", tiny_folder, "--chat-template", "alpaca")
        with running(padded, *flags, "--replicas", 1, *chat) as run:
            assert len(replicas_among(head.children(recursive=True))) == 2
            run.complete([VOCAB_SIZE + 63])  # the model has this row, which its tokenizer does not tell
            body = {"messages": [{"role": "user", "content": "hello"}], "max_tokens": 4}
            assert run.http.post("/v1/chat/completions", json=body).json()["model"] == tiny_folder.name
            assert "did not confirm" not in run.stop()
        wait_until(lambda: not replicas_among(head.children(recursive=True)))
        assert "raylet" in [process.name() for process in alive(head.children())]
