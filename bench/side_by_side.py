"""Replays typing against Foretype, llama.cpp and transformers' `generate`, on the same weights in one run.

Starts the servers on loopback, runs replay.py, and prints its figures and the ratios as Markdown.
Arguments that are not listed here go to replay.py. Exits with 1 if a target is missed.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from foretype.models.placement import default_threads
from foretype.models.privacy import silence_libraries

HERE = Path(__file__).parent
MODEL = "HuggingFaceTB/SmolLM2-135M"
START_TIMEOUT_S = 300
COLUMNS = {
    "cold_p50_ms": "Cold p50, ms",
    "warm_p50_ms": "Warm p50",
    "warm_mean_ms": "Warm mean",
    "warm_p95_ms": "Warm p95",
}
SPEED_TARGETS = [("llama.cpp", "warm_p50_ms", 4), ("llama.cpp", "warm_mean_ms", 1.3), ("generate", "warm_mean_ms", 25)]
EXACT_TARGET = 0.38

Figures = dict[str, dict[str, float]]


@contextmanager
def served(*command: object) -> Iterator[str]:
    """Runs a command whose last argument is to be its port, and yields its completions URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([*map(str, command), str(port)], stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1/completions"
        finally:
            process.kill()
            process.wait()


def is_ready(port: int) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{port}/health", None, 5
        ):
            return True
    except OSError:
        return False


def replay(llama: str, replay_arguments: list[str]) -> Figures:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (no_settings := scratch / "empty.toml").touch()
        ours = [Path(sys.executable).with_name("foretype"), "serve", "--config", no_settings, "--model", MODEL]
        urls = {"Foretype": stack.enter_context(served(*ours, "--device", "cpu", "--port"))}
        if llama.startswith(("http://", "https://")):
            urls["llama.cpp"] = llama
        else:
            subprocess.run([sys.executable, HERE / "to_gguf.py", MODEL, scratch / "model.gguf"], check=True)
            peer = [llama, "-m", scratch / "model.gguf", "-t", default_threads(), "-c", 8192, "-np", 1]
            for flash in ("off", "on"):
                urls[f"llama.cpp, flash attention {flash}"] = stack.enter_context(served(*peer, "-fa", flash, "--port"))
        urls["generate"] = stack.enter_context(served(sys.executable, HERE / "generate_server.py", MODEL))
        command = [sys.executable, HERE / "replay.py", *(f"{name}={url}" for name, url in urls.items())]
        report = json.loads(subprocess.check_output([*command, *replay_arguments]))
    return {name: report[name] for name in urls}


def speed_up(figures: Figures, peer: str, column: str) -> float:
    """Against whichever of the peer's settings is better for this figure."""
    return min(row[column] for name, row in figures.items() if name.startswith(peer)) / figures["Foretype"][column]


def show(figures: Figures) -> bool:
    print(f"| Server | {' | '.join(COLUMNS.values())} | Rest of line exactly right |\n{'|---' * 6}|")
    for name, row in figures.items():
        print(f"| {name} | {' | '.join(f'{row[column]:,.1f}' for column in COLUMNS)} | {row['exact_line']:.1%} |")
    for peer in ("llama.cpp", "generate"):
        ratios = " | ".join(f"{speed_up(figures, peer, column):.1f}" for column in COLUMNS)
        print(f"| Times as fast as {peer} | {ratios} | |")
    verdicts = {
        f"{COLUMNS[column]} {target} times as fast as {peer}": speed_up(figures, peer, column) >= target
        for peer, column, target in SPEED_TARGETS
    }
    verdicts[f"{EXACT_TARGET:.0%} exactly right"] = figures["Foretype"]["exact_line"] >= EXACT_TARGET
    print(f"\n{figures['Foretype']['requests']} requests to each server.")
    for target, is_met in verdicts.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")
    return all(verdicts.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--llama", required=True, help="a llama-server program, or a running one's completions URL")
    arguments, replay_arguments = parser.parse_known_args()
    silence_libraries()
    return 0 if show(replay(arguments.llama, replay_arguments)) else 1


if __name__ == "__main__":
    sys.exit(main())
