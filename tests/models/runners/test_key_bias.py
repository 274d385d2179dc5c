"""Keys with a bias in the hundreds, as Qwen2's have, keep what tells them apart in a 16-bit cache."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from foretype.models.runners.native.library import instruction_sets, load_kernels
from foretype.models.runners.pytorch.decoder import Decoder
from foretype.models.runners.pytorch.runner import TorchRunner
from foretype.models.runners.runner import PAGE_TOKENS, Feed, PageMove, pages_for
from foretype.models.spec import Affine, Rotary, rotary_frequencies

from support.engines import load
from support.kernels import WINDOW, float32_runner, native_runner, random_decoder
from support.tiny_models import random_model, reference_logits, save, some_ids

ROTARIES = {
    "halves, as Qwen2 and StarCoder2": lambda size: Rotary(rotary_frequencies(size, 1e6), interleaved=False),
    "neighbours in half a head, as CodeGeeX": lambda size: Rotary(rotary_frequencies(size // 2, 5e6), interleaved=True),
    "none": lambda size: None,
}


def biased_decoder(rotary):
    """Every key channel has a large bias. The queries meet it mostly in slow channels, as a trained model's do."""
    spec, weights = random_decoder(0)
    spec = replace(spec, heads=6, kv_heads=2, head_size=32, rotary=rotary(32))
    rng, blocks = np.random.default_rng(0), []
    speeds = np.zeros(32)
    if spec.rotary:
        frequencies = np.array(spec.rotary.frequencies)
        speeds[: spec.rotary.channels] = frequencies.repeat(2) if spec.rotary.interleaved else np.tile(frequencies, 2)
    for layer in range(spec.layers):
        matrix = rng.normal(0, spec.width**-0.5, (10, 32, spec.width))
        matrix[:6] *= np.where(speeds < 1e-4, 1, 0)[:, None]
        matrix[6:8] /= 8
        bias = np.zeros((10, 32))
        bias[:6] = rng.normal(size=(6, 32)) * np.where(speeds < 1e-4, 12, 0.01)
        bias[6:8] = rng.choice([-1, 1], (2, 32)) * rng.uniform(300, 900, (2, 32))
        qkv = Affine(matrix.reshape(320, -1).astype(np.float32), bias.ravel().astype(np.float32))
        out = Affine(rng.normal(0, 0.1, (spec.width, 192)).astype(np.float32))
        blocks.append(replace(weights.block(layer), qkv=qkv, attention_out=out, qk_norm=None))
    return spec, replace(weights, block=blocks.__getitem__)


def with_reuse(runner, ids):
    """Fills the cache, and goes on in a second sequence that shares its pages and has a copy of the last one."""
    cut = len(ids) - 2 * PAGE_TOKENS - 5
    first = list(range(pages_for(cut + 3)))[::-1]
    runner.step([Feed(first, 0, ids[:cut] + ids[:3], 0)])
    second = [*first[: cut // PAGE_TOKENS], *range(len(first), len(first) + 3)]
    runner.copy(first[cut // PAGE_TOKENS], second[cut // PAGE_TOKENS])
    singles = [Feed(second, at, [ids[at]]) for at in range(len(ids) - 4, len(ids))]
    feeds = [Feed(second, cut, ids[cut:-4], len(ids) - 4 - cut), *singles]
    return np.concatenate([runner.step([feed])[0] for feed in feeds])


def distance(ours, exact):
    return np.linalg.norm(ours - exact[-len(ours) :]) / np.linalg.norm(exact[-len(ours) :])


def error(runner, spec, weights):
    ids = np.random.default_rng(0).integers(spec.vocab_size, size=WINDOW - 32).tolist()
    return distance(with_reuse(runner, ids), float32_runner(spec, weights).step([Feed(range(64), 0, ids, 64)])[0])


@pytest.mark.parametrize("rotary", ROTARIES.values(), ids=ROTARIES)
def test_each_build_of_the_cpu_kernels_agrees_with_float32(rotary):
    spec, weights = biased_decoder(rotary)
    for name in instruction_sets():
        runner = native_runner(spec, weights)
        runner._kernels = load_kernels(name)
        assert error(runner, spec, weights) < 0.03, name


@pytest.mark.parametrize(
    "capture",
    [None, pytest.param(lambda step: make_fx(lambda: step())(), marks=pytest.mark.slow)],
    ids=["eager", "recorded"],
)
@pytest.mark.parametrize(("dtype", "limit"), [(torch.float16, 0.005), (torch.bfloat16, 0.03)], ids=str)
@pytest.mark.parametrize("rotary", ROTARIES.values(), ids=ROTARIES)
def test_half_precision_agrees_with_float32(rotary, dtype, limit, capture):
    spec, weights = biased_decoder(rotary)
    runner = TorchRunner(Decoder(spec, weights, WINDOW, [torch.device("cpu")], dtype), 0, capture)
    assert error(runner, spec, weights) < limit
    assert runner.replays == bool(capture)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "rope", "dtype", "device", "limit"),
    [
        ("qwen2", {}, "int8", "cpu", 0.06),
        ("qwen2", {}, "float16", "cpu", 0.005),
        ("starcoder2", {}, "int8", "cpu", 0.04),
        ("qwen2", {"rope_type": "yarn", "factor": 2.0}, "float16", "cpu", 0.01),  # transformers runs this one
        pytest.param("qwen2", {}, "float16", "cuda:0", 0.005, marks=pytest.mark.gpu),
    ],
    ids=str,
)
def test_a_checkpoint_agrees_with_transformers_at_long_positions(kind, rope, dtype, device, limit, tmp_path):
    sizes = {"hidden_size": 64, "num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 80}
    rope = {"rope_type": "default", "rope_theta": 1e9, **rope}
    model, ids = random_model(kind, **sizes, max_position_embeddings=4096, rope_parameters=rope), some_ids(3000)
    slow = torch.arange(32) % 16 >= 12
    for layer in model.model.layers:
        attention = layer.self_attn
        attention.k_proj.bias.data[slow] = torch.randn(8).sign() * 700
        attention.k_proj.weight.data /= 16
        attention.q_proj.bias.data[slow.repeat(2)] = torch.randn(16) * 30
    runner = load(save(model, tmp_path), dtype, device).runner
    assert distance(with_reuse(runner, ids), reference_logits(model, ids)) < limit


@pytest.mark.parametrize("rotary", ROTARIES.values(), ids=ROTARIES)
def test_a_moved_key_gets_the_bias_of_its_new_position(rotary):
    spec, weights = biased_decoder(rotary)
    runner, ids = native_runner(replace(spec, layers=1), weights), list(range(spec.vocab_size)) * 9
    runner.step([Feed(range(20), 0, ids[:300], 0), Feed(range(20, 40), 0, ids[197:200], 0)])
    runner.move(PageMove(range(20), 200, range(20, 40), 3, 100))
    moved, read = runner.step([Feed(range(20, 40), 103, ids[300:308], 8), Feed(range(40, 60), 0, ids[197:308], 8)])
    assert distance(moved, read) < 0.015
