"""Measures a shared server: eight clients at once beside llama.cpp, and the cache under forty typists in turn."""

import argparse
import statistics
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
from side_by_side import llama_urls, our_url

CLIENTS, PROMPT_CHARS, TOKENS_OUT, ROUNDS, SPEED_TARGET = 8, 240, 128, 3, 2
TYPISTS, FILE_CHARS, TURNS, CHARS_A_TURN, CACHED_TARGET = 40, 4000, 20, 5, 0.9
STDLIB = Path(sysconfig.get_path("stdlib"))
HTTP = httpx.Client(timeout=600, trust_env=False)


def usage(url: str, prompt: str, **options: object) -> dict:
    body = {"prompt": prompt, "temperature": 0, **options}
    return HTTP.post(url, json=body).raise_for_status().json()["usage"]


def tokens_a_second(url: str, prompts: list[str]) -> float:
    """Divides the output tokens by the whole time, which includes reading the prompts."""
    # The last two are how each server is kept from ending early.
    options = {"max_tokens": TOKENS_OUT, "min_tokens": TOKENS_OUT, "ignore_eos": True}
    began = time.perf_counter()
    with ThreadPoolExecutor(len(prompts)) as pool:
        tokens = sum(pool.map(lambda prompt: usage(url, prompt, **options)["completion_tokens"], prompts))
    return tokens / (time.perf_counter() - began)


def compare_clients(urls: dict[str, str]) -> float:
    """Prints the servers' speeds, and returns ours over llama.cpp's best, for eight clients."""
    text = (STDLIB / "tarfile.py").read_text(encoding="utf-8")
    prompts = [text[at : at + PROMPT_CHARS] for at in range(10_000, len(text), 2000)]  # none is used twice
    rates = {name: ([], []) for name in urls}
    for url in urls.values():
        usage(url, "def warm_up(", max_tokens=16)
    for start in range(0, ROUNDS * (CLIENTS + 1), CLIENTS + 1):
        for name, url in urls.items():
            rates[name][0].append(tokens_a_second(url, prompts[start : start + 1]))
            rates[name][1].append(tokens_a_second(url, prompts[start + 1 : start + 1 + CLIENTS]))
    print("| Server | One client, tokens a second | Eight clients |\n|---|---|---|")
    medians = {name: [statistics.median(each) for each in both] for name, both in rates.items()}
    for name, (one, eight) in medians.items():
        print(f"| {name} | {one:.0f} | {eight:.0f} |")
    return medians.pop("Foretype")[1] / max(eight for _, eight in medians.values())


def cached_share(url: str) -> float:
    """Lets the typists take turns, each in a file of their own. Their first requests count too."""
    texts = (path.read_text(encoding="utf-8") for path in sorted(STDLIB.glob("*.py")))
    files = [text for text in texts if len(text) > 4 * FILE_CHARS][:TYPISTS]
    cached, total = [0] * TURNS, [0] * TURNS
    for turn in range(TURNS):
        for text in files:
            prompt = text[2 * FILE_CHARS : 3 * FILE_CHARS + turn * CHARS_A_TURN]
            counts = usage(url, prompt, max_tokens=24, stop=["\n"])
            cached[turn] += counts["prompt_tokens_details"]["cached_tokens"]
            total[turn] += counts["prompt_tokens"]
    later = sum(cached[1:]) / sum(total[1:])
    print(f"\n{len(files)} typists sent {sum(total):,} prompt tokens. After their first turn, {later:.1%} were cached.")
    return sum(cached) / sum(total)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama", required=True, help="a llama-server program")
    llama = parser.parse_args().llama
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        urls = our_url(stack, Path(folder)) | llama_urls(llama, stack, Path(folder), slots=CLIENTS)
        speed, share = compare_clients(urls), cached_share(urls["Foretype"])
    verdicts = {
        f"eight clients get {speed:.2f} times llama.cpp's tokens a second, of {SPEED_TARGET}": speed >= SPEED_TARGET,
        f"{share:.1%} of the typists' prompt tokens were cached, of {CACHED_TARGET:.0%}": share >= CACHED_TARGET,
    }
    print("", *(f"{'met' if is_met else 'MISSED'}: {target}" for target, is_met in verdicts.items()), sep="\n")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
