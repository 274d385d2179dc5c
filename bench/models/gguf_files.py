#!/usr/bin/env python3
"""Serves each GGUF file with Foretype and with llama.cpp, and compares their tokens, top tokens and memory."""

import argparse
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from foretype.cli.settings import Settings
from foretype.cli.startup import model_options
from foretype.models.loading import describe_model

FILES = ("shutil.py", "json/decoder.py", "heapq.py", "asyncio/locks.py")
CONTEXT, POSITIONS = 128, 125  # tokens read first, and then predicted, in each file


@contextmanager
def serving(*command: object) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words, quiet = [*map(str, command), "--port", str(port)], subprocess.DEVNULL
    with (
        subprocess.Popen(words, stdout=quiet, stderr=quiet) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as http,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    if http.get("/health").is_success:
                        break
                time.sleep(0.2)
            yield http, psutil.Process(process.pid)
        finally:
            process.terminate()


def top_tokens(http: httpx.Client, prompts: list[list[int]]) -> list[str]:
    bodies = ({"prompt": ids, "max_tokens": 1, "temperature": 0} for ids in prompts)
    return [http.post("/v1/completions", json=body).json()["choices"][0]["text"] for body in bodies]


def compare(llama: str, file: Path) -> str:
    tokenizer = describe_model(file, model_options(Settings()), "cpu").prompt_format.tokenizer
    texts = [Path(sysconfig.get_path("stdlib"), name).read_text(encoding="utf-8") for name in FILES]
    ours = [tokenizer.encode(text) for text in texts]
    middles = [ids[len(ids) // 2 :] for ids in ours]
    prompts = [ids[:end] for ids in middles for end in range(CONTEXT, CONTEXT + POSITIONS)]
    with serving(llama, "--model", file, "--ctx-size", 2048, "--parallel", 1) as (http, process):
        theirs = [http.post("/tokenize", json={"content": text}).json()["tokens"] for text in texts]
        expected, their_bytes = top_tokens(http, prompts), process.memory_info().rss
    command = (sys.executable, "-m", "foretype.cli.main", "serve", "--model", file, "--context", 2048)
    with serving(*command) as (http, process):
        found, our_bytes = top_tokens(http, prompts), process.memory_info().rss
    agreement = sum(one == other for one, other in zip(found, expected, strict=True)) / len(prompts)
    return (
        f"{file.name}: {sum(map(len, ours))} token ids, {'the same' if ours == theirs else 'DIFFERENT'}; "
        f"top token agrees at {agreement:.1%} of {len(prompts)}; "
        f"{our_bytes / 1e6:.0f} MB against {their_bytes / 1e6:.0f} MB ({our_bytes / their_bytes:.2f})"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama", required=True, help="the path of llama-server")
    parser.add_argument("files", nargs="+", type=Path)
    flags = parser.parse_args()
    for path in flags.files:
        print(compare(flags.llama, path), flush=True)
