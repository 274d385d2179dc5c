"""Types three lines, with auto-closed brackets, against `/infill` on Foretype and llama.cpp.

The test model has no infill format, so three of its spare control tokens are renamed to Qwen's. The costs are then
true, but the text means nothing. Each request has what llama.vim sends: 256 lines above the cursor and 64 below.
"""

import argparse
import json
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import httpx
import torch
import transformers
from huggingface_hub import snapshot_download
from side_by_side import FORETYPE, MODEL, TO_GGUF, llama_urls, served

from foretype.models.telemetry import disable_telemetry

RENAMED = {"<issue_start>": "<|fim_prefix|>", "<issue_comment>": "<|fim_suffix|>", "<issue_closed>": "<|fim_middle|>"}
CLOSERS = {"(": ")", "[": "]", "{": "}", '"': '"', "'": "'"}
FILES = "argparse.py,tarfile.py,subprocess.py"
TYPED_LINES, LINES_ABOVE, LINES_BELOW = 3, 256, 64
TARGET = 10
QWEN_SHAPE = {  # Qwen2.5-Coder-0.5B's
    "hidden_size": 896,
    "intermediate_size": 4864,
    "num_hidden_layers": 24,
    "num_attention_heads": 14,
    "num_key_value_heads": 2,
    "vocab_size": 151936,
    "tie_word_embeddings": True,
}


def with_infill_tokens(folder: Path) -> Path:
    folder.mkdir()
    for file in Path(snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])).iterdir():
        if file.suffix == ".json":
            text = file.read_text(encoding="utf-8")
            for old, new in RENAMED.items():
                text = text.replace(old, new)
            (folder / file.name).write_text(text, encoding="utf-8")
        elif file.suffix == ".safetensors":
            (folder / file.name).symlink_to(file.resolve())
    return folder


def with_qwen_shape(folder: Path) -> None:
    """Replaces the weights with random ones, and pads the tokenizer with words that no text is split into."""
    for file in folder.glob("*.safetensors"):
        file.unlink()
    config = transformers.Qwen2Config(**QWEN_SHAPE, bos_token_id=0, eos_token_id=0)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    vocab = tokenizer["model"]["vocab"]
    vocab |= {f"~{token}~": token for token in range(len(vocab), config.vocab_size)}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")


def requests(name: str) -> Iterator[dict[str, object]]:
    """Retypes the first three lines past the file's middle that each have brackets, all closed on that line."""
    lines = Path(sysconfig.get_path("stdlib"), name).read_text(encoding="utf-8").splitlines(keepends=True)
    fits = [line.count("(") == line.count(")") > 0 and "#" not in line for line in lines]
    first = next(row for row in range(len(lines) // 2, len(lines)) if all(fits[row : row + TYPED_LINES]))
    below = "".join(lines[first + TYPED_LINES :][:LINES_BELOW])
    for row in range(first, first + TYPED_LINES):
        line, closers = lines[row].rstrip(), ""
        for column in range(len(line) - len(line.lstrip()), len(line) + 1):  # The editor has typed the indent.
            above = "".join(lines[max(0, row - LINES_ABOVE) : row])
            yield {"input_prefix": above, "prompt": line[:column], "input_suffix": f"{closers}\n{below}"}
            key = line[column : column + 1]
            closers = closers[1:] if key and closers.startswith(key) else CLOSERS.get(key, "") + closers


def replay(urls: dict[str, str], files: list[str], tokens: int, every: int) -> dict[str, list[tuple[float, int]]]:
    """Gives the time and the prompt tokens read for each warm request. The servers take turns at each keystroke."""
    results = defaultdict(list)
    options = {"n_predict": tokens, "temperature": 0, "stop": ["\n"], "cache_prompt": True}
    with httpx.Client(timeout=600, trust_env=False) as http:
        for file in files:
            for count, body in enumerate(requests(file)):
                for name, url in urls.items():
                    if name != "Foretype" and count % every:
                        continue
                    began = time.perf_counter()
                    reply = http.post(url.replace("/v1/completions", "/infill"), json=body | options).raise_for_status()
                    if count:
                        results[name].append(
                            (1000 * (time.perf_counter() - began), reply.json()["timings"]["prompt_n"])
                        )
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama", required=True, help="a llama-server program")
    parser.add_argument("--files", default=FILES, help="from Python's standard library, with commas between them")
    parser.add_argument("--tokens", type=int, default=16, help="the most that each request generates")
    parser.add_argument(
        "--every", type=int, default=1, help="to save time, ask llama.cpp at one keystroke in this many"
    )
    parser.add_argument("--qwen-shape", action="store_true", help="use random weights in Qwen2.5-Coder-0.5B's shape")
    options = parser.parse_args()
    disable_telemetry()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = with_infill_tokens(scratch / "model")
        if options.qwen_shape:
            with_qwen_shape(model)
        subprocess.run([sys.executable, TO_GGUF, model, scratch / "model.gguf"], check=True)
        (no_settings := scratch / "empty.toml").touch()
        ours = [FORETYPE, "serve", "--config", no_settings, "--model", model, "--device", "cpu", "--context", 2048]
        if options.qwen_shape:  # Random weights repeat one token, which would make drafts look better than they are.
            ours += ["--draft-tokens", 0]
        urls = {"Foretype": stack.enter_context(served(*ours, "--weights-cache", scratch, "--port"))}
        urls |= llama_urls(options.llama, stack, scratch)
        results = replay(urls, options.files.split(","), options.tokens, options.every)
    print(f"| Server | Requests | p50, ms | Mean, ms | Prompt tokens read, p50 | Mean |\n{'|---' * 6}|")
    figures = {}
    for name, rows in results.items():
        averages = (statistics.median, statistics.fmean)
        figures[name] = [average(column) for column in zip(*rows, strict=True) for average in averages]
        print(f"| {name} | {len(rows)} |", " | ".join(f"{cell:,.1f}" for cell in figures[name]), "|")
    ours = figures.pop("Foretype")
    p50, mean = (min(row[column] for row in figures.values()) / ours[column] for column in (0, 1))
    is_met = min(p50, mean) >= TARGET
    print(f"\n{'met' if is_met else 'MISSED'}: the p50 is {p50:.1f} times as fast and the mean {mean:.1f}, of {TARGET}")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
