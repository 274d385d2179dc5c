"""The installed command, as a user runs it."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from foretype.models.checkpoints.catalog import CATALOG

from support.commands import foretype, foretype_serve, ready_url, wait_until
from support.engines import Stepped
from support.tiny_models import TEST_MODEL

pytestmark = pytest.mark.slow


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def assert_refused(result, *words):
    message = result.stderr.decode().splitlines()[-1]
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"Traceback" not in result.stderr
    assert message.startswith("foretype: ")
    assert all(word in message for word in words), message


def test_serve_announces_itself_uses_its_defaults_and_logs_no_code(tiny_folder):
    with foretype_serve("--model", tiny_folder, "--port", 0, "--device", "cpu", FORETYPE_MAX_TOKENS=3) as server:
        reply = httpx.post(f"{ready_url(server)}/v1/engines/hunter2/completions", json={"prompt": "hunter2"})
        server.send_signal(signal.SIGTERM)
        printed, log = server.stdout.read(), server.stderr.read()
        assert server.wait() == 0
    assert reply.json()["usage"]["completion_tokens"] == 3
    assert f"model {tiny_folder.name}, device cpu, precision int8, window 512 tokens" in printed
    assert log.startswith(f"Loading {tiny_folder.name}\n")
    assert "hunter2" not in log


def test_health_is_503_until_the_model_has_loaded(tiny_folder, tmp_path):
    folder, port = shutil.copytree(tiny_folder, tmp_path / "model"), free_port()
    os.mkfifo(folder / "special_tokens_map.json")  # loading waits here until the test writes to it
    with foretype_serve("--model", folder, "--port", port) as server:
        with (folder / "special_tokens_map.json").open("w") as pipe:
            loading = httpx.get(f"http://127.0.0.1:{port}/health")
            pipe.write("{}")
        ready = httpx.get(f"{ready_url(server)}/health")
        server.send_signal(signal.SIGINT)
        assert (server.wait(), "Traceback" in server.stderr.read()) == (130, False)
    assert (loading.status_code, ready.status_code) == (503, 200)


@pytest.mark.parametrize("is_repeated", [False, True])
def test_sigterm_ends_a_stream_with_an_error_event_rather_than_a_cut(is_repeated, real_folder):
    body = {"prompt": "x = [", "stream": True, "n": 16, "temperature": 1, "min_tokens": 4000}
    with foretype_serve("--model", real_folder, "--port", 0, "--device", "cpu") as server:
        with httpx.stream("POST", f"{ready_url(server)}/v1/completions", json=body, timeout=60) as reply:
            lines = reply.iter_lines()
            next(lines)
            server.send_signal(signal.SIGTERM)
            if is_repeated:
                next(line for line in server.stderr if line.startswith("Waiting"))
                server.send_signal(signal.SIGTERM)
            *_, last = filter(None, lines)
        assert (last.startswith('data: {"error":'), server.wait()) == (True, 0)


def test_a_crashed_engine_ends_the_server_with_an_error(tiny_folder):
    script = (
        "import sys; from foretype.cli.main import main; from foretype.engine.step_loop import StepLoop; "
        "StepLoop.step = lambda self: 1 / 0; sys.exit(main())"
    )
    with foretype_serve("--model", tiny_folder, "--port", 0, program=(sys.executable, "-c", script)) as server:
        assert httpx.post(f"{ready_url(server)}/v1/completions", json={"prompt": "a"}).status_code == 500
        wait_until(lambda: server.poll() is not None)
    assert server.returncode == 1


def test_a_taken_port_is_reported_before_any_model_is_sought():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = foretype("serve", "--port", taken.getsockname()[1], "--model", "/no/such/folder")
    assert_refused(result, "already in use", "--port")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--model", "/no/such/folder"], ["/no/such/folder does not exist", "--model"]),
        (["--model", __file__], ["is a file", "folder"]),
        (["--model", "not a name"], ["no such folder", "Check the name"]),
        (["--device", "cuda"], ["needs a GPU", "--device cpu"]),
        (["--device", "tpu"], ["--device auto, cpu, cuda"]),
        (["--host", "0.0.0.0"], ["loopback", "--host 127.0.0.1"]),
        (["--host", ""], ["loopback"]),
        (["--config", "~nobody-at-all/x.toml"], ["Cannot read the settings file"]),
        (["--model", "./" + "a" * 300], ["too long"]),
        (["--model", "THUDM/CodeGeeX-13B"], ["Megatron", "codegeex2-6b"]),
        (["--chat-template", "llama9"], ["no chat template", "vicuna"]),
        (["--temperature", "hot"], ["--temperature cannot be 'hot'"]),
    ],
)
def test_a_mistake_gets_one_line_with_the_cause_and_the_cure(arguments, words):
    assert_refused(foretype("serve", "--port", 0, *arguments, CUDA_VISIBLE_DEVICES="", HF_HUB_OFFLINE=1), *words)


def test_a_damaged_checkpoint_gets_one_too(tiny_folder, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    os.truncate(folder / "model.safetensors", 5000)
    assert_refused(foretype("serve", "--port", 0, "--model", folder), "model.safetensors is damaged", "download")


def test_complete_prints_only_the_continuation_of_a_file_or_of_standard_input(real_folder, tuned_model, tmp_path):
    code = "# café\ndef add(a, b):\n    ret"
    expected = Stepped(tuned_model).run(code).text
    (tmp_path / "windows.py").write_bytes(code.replace("\n", "\r\n").encode("utf-8-sig"))
    options = ["complete", "--model", TEST_MODEL, "--max-tokens", 12, "--device", "cpu"]
    assert expected.startswith("urn a + b\n")
    assert foretype(*options, stdin=code.encode()).stdout.decode() == expected
    assert foretype(*options, tmp_path / "windows.py").stdout.decode() == expected.replace("\n", "\r\n")


def test_complete_refuses_what_it_cannot_read(tmp_path):
    assert_refused(foretype("complete", tmp_path / "missing.py"), "Cannot read", "missing.py")
    assert_refused(foretype("complete", stdin=b"\x7fELF\0\0"), "not UTF-8 text")


def test_no_library_keeps_telemetry_in_the_users_folders(tiny_folder, tmp_path):
    homes = {"HOME": tmp_path, "XDG_CACHE_HOME": tmp_path, "CI": ""}
    result = foretype("complete", "--model", tiny_folder, "--dtype", "int8", stdin=b"x", **homes)
    assert (result.returncode, list(tmp_path.iterdir())) == (0, [])


def test_models_lists_each_short_name_with_its_facts():
    header, *rows = (re.split("  +", line) for line in foretype("models").stdout.decode().splitlines())
    table = {row[0]: dict(zip(header, row, strict=False)) for row in rows if len(row) >= len(header) - 1}
    assert table.keys() == CATALOG.keys()
    assert "default" in table["qwen2.5-coder-0.5b"]["note"]
    assert [table["codegeex4-9b"][key] for key in ("float16", "infill", "chat", "weights run")] == [
        "18.8 GB",
        "yes",
        "yes",
        "no",
    ]
    assert (table["moss"]["licence"], table["smollm2-135m"]["weights run"]) == ("AGPL-3.0", "yes")


def test_a_second_model_serves_chat_beside_the_first(tiny_folder, instruct_folder):
    arguments = ["--model", tiny_folder, "--chat-model", "smollm2-135m-instruct", "--system-prompt", "You are Bob."]
    with (
        foretype_serve(*arguments, "--port", 0, "--device", "cpu") as server,
        httpx.Client(base_url=ready_url(server)) as http,
    ):
        question = {"messages": [{"role": "user", "content": "What is your name?"}], "max_tokens": 12}
        chat = http.post("/v1/chat/completions", json=question, timeout=60).json()
        names = [tiny_folder.name, "HuggingFaceTB/SmolLM2-135M-Instruct"]
        assert [http.post("/v1/completions", json={"prompt": "a"}).json()["model"], chat["model"]] == names
        assert [entry["id"] for entry in http.get("/v1/models").json()["data"]] == names
    assert "Bob" in chat["choices"][0]["message"]["content"]


def test_a_chat_model_that_cannot_chat_is_refused(tiny_folder):
    result = foretype("serve", "--port", 0, "--model", tiny_folder, "--chat-model", tiny_folder, "--device", "cpu")
    assert_refused(result, "cannot chat", "--chat-template")


def test_parsing_the_command_line_imports_nothing_heavy():
    script = "import sys, foretype.cli.main; print({'torch', 'numpy', 'fastapi', 'huggingface_hub'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
