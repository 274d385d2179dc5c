"""Real Ollama as the upstream."""

import asyncio
import os
import socket
import subprocess
from contextlib import aclosing, suppress

import httpx
import pytest

from foretype.engine.upstream.client import UpstreamClient
from foretype.engine.upstream.ollama import without_late_hang_up

from support.commands import foretype, foretype_serve, ready_url, wait_until
from support.editor import real_editor
from support.gguf_files import gguf_of
from support.tiny_models import stdlib


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


@pytest.fixture
def ollama(real_folder, tmp_path):
    """It has the test model as `smol:1`, with a template that would spoil any prompt."""
    program = real_editor("ollama")
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    variables = {"HOME": str(tmp_path), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "128"}
    options = {
        "env": {"PATH": os.environ["PATH"], **variables},
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    file = gguf_of(real_folder, tmp_path / "model.gguf", "Q8_0")
    # One thread leaves a core for the tests that run beside this one.
    (tmp_path / "Modelfile").write_text(
        f'FROM {file}\nPARAMETER num_thread 1\nTEMPLATE "{{{{ .Prompt }}}} # The end"\n'
    )
    with subprocess.Popen([program, "serve"], **options) as server:
        try:
            wait_until(lambda: is_up(url))
            subprocess.run([program, "create", "smol:1", "-f", tmp_path / "Modelfile"], check=True, **options)
            yield url
        finally:
            server.terminate()


def test_ollama_loads_under_cancelled_requests_and_gets_our_prompt_window_and_sampling(ollama, tmp_path):
    store = {"OLLAMA_MODELS": tmp_path / ".ollama/models"}
    assert (
        foretype("complete", "--model", "smol:1", "--max-tokens", 1, stdin=b"import numpy as", **store).stdout == b" np"
    )
    flags = (
        "--model",
        "smol:1",
        "--upstream",
        ollama,
        "--context",
        1024,
        "--port",
        0,
        "--upstream-timeout-seconds",
        120,
    )
    with foretype_serve(*flags, **store) as server, httpx.Client(base_url=ready_url(server), trust_env=False) as http:

        def choice(prompt, timeout=120, **more):
            reply = http.post("/v1/completions", json={"prompt": prompt, "max_tokens": 6, **more}, timeout=timeout)
            return reply.raise_for_status().json()["choices"][0]

        def loaded_windows():
            with suppress(httpx.TimeoutException):
                choice("x = ", timeout=0.1)
            models = httpx.get(f"{ollama}/api/ps", trust_env=False).json()["models"]
            return [model["context_length"] for model in models]

        wait_until(loaded_windows)
        prompt = f"SECRET_NUMBER = 7391\n{stdlib('heapq.py')[-1200:]}\nassert SECRET_NUMBER == 7"
        assert choice(prompt)["text"].startswith("391")
        assert loaded_windows() == [1024]
        assert choice("def f(", temperature=2, top_k=1)["text"] == choice("def f(")["text"]
        assert choice("import numpy as", logprobs=1, token_healing=False)["logprobs"]["tokens"][0] == " np"


def test_ollama_does_not_freeze_when_we_leave_at_the_last_token(ollama):
    async def ask():
        client = UpstreamClient(f"{ollama}/v1", "", 60, window=1024)
        for limit in [1, 10] * 30:
            body, text = {"model": "smol:1", "prompt": "1,2," * 8, "max_tokens": limit, "top_k": 1}, ""
            async with aclosing(client.events(body)) as chunks:
                while len(text) < limit:  # Each of these tokens is one character.
                    text += (await anext(chunks)).text
            assert text == "1,2,1,2,1,"[:limit]

    asyncio.run(ask())


@pytest.mark.parametrize(
    ("limit", "taken", "is_ollama", "written"),
    [(20, 11, True, 11), (20, 12, True, 20), (20, 12, False, 12), (1, 0, True, 0)],
)
def test_only_ollamas_reply_is_read_on_and_only_near_its_end(limit, taken, is_ollama, written):
    async def leave():
        sent, may_go_on, is_closed = [], asyncio.Event(), asyncio.Event()

        async def reply():
            try:
                for number in range(limit):
                    if number == taken:
                        await may_go_on.wait()
                    sent.append(number)
                    yield number
            finally:
                is_closed.set()

        chunks = without_late_hang_up(reply(), {"max_tokens": limit}, lambda: is_ollama)
        assert [await anext(chunks) for _ in range(taken)] == list(range(taken))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(chunks), 0.01)
        may_go_on.set()
        await is_closed.wait()
        return len(sent)

    assert asyncio.run(leave()) == written
