"""Every runner keeps the same promises, whatever the order and the size of the feeds."""

import random

import numpy as np
import psutil
import pytest
import torch

from foretype.models.runners.runner import PAGE_TOKENS, DeviceFaultError, Feed, pages_for
from foretype.models.runners.transformers_runner import Reuse

from support.engines import PAGES, load
from support.tiny_models import INT8_TOLERANCE, random_model, reference_logits, save, some_ids

GROUPED = {"num_key_value_heads": 2, "intermediate_size": 80}
KINDS = {
    "torch": ("llama", {}, "float32", None),
    "int8": ("llama", {}, "int8", None),
    "codegen": ("codegen", {"rotary_dim": 4}, "float32", None),
    "codegen int8": ("codegen", {"rotary_dim": 4}, "int8", None),
    "gpt2": ("gpt2", {}, "float32", Reuse.ANY_PREFIX),
    "gpt_bigcode": ("gpt_bigcode", {}, "float32", Reuse.ANY_PREFIX),
    "gpt_neox": ("gpt_neox", {"intermediate_size": 80}, "float32", Reuse.ANY_PREFIX),
    "alibi": ("bloom", {}, "float32", Reuse.ANY_PREFIX),
    "sliding window": ("starcoder2", {"sliding_window": 12, **GROUPED}, "float32", Reuse.ANY_PREFIX),
    "mixed windows": ("gemma2", {"sliding_window": 12, "head_dim": 12, **GROUPED}, "float32", Reuse.ANY_PREFIX),
    "recurrent": ("mamba", {}, "float32", Reuse.WHOLE),
    "hybrid": ("lfm2", {"full_attn_idxs": [1], **GROUPED}, "float32", Reuse.WHOLE),
    "no cache": ("openai-gpt", {}, "float32", Reuse.NONE),
}


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "overrides", "dtype", "reuse"), KINDS.values(), ids=KINDS)
def test_any_mix_of_feeds_rollbacks_and_copies_equals_one_pass(kind, overrides, dtype, reuse, tmp_path):
    reference = random_model(kind, **overrides)
    runner = load(save(reference, tmp_path), dtype).runner
    assert getattr(runner, "reuse", None) is reuse
    rng, unused = random.Random(0), random.Random(0).sample(range(400), 400)
    held, tables = [[], [], []], [[], [], []]
    for step in range(40):
        source, target = rng.sample(range(3), 2)
        if rng.random() < 0.25:
            held[target], tables[target] = held[source][: rng.randint(0, len(held[source]))], tables[source]
        feeds, sequences = [], rng.sample(range(3), rng.randint(1, 3))
        for at in sequences:
            start = max(0, len(held[at]) - rng.choice([0, 0, 0, 1, 7]))
            tokens = some_ids(rng.choice([1, 1, 2, 15, 20]), seed=3 * step + at)
            held[at][start:], table = tokens, tables[at][: pages_for(start)]
            if start % PAGE_TOKENS and sum(table[-1] in other for other in tables) > 1:
                runner.copy(table[-1], unused[-1])
                table[-1] = unused.pop()
            tables[at] = table + [unused.pop() for _ in range(pages_for(len(held[at])) - len(table))]
            feeds.append(Feed(tables[at], start, tokens, outputs=rng.choice([0, 1, 1, len(tokens)])))
        for at, feed, logits in zip(sequences, feeds, runner.step(feeds), strict=True):
            expected = reference_logits(reference, held[at])[feed.end - feed.outputs :]
            assert (logits.shape, logits.dtype) == (expected.shape, np.float32)
            np.testing.assert_allclose(logits, expected, atol=INT8_TOLERANCE if dtype == "int8" else 2e-4, rtol=0)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_last_position_of_the_window_is_usable(dtype, tiny_folder):
    runner, ids = load(tiny_folder, dtype, context=50).runner, some_ids(50)
    runner.step([Feed(PAGES, 0, ids[:-1], outputs=0)])
    [logits] = runner.step([Feed(PAGES, 49, ids[-1:])])
    np.testing.assert_allclose(logits[0], reference_logits(random_model(), ids)[-1], atol=INT8_TOLERANCE)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_pool_fits_its_budget_and_this_machine_but_holds_at_least_one_window(dtype, tiny_folder):
    least, some, most = (load(tiny_folder, dtype, cache_bytes=size).runner for size in (0, 8 << 20, 1 << 50))
    page_bytes = PAGE_TOKENS * some.bytes_per_token
    assert (least.pages, some.pages) == (pages_for(512), (7 << 20) // page_bytes)
    assert some.pages < most.pages < psutil.virtual_memory().total / page_bytes


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"), MemoryError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), MemoryError),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), DeviceFaultError),
        (RuntimeError("shapes do not match"), RuntimeError),
        (None, MemoryError),  # from the CPU's real allocator
    ],
)
@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_the_errors_of_torch_are_typed(error, expected, kind, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise error or torch.empty(1 << 50)

    runner = load(save(random_model(kind), tmp_path)).runner
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", fail)
    with pytest.raises(expected):
        runner.step([Feed(PAGES, 0, [1, 2])])
