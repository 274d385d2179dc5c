"""How soon input past each limit is refused, and how time and memory grow below the limits. Linux only."""

import json
import resource
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import httpx
import psutil
from side_by_side import MODEL

HEADROOM_BYTES = 256 << 20  # of address space, beyond what the server has by then
CODE = (Path(sysconfig.get_path("stdlib")) / "tarfile.py").read_text(encoding="utf-8") * 12
FILL = 4_000_000

PAST = {
    "A body of 64 MiB": b'{"prompt": "%s"}' % (b"a" * (64 << 20)),
    "Nested 2 million deep": b'{"a": ' + b"[" * (FILL // 2) + b"]" * (FILL // 2) + b"}",
    "Nested 33 deep, after a million lists": b'{"a": [' + b"[]," * (FILL // 4) + b"[" * 31 + b"]" * 31 + b"]}",
    "`n` of a billion": {"prompt": "a", "n": 10**9},
    "800,000 stop strings": {"prompt": "a", "stop": ["a"] * (FILL // 5)},
    "A stop string of 4 MB": {"prompt": "a", "stop": "a" * FILL},
    "250,000 references": {"prompt": "a", "extra": {"references": [{"text": "a"}] * (FILL // 16)}},
    "800,000 prompts": {"prompt": ["a"] * (FILL // 5)},
    "800,000 lists of token ids": b'{"prompt": [' + b"[1]," * (FILL // 5) + b"[1]]}",
    "A million token ids": {"prompt": [1] * (FILL // 4)},
    "An echoed prompt of 4 MB": {"prompt": "a " * (FILL // 2), "echo": True},
}


def growing(times: int, start: int) -> dict[str, dict]:
    """Bodies of the usual size, or ten times that. From another `start`, none is answered from the cache."""
    text = CODE[start:]
    return {
        "Prompt, from 24,000 characters": {"prompt": text[: 24_000 * times], "suffix": ""},
        "Suffix, from 4,000 characters": {"prompt": text[:200], "suffix": text[200 : 4000 * times]},
        "References, from 6": {
            "prompt": text[:200],
            "extra": {"references": [{"text": text[at * 1000 :][:1000]} for at in range(6 * times)]},
        },
        "Stop strings, from 3": {"prompt": text[:200], "stop": [f"{at}" * 25 for at in range(3 * times)]},
        "Choices, from 1": {"prompt": text[:200], "n": times, "temperature": 1},
    }


def measured(http: httpx.Client, server: psutil.Process, body: bytes | dict) -> tuple[int, float, float]:
    """The status, the milliseconds, and by how many MB the server's memory rose at its peak."""
    content = body if isinstance(body, bytes) else json.dumps({"max_tokens": 8} | body).encode()
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # starts the peak anew
    before, began = server.memory_info().rss, time.perf_counter()
    status = http.post("/v1/completions", content=content).status_code
    elapsed_ms = 1000 * (time.perf_counter() - began)
    peak = int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return status, elapsed_ms, max(0, peak - before) / 1e6


def report(http: httpx.Client, server: psutil.Process) -> bool:
    verdicts = []
    print("| Input | ms | Ten times as much | Peak MB added | Ten times as much |\n|---|---|---|---|---|")
    for row, name in enumerate(growing(1, 0)):
        sizes = [
            [measured(http, server, growing(times, 997 * (3 * times + at) + 211 * row)[name]) for at in range(3)]
            for times in (1, 10)
        ]
        (ms, mb), (more_ms, more_mb) = (
            (statistics.median(r[1] for r in runs), max(r[2] for r in runs)) for runs in sizes
        )
        print(f"| {name} | {ms:.0f} | {more_ms:.0f} | {mb:.0f} | {more_mb:.0f} |")
        is_served = all(run[0] == 200 for runs in sizes for run in runs)
        verdicts.append(is_served and more_ms <= 10 * ms and more_mb <= 10 * max(mb, 1))
    server.rlimit(resource.RLIMIT_AS, (cap := server.memory_info().vms + HEADROOM_BYTES, cap))
    print("\n| Input | Status | ms | Peak MB added |\n|---|---|---|---|")
    for name, body in PAST.items():
        status, ms, mb = measured(http, server, body)
        print(f"| {name} | {status} | {ms:.0f} | {mb:.0f} |")
        verdicts.append(status in (400, 413) and ms < 1000)
    return all(verdicts) and measured(http, server, {"prompt": "import"})[0] == 200


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        (no_settings := Path(scratch) / "empty.toml").touch()
        command = [Path(sys.executable).with_name("foretype"), "serve", "--config", no_settings, "--model", MODEL]
        command += ["--device", "cpu", "--context", "512", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
            try:
                url = server.stdout.readline().rpartition(" ")[2].strip() or sys.exit("the server did not start")
                with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                    is_met = report(http, psutil.Process(server.pid))
            finally:
                server.terminate()
    print(f"\n{'met' if is_met else 'MISSED'}: refused within a second, and no more than tenfold growth")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
