"""How close int8 and int4 stay to float32 on real code: the same top token, and perplexity."""

import argparse
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

from foretype.models.devices import Precision
from foretype.models.loading import load_model
from foretype.models.options import LoadOptions
from foretype.models.runners.runner import Feed, pages_for
from foretype.models.telemetry import disable_telemetry

FILES = ("argparse.py", "tarfile.py", "http/client.py", "logging/handlers.py")
POSITIONS = 1000


def read_files(name: str, precision: Precision, scratch: Path) -> tuple[np.ndarray, float]:
    """The top token at each position of each file, and the perplexity over them all."""
    model = load_model(name, LoadOptions(scratch, device="cpu", dtype=precision, context=POSITIONS))
    tops, losses = [], []
    for file in FILES:
        text = (Path(sysconfig.get_path("stdlib")) / file).read_text(encoding="utf-8")[10_000:18_000]
        ids = model.prompt_format.tokenizer.encode(text)[: POSITIONS + 1]
        [logits] = model.runner.step([Feed(range(pages_for(POSITIONS)), 0, ids[:-1], outputs=POSITIONS)])
        logits -= logits.max(axis=1, keepdims=True)
        tops.append(logits.argmax(axis=1))
        losses.append(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(POSITIONS), ids[1:]])
    return np.array(tops), float(np.exp(np.mean(losses)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    name = parser.parse_args().model
    disable_telemetry()
    with tempfile.TemporaryDirectory() as scratch:
        results = {precision: read_files(name, precision, Path(scratch)) for precision in ("float32", "int8", "int4")}
    print("| Precision | Same top token as float32 | In the worst file | Perplexity |\n|---|---|---|---|")
    for precision, (tops, perplexity) in results.items():
        same = (tops == results["float32"][0]).mean(axis=1)
        print(f"| {precision} | {same.mean():.1%} | {same.min():.1%} | {perplexity:.2f} |")


if __name__ == "__main__":
    main()
