"""Replays typing against Foretype and llama.cpp, on the same weights in one run.

Starts the servers on loopback, runs replay.py on two sets of files and then beside a busy core, and prints the figures
as Markdown. Arguments that are not listed here go to replay.py. Exits with 1 if a target is missed.

For the figures in docs/benchmarks.md, llama.cpp was built from the sources in llama-cpp-python, with GGML_NATIVE on,
and LLAMA_USE_PREBUILT_UI and LLAMA_BUILD_UI off.
"""

import argparse
import json
import math
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from foretype.models.devices import default_threads
from foretype.models.telemetry import disable_telemetry

HERE = Path(__file__).parent
TO_GGUF = HERE.parent / "models/to_gguf.py"
MODEL = "HuggingFaceTB/SmolLM2-135M"
START_TIMEOUT_S = 300
COLUMNS = {
    "cold_p50_ms": "Cold p50, ms",
    "warm_p50_ms": "Warm p50",
    "warm_mean_ms": "Warm mean",
    "warm_p95_ms": "Warm p95",
}
SPEED_TARGETS = {"cold_p50_ms": 1.8, "warm_p50_ms": 6, "warm_mean_ms": 5, "warm_p95_ms": 3}
MAX_BUSY_RATIO, MAX_MEMORY_RATIO = 2, 1
OTHER_FILES = "subprocess.py,zipfile.py,smtplib.py,mailbox.py,urllib/request.py,unittest/case.py"
FORETYPE = Path(sys.executable).with_name("foretype")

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


def llama_urls(
    llama: str, stack: ExitStack, scratch: Path, flash: Sequence[str] = ("off", "on"), slots: int = 1
) -> dict[str, str]:
    if llama.startswith(("http://", "https://")):
        return {"llama.cpp": llama}
    if not (scratch / "model.gguf").exists():
        subprocess.run([sys.executable, TO_GGUF, MODEL, scratch / "model.gguf"], check=True)
    peer = [llama, "-m", scratch / "model.gguf", "-t", default_threads(), "-c", 8192, "-np", slots]
    peer += ["--cache-reuse", 256]  # as llama.vim advises
    return {
        f"llama.cpp, flash attention {one}": stack.enter_context(served(*peer, "-fa", one, "--port")) for one in flash
    }


def our_url(stack: ExitStack, scratch: Path, model: object = MODEL) -> dict[str, str]:
    (no_settings := scratch / "empty.toml").touch()
    command = [FORETYPE, "serve", "--config", no_settings, "--model", model, "--device", "cpu", "--port"]
    return {"Foretype": stack.enter_context(served(*command))}


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def resident_mb(url: str) -> float:
    """Of a server that was started here, which has its port as its last argument."""
    servers = (child for child in psutil.Process().children() if child.cmdline()[-1:] == [str(urlsplit(url).port)])
    return next((server.memory_info().rss / 1e6 for server in servers), math.nan)


def replay(urls: dict[str, str], arguments: Sequence[str]) -> Figures:
    command = [sys.executable, HERE / "replay.py", *(f"{name}={url}" for name, url in urls.items())]
    report = json.loads(subprocess.check_output([*command, *arguments]))
    return {name: report[name] | {"resident_mb": resident_mb(url)} for name, url in urls.items()}


def ratio(figures: Figures, peer: str, column: str) -> float:
    """The peer's over ours, with whichever of its settings has the lower figure."""
    return min(row[column] for name, row in figures.items() if name.startswith(peer)) / figures["Foretype"][column]


def show(title: str, figures: Figures) -> dict[str, bool]:
    print(f"\n| {title} | {' | '.join(COLUMNS.values())} | Rest of line exactly right | Resident MB |\n{'|---' * 7}|")
    for name, row in figures.items():
        times = " | ".join(f"{row[column]:,.1f}" for column in COLUMNS)
        print(f"| {name} | {times} | {row['exact_line']:.1%} | {row['resident_mb']:,.0f} |")
    for peer in dict.fromkeys(name.partition(",")[0] for name in list(figures)[1:]):
        ratios = " | ".join(f"{ratio(figures, peer, column):.2f}" for column in COLUMNS)
        print(f"| Times as fast as {peer} | {ratios} | | |", flush=True)
    verdicts = {
        f"{title}: {COLUMNS[column]} {target} times as fast": ratio(figures, "llama.cpp", column) >= target
        for column, target in SPEED_TARGETS.items()
    }
    best = max(row["exact_line"] for row in figures.values())
    verdicts[f"{title}: no fewer exact lines"] = figures["Foretype"]["exact_line"] == best
    if not math.isnan(memory := 1 / ratio(figures, "llama.cpp", "resident_mb")):
        verdicts[f"{title}: {memory:.2f} times the memory, of at most {MAX_MEMORY_RATIO}"] = memory <= MAX_MEMORY_RATIO
    return verdicts


def compare(options: argparse.Namespace, scratch: Path, more: Sequence[str]) -> dict[str, bool]:
    verdicts, runs = {}, []
    for title, files in (("Default files", []), ("Other files", ["--files", OTHER_FILES])):
        with ExitStack() as stack:
            urls = our_url(stack, scratch) | llama_urls(options.llama, stack, scratch)
            if options.generate:
                urls["generate"] = stack.enter_context(served(sys.executable, HERE / "generate_server.py", MODEL))
            runs.append(replay(urls, [*more, *files]))
        verdicts |= show(title, runs[-1])
    with ExitStack() as stack:
        urls = our_url(stack, scratch)
        with busy_core():
            slowed = replay(urls, more)["Foretype"]["warm_mean_ms"] / runs[0]["Foretype"]["warm_mean_ms"]
    verdicts[f"A busy core: {slowed:.2f} times the warm mean, of at most {MAX_BUSY_RATIO}"] = slowed <= MAX_BUSY_RATIO
    return verdicts


def compare_on_gguf(options: argparse.Namespace, scratch: Path, more: Sequence[str]) -> dict[str, bool]:
    (scratch / "model.gguf").symlink_to(options.gguf.resolve())
    with ExitStack() as stack:
        urls = our_url(stack, scratch, options.gguf) | llama_urls(options.llama, stack, scratch)
        return show(options.gguf.name, replay(urls, more))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--llama", required=True, help="a llama-server program, or a running one's completions URL")
    parser.add_argument("--generate", action="store_true", help="also measure transformers' generate, which is slow")
    parser.add_argument("--gguf", type=Path, help="give both servers this file, and replay only the default files")
    options, more = parser.parse_known_args()
    disable_telemetry()
    with tempfile.TemporaryDirectory() as folder:
        verdicts = (compare_on_gguf if options.gguf else compare)(options, Path(folder), more)
    print("", *(f"{'met' if is_met else 'MISSED'}: {target}" for target, is_met in verdicts.items()), sep="\n")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
