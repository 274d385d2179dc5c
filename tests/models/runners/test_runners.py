"""Every runner keeps the same promises, whatever the order and the size of the feeds."""

import random

import numpy as np
import pytest

from foretype.models.runners.runner import Feed
from foretype.models.runners.transformers_runner import Reuse

from support.engines import load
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
    rng, held = random.Random(0), [[], [], []]
    for step in range(40):
        source, target = rng.sample(range(3), 2)
        if held[source] and rng.random() < 0.2:
            held[target] = held[source][: rng.randint(1, len(held[source]))]
            runner.copy(source, target, len(held[target]))
        elif rng.random() < 0.05:
            held[target] = []
            runner.release(target)
        feeds = []
        for slot in rng.sample(range(3), rng.randint(1, 3)):
            start = max(0, len(held[slot]) - rng.choice([0, 0, 0, 1, 7]))
            tokens = some_ids(rng.choice([1, 1, 2, 15]), seed=3 * step + slot)
            feeds.append(Feed(slot, start, tokens, outputs=rng.choice([0, 1, 1, len(tokens)])))
            held[slot][start:] = tokens
        for feed, logits in zip(feeds, runner.step(feeds), strict=True):
            expected = reference_logits(reference, held[feed.slot])[feed.end - feed.outputs :]
            assert (logits.shape, logits.dtype) == (expected.shape, np.float32)
            np.testing.assert_allclose(logits, expected, atol=INT8_TOLERANCE if dtype == "int8" else 2e-4, rtol=0)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_last_position_of_the_window_is_usable(dtype, tiny_folder):
    runner, ids = load(tiny_folder, dtype, context=50).runner, some_ids(50)
    runner.step([Feed(0, 0, ids[:-1], outputs=0)])
    [logits] = runner.step([Feed(0, 49, ids[-1:])])
    np.testing.assert_allclose(logits[0], reference_logits(random_model(), ids)[-1], atol=INT8_TOLERANCE)


def test_a_preallocated_cache_fits_its_budget_but_has_at_least_one_slot(tiny_folder):
    slot_bytes = 512 * load(tiny_folder).runner.bytes_per_token
    assert load(tiny_folder, cache_bytes=3 * slot_bytes + 1).runner.slots == 3
    assert load(tiny_folder, cache_bytes=0).runner.slots == 1
