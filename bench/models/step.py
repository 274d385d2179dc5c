"""Times single steps of the CPU runner at 1,000 tokens of context, beside only reading the bytes that a step reads."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from foretype.models.devices import default_threads
from foretype.models.loading import load_model
from foretype.models.options import LoadOptions
from foretype.models.runners.runner import Feed, pages_for
from foretype.models.telemetry import disable_telemetry

MODEL = "HuggingFaceTB/SmolLM2-135M"
CONTEXT, COUNTS, ROUNDS, REPEATS = 1000, (1, 2, 4, 8), 20, 10
MAX_ONE_TOKEN, MAX_EIGHT_TOKENS = 1.3, 2


def elapsed_ms(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - began)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, type=lambda name: Path(name) if Path(name).is_dir() else name)
    parser.add_argument("--dtype", default="int8", choices=["int8", "int4"])
    options = parser.parse_args()
    disable_telemetry()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(threads := default_threads()) as pool:
        runner = load_model(options.model, LoadOptions(Path(scratch), device="cpu", dtype=options.dtype)).runner
        pages, ids = range(pages_for(CONTEXT + max(COUNTS))), range(100, 100 + CONTEXT)
        chunks = [
            Feed(pages, at, ids[at : at + runner.chunk_tokens], 0) for at in range(0, CONTEXT, runner.chunk_tokens)
        ]
        prompt_ms = min(elapsed_ms(lambda: [runner.step([chunk]) for chunk in chunks]) for _ in range(3))

        # A step reads all of the weights file but the embedding, and the context's keys and values.
        embedding_bytes = runner.vocab_size * runner._weights.embedded([0]).nbytes
        size = runner._weights.data.nbytes - embedding_bytes + CONTEXT * runner.bytes_per_token
        parts = np.array_split(np.ones(size, np.uint8), threads)
        works = {f"Reading {size / 1e6:.0f} MB": lambda: list(pool.map(np.max, parts))}
        works |= {f"{n} tokens": partial(runner.step, [Feed(pages, CONTEXT, ids[:n], n)]) for n in COUNTS}
        times = {name: [] for name in works}
        for _ in range(ROUNDS):
            for name, work in works.items():
                times[name] += [elapsed_ms(work) for _ in range(REPEATS)]
    reading, one, *_, eight = medians = [statistics.median(some) for some in times.values()]
    print(f"| {', ms | '.join(times)}, ms | Prompt tokens a second |\n{'|---' * (len(times) + 1)}|")
    print(f"| {' | '.join(f'{ms:.1f}' for ms in medians)} | {1000 * CONTEXT / prompt_ms:,.0f} |\n")
    verdicts = {
        f"one token takes {one / reading:.2f} times the reading, of {MAX_ONE_TOKEN}": one <= MAX_ONE_TOKEN * reading,
        f"eight tokens take {eight / one:.2f} times one, of {MAX_EIGHT_TOKENS}": eight <= MAX_EIGHT_TOKENS * one,
    }
    print(*(f"{'met' if is_met else 'MISSED'}: {target}" for target, is_met in verdicts.items()), sep="\n")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
