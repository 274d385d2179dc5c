"""Measures the plain server beside one and two Ray Serve replicas, on loopback. It needs Linux and the `ray` extra.

The servers run one after another, with the same prompts. Memory is the proportional set size of all their processes.
"""

import argparse
import random
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
from replay import FILES, ask, site
from side_by_side import FORETYPE, MODEL, START_TIMEOUT_S

SERVERS = {"Plain": [], "`--replicas 1`": ["--replicas", "1"], "`--replicas 2`": ["--replicas", "2"]}
CLIENTS, PROMPT_CHARS, CONTEXT_CHARS, LINES, STRIDE = 4, 400, 1500, 3, 5
STOP_TIMEOUT_S = 60
STDLIB = Path(sysconfig.get_path("stdlib"))


@contextmanager
def started(flags: list[str]) -> Iterator[tuple[psutil.Popen, str]]:
    """Yields a server that is ready, and its completions URL. SIGTERM ends it, so that it stops its Ray too."""
    with tempfile.NamedTemporaryFile(suffix=".toml") as no_settings, tempfile.TemporaryFile("w+") as log:
        command = [FORETYPE, "serve", "--config", no_settings.name, "--model", MODEL, "--device", "cpu"]
        command += ["--host", "127.0.0.1", "--port", "0", *flags]
        with (
            psutil.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server,
            ThreadPoolExecutor() as pool,
        ):
            try:
                if not (line := pool.submit(server.stdout.readline).result(START_TIMEOUT_S)):
                    log.seek(0)
                    sys.exit(f"The server did not start:\n{log.read()[-2000:]}")
                yield server, f"{line.split()[-1]}/v1/completions"
            finally:
                with suppress(psutil.NoSuchProcess):
                    server.terminate()
                for stuck in psutil.wait_procs([server], STOP_TIMEOUT_S)[1]:
                    stuck.kill()


def memory_mb(server: psutil.Process) -> float:
    total = 0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 1e6


def warm_latencies_ms(url: str, files: int) -> list[float]:
    """Types as `replay.py` does. The first request in each file fills the cache, and does not count."""
    rng, latencies = random.Random(0), []
    for file in FILES.split(",")[:files]:
        steps = site(STDLIB / file, rng, CONTEXT_CHARS, LINES, STRIDE)
        latencies += [ask(url, None, prompt)[0] for prompt, _ in steps][1:]
    return latencies


def tokens_a_second(url: str, requests: int, tokens: int) -> float:
    """Divides the output tokens by the whole time. Each prompt is new, and long enough to be routed by its text."""
    text = (STDLIB / "tarfile.py").read_text(encoding="utf-8")
    prompts = [text[at : at + PROMPT_CHARS] for at in range(10_000, len(text), PROMPT_CHARS)][:requests]
    with httpx.Client(timeout=120, trust_env=False) as http, ThreadPoolExecutor(CLIENTS) as pool:

        def written(prompt: str) -> int:
            body = {"prompt": prompt, "temperature": 0, "max_tokens": tokens, "min_tokens": tokens}
            return http.post(url, json=body).raise_for_status().json()["usage"]["completion_tokens"]

        began = time.perf_counter()
        return sum(pool.map(written, prompts)) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=6, choices=range(1, 7), help="how many files the typist types in")
    parser.add_argument("--requests", type=int, default=64, help="how many requests the concurrent clients share")
    parser.add_argument("--tokens", type=int, default=32, help="the output tokens of each of those requests")
    options = parser.parse_args()
    with started([]):  # The first start may download and convert the weights, so it is not timed.
        pass
    print(f"| Server | Start, s | Memory, MB | One typist, warm p50, ms | {CLIENTS} clients, tokens a second |")
    print("|---|---|---|---|---|")
    for name, flags in SERVERS.items():
        began = time.perf_counter()
        with started(flags) as (server, url):
            start_s = time.perf_counter() - began
            latency_ms = statistics.median(warm_latencies_ms(url, options.files))
            rate = tokens_a_second(url, options.requests, options.tokens)
            print(f"| {name} | {start_s:.1f} | {memory_mb(server):,.0f} | {latency_ms:.1f} | {rate:.0f} |", flush=True)


if __name__ == "__main__":
    main()
