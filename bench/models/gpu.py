"""The GPU path at CodeGen's real shapes with random weights, beside transformers' `generate`.

Without a GPU it runs the smallest shape on the CPU, which checks the code and gives no figure worth keeping.
"""

import argparse
import asyncio
import gc
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models

from foretype.engine.backend import Sampling
from foretype.engine.local import LocalEngine
from foretype.models.loading import LoadedModel, load_model
from foretype.models.options import LoadOptions
from foretype.models.runners.pytorch.paged_attention import GATHERED_SPAN
from foretype.models.runners.pytorch.runner import TorchRunner
from foretype.models.runners.runner import Feed, pages_for
from foretype.models.telemetry import disable_telemetry

SHAPES = {
    "350M": {"n_embd": 1024, "n_layer": 20, "n_head": 16, "rotary_dim": 32},
    "2B": {"n_embd": 2560, "n_layer": 32, "n_head": 32, "rotary_dim": 64},
    "6B": {"n_embd": 4096, "n_layer": 33, "n_head": 16, "rotary_dim": 64},
}
TARGETS = {"350M": 13.8, "2B": 5.0, "6B": 3.4}  # the speed-ups over float32 that PaddleNLP published
VOCAB_SIZE, TOKENS_IN, TOKENS_OUT, LONG_PROMPT = 51_200, 60, 20, 2000
CHECKED_PROMPT, CHECKED_STEPS = 300, 200
PAGES = range(pages_for(CHECKED_PROMPT + CHECKED_STEPS))
RANDOM = np.random.default_rng(0)

Row = dict[str, str]


def fresh_ids(count: int) -> list[int]:
    """No two prompts share a start, so nothing is answered from the cache."""
    return RANDOM.integers(VOCAB_SIZE, size=count).tolist()


def median_ms(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[1:])


def random_codegen(shape: str, device: str, folder: Path) -> transformers.PreTrainedModel:
    """In float16, as published, and saved to `folder`."""
    config = transformers.CodeGenConfig(vocab_size=VOCAB_SIZE, **SHAPES[shape])
    torch.manual_seed(0)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()
    model.save_pretrained(folder)
    Tokenizer(models.BPE({f"<{id_}>": id_ for id_ in range(VOCAB_SIZE)}, [])).save(str(folder / "tokenizer.json"))
    return model


def generate_ms(model: transformers.PreTrainedModel, repeats: int) -> float:
    def generate() -> None:
        ids = torch.tensor([fresh_ids(TOKENS_IN)], device=model.device)
        lengths = {"min_new_tokens": TOKENS_OUT, "max_new_tokens": TOKENS_OUT}
        model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, pad_token_id=0, **lengths).tolist()

    return median_ms(generate, repeats)


def engine_ms(model: LoadedModel, repeats: int, tokens_in: int, tokens_out: int, clients: int = 1) -> float:
    """Through the engine's thread, sampler and detokeniser, as a request goes."""
    model.runner.draft_tokens = 0  # random weights repeat themselves, which would flatter drafts
    engine = LocalEngine(model.runner, model.prompt_format, 1 << 40)

    async def request() -> None:
        prompt = model.prompt_format.exact_prompt(fresh_ids(tokens_in), tokens_out)
        pieces = [piece async for piece in engine.generate(prompt, Sampling(tokens_out, tokens_out))]
        if pieces[-1].completion_tokens != tokens_out:
            raise SystemExit(f"the engine did not generate {tokens_out} tokens")

    async def together() -> None:
        await asyncio.gather(*(request() for _ in range(clients)))

    try:
        with asyncio.Runner() as loop:
            return median_ms(lambda: loop.run(together()), repeats)
    finally:
        engine.close()


def agreement(model: LoadedModel, ids: list[int], expected: np.ndarray) -> Row:
    """A prompt, then one token at a time, against transformers' float32 logits."""
    model.runner.step([Feed(PAGES, 0, ids[:CHECKED_PROMPT], outputs=0)])
    feeds = [Feed(PAGES, at, [ids[at]]) for at in range(CHECKED_PROMPT, len(ids))]
    logits = np.concatenate([model.runner.step([feed])[0] for feed in feeds])
    return {
        "Error of the logits": f"{np.linalg.norm(logits - expected) / np.linalg.norm(expected):.2%}",
        "Same top token": f"{(logits.argmax(1) == expected.argmax(1)).mean():.1%}",
    }


def late_steps(runner: TorchRunner, repeats: int) -> str:
    """Times a step after a long prompt, with attention in place if it is on, and then with the context gathered."""
    step = partial(runner.step, [Feed(range(pages_for(LONG_PROMPT + 1)), LONG_PROMPT, [0])])
    in_place = f"{median_ms(step, 5 * repeats):.2f}" if runner.attends_in_place else "off"
    runner._paged.in_place = None
    if runner._recorded is not None:
        runner._recorded.forget_spans_over(GATHERED_SPAN)
    return f"{in_place} and {median_ms(step, 5 * repeats):.2f}"


def measure(shape: str, device: str, dtype: str, repeats: int) -> Row:
    ids = fresh_ids(CHECKED_PROMPT + CHECKED_STEPS)
    with tempfile.TemporaryDirectory() as scratch:
        reference = random_codegen(shape, device, Path(scratch))
        half_ms, full_ms = generate_ms(reference, repeats), generate_ms(reference.float(), repeats)
        with torch.no_grad():
            expected = reference(torch.tensor([ids], device=device)).logits[0, CHECKED_PROMPT:].cpu().numpy()
        del reference
        gc.collect()
        torch.cuda.empty_cache()
        model = load_model(Path(scratch), LoadOptions(Path(scratch), device=device, dtype=dtype, cache_bytes=9 << 30))
        ours_ms = engine_ms(model, repeats, TOKENS_IN, TOKENS_OUT)
        return {
            "Shape": shape,
            "Foretype, ms": f"{ours_ms:.1f}",
            "`generate` in float32": f"{full_ms:.0f} ({full_ms / ours_ms:.1f} times)",
            "Target": f"{TARGETS[shape]} times: {'met' if full_ms / ours_ms > TARGETS[shape] else 'MISSED'}",
            "`generate` in float16": f"{half_ms:.0f} ({half_ms / ours_ms:.1f} times)",
            "Eight at once, ms": f"{engine_ms(model, repeats, TOKENS_IN, TOKENS_OUT, clients=8):.1f}",
            f"{LONG_PROMPT:,} in and 1 out, ms": f"{engine_ms(model, repeats, LONG_PROMPT, 1):.1f}",
            **agreement(model, ids, expected),
            "A step after that prompt, in place and gathered, ms": late_steps(model.runner, repeats),
        }


def main() -> None:
    has_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES) if has_gpu else ["350M"])
    parser.add_argument("--dtype", default="float16")
    parser.add_argument("--repeats", type=int, default=9 if has_gpu else 1)
    options = parser.parse_args()
    disable_telemetry()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = torch.cuda.get_device_name() if has_gpu else "No GPU"
    print(f"{device}, torch {torch.__version__}, transformers {transformers.__version__}, {options.dtype}\n")
    for index, shape in enumerate(options.shapes):
        row = measure(shape, "cuda:0" if has_gpu else "cpu", options.dtype, options.repeats)
        if index == 0:
            print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
