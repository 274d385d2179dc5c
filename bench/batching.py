"""Tokens a second for one client and for eight with different prompts, beside llama.cpp with eight slots."""

import argparse
import json
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from side_by_side import HERE, MODEL, served

from foretype.models.devices import default_threads

CLIENTS, PROMPT_CHARS, TOKENS_OUT, ROUNDS, TARGET = 8, 240, 128, 3, 2
UNDRAFTED = "Foretype, drafts off"  # only a lone request gets drafts, so this row shows what batching earns


def ask(url: str, prompt: str) -> int:
    # The last two are how each server is kept from ending early.
    body = {"prompt": prompt, "temperature": 0, "max_tokens": TOKENS_OUT, "min_tokens": TOKENS_OUT, "ignore_eos": True}
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=600) as reply:
        return json.load(reply)["usage"]["completion_tokens"]


def tokens_a_second(url: str, prompts: list[str]) -> float:
    """Output tokens over the whole time, reading the prompts included."""
    began = time.perf_counter()
    with ThreadPoolExecutor(len(prompts)) as pool:
        return sum(pool.map(lambda prompt: ask(url, prompt), prompts)) / (time.perf_counter() - began)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama", help="a llama-server program")
    llama = parser.parse_args().llama
    text = (Path(sysconfig.get_path("stdlib")) / "tarfile.py").read_text(encoding="utf-8")
    prompts = [text[at : at + PROMPT_CHARS] for at in range(10_000, len(text), 2000)]  # none is used twice
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (no_settings := scratch / "empty.toml").touch()
        ours = [Path(sys.executable).with_name("foretype"), "serve", "--config", no_settings, "--model", MODEL]
        urls = {
            name: stack.enter_context(served(*ours, *flags, "--device", "cpu", "--port"))
            for name, flags in {"Foretype": [], UNDRAFTED: ["--draft-tokens", 0]}.items()
        }
        if llama:
            subprocess.run([sys.executable, HERE / "to_gguf.py", MODEL, scratch / "model.gguf"], check=True)
            peer = [llama, "-m", scratch / "model.gguf", "-t", default_threads(), "-c", 8192, "-np", CLIENTS]
            for flash in ("off", "on"):
                urls[f"llama.cpp, flash attention {flash}"] = stack.enter_context(served(*peer, "-fa", flash, "--port"))
        rates = {name: ([], []) for name in urls}
        for url in urls.values():
            ask(url, "def warm_up(")
        for start in range(0, ROUNDS * (CLIENTS + 1), CLIENTS + 1):
            for name, url in urls.items():
                rates[name][0].append(tokens_a_second(url, prompts[start : start + 1]))
                rates[name][1].append(tokens_a_second(url, prompts[start + 1 : start + 1 + CLIENTS]))
    print("| Server | One client, tokens a second | Eight clients | Eight over one |\n|---|---|---|---|")
    medians = {name: [statistics.median(each) for each in both] for name, both in rates.items()}
    for name, (one, eight) in medians.items():
        print(f"| {name} | {one:.0f} | {eight:.0f} | {eight / one:.2f} |")
    is_met = medians["Foretype"][1] >= TARGET * medians["Foretype"][0]
    print(f"\n{'met' if is_met else 'MISSED'}: eight clients get {TARGET} times the tokens a second of one")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
