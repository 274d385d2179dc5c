"""The GPU's code path. Each test runs on the CPU too, with a tracer standing in for graph capture."""

import gc
import itertools
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention import SDPBackend
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from foretype.engine.decoding.drafting import StepCostModel
from foretype.models.checkpoints.folder import FolderCheckpoint
from foretype.models.families import FAMILIES
from foretype.models.runners.pytorch import decoder as decoder_module
from foretype.models.runners.pytorch.cuda_graphs import CudaGraphs, without_garbage_collection
from foretype.models.runners.pytorch.decoder import Decoder
from foretype.models.runners.pytorch.runner import TorchRunner
from foretype.models.runners.runner import Feed

from support.engines import PAGES, Stepped, load
from support.tiny_models import FIXTURES, INT8_TOLERANCE, random_model, reference_logits, save, some_ids, stdlib

DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)]
PRECISIONS = [(torch.float32, 2e-4), (torch.float16, 0.05), (torch.bfloat16, 0.5)]


def traced(step):
    """Like a CUDA graph, a trace freezes every Python value and shape, and refuses to read a tensor's value."""
    return make_fx(lambda: step())()


def decoder_for(folder, devices, dtype, bits=None):
    checkpoint = FolderCheckpoint(folder)
    family = FAMILIES[checkpoint.config["model_type"]]
    spec = family.spec(checkpoint.config)
    return Decoder(
        spec, family.weights(spec, checkpoint), spec.max_positions, list(map(torch.device, devices)), dtype, bits
    )


def runner_for(folder, device, dtype, capture=None, bits=None):
    capture = capture or (traced if device == "cpu" else CudaGraphs(torch.device(device)))
    return TorchRunner(decoder_for(folder, [device], dtype, bits), 1 << 23, capture)


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["codegen", "codegeex4", "baichuan2-13b", "moss-int4"])
@pytest.mark.parametrize(
    ("dtype", "tolerance", "bits"),
    [
        *((*precision, None) for precision in PRECISIONS),
        (torch.float16, INT8_TOLERANCE, 8),
        (torch.bfloat16, INT8_TOLERANCE, 8),
    ],
)
def test_replayed_steps_give_the_reference_logits(device, name, dtype, tolerance, bits):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    runner = runner_for(FIXTURES / name, device, dtype, bits=bits)
    ids = expected["input_ids"].tolist() + expected["greedy_ids"].tolist()
    runner.step([Feed(PAGES, 0, ids[:39], outputs=0)])
    logits = np.concatenate([runner.step([Feed(PAGES, at, [ids[at]])])[0] for at in range(39, 55)])
    assert runner.replays
    np.testing.assert_allclose(logits, expected["greedy_logits"], atol=tolerance, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), PRECISIONS[:2])
def test_batches_cross_spans_reach_the_windows_end_and_spare_other_pages(device, dtype, tolerance, tiny_folder):
    runner, reference = runner_for(tiny_folder, device, dtype), random_model()
    sequences = [some_ids(length, seed) for seed, length in enumerate([20, 512, 260, 100])]
    expected = [reference_logits(reference, ids) for ids in sequences]
    pages, done = [range(at, 128, 4) for at in range(4)], [0] * 4
    chunks = [{1: 256, 2: 250, 0: 5}, {1: 248, 3: 70}]
    for counts in [*chunks, *[{2: 1, 0: 1}] * 4, {0: 3, 2: 5, 3: 30, 1: 1}, {0: 8, 2: 1}, *[{1: 1}] * 7]:
        feeds = [Feed(pages[at], done[at], sequences[at][done[at] :][:count], count) for at, count in counts.items()]
        for at, feed, logits in zip(counts, feeds, runner.step(feeds), strict=True):
            np.testing.assert_allclose(logits, expected[at][feed.start : feed.end], atol=tolerance, rtol=0)
            done[at] = feed.end
    assert runner.replays
    assert done == list(map(len, sequences))


def test_a_step_is_recorded_once_for_each_bucket_whatever_its_pages(tiny_folder):
    recorded = []
    runner = runner_for(tiny_folder, "cpu", torch.float32, lambda step: recorded.append(step) or step)
    for pages in (range(32), range(32, 64)):
        for start, count in [(0, 200), (0, 256), *itertools.product([20, 30, 300], range(1, 14))]:
            runner.step([Feed(pages, start, some_ids(count))])
    short = [(1, tokens, span) for span in (256, 512) for tokens in (1, 4, 16)]
    assert sorted(step.args[1] for step in recorded) == sorted([(1, 256, 256), *short])


def test_a_recording_that_fails_later_costs_no_request(tiny_folder, caplog):
    runner, ids = (
        runner_for(tiny_folder, "cpu", torch.float32, lambda step: step if step.args[1].span == 256 else failing(step)),
        some_ids(300),
    )
    runner.step([Feed(PAGES, 0, ids[:256])])
    assert runner.replays
    np.testing.assert_allclose(
        runner.step([Feed(PAGES, 256, ids[256:])])[0][0], reference_logits(random_model(), ids)[-1], atol=2e-4
    )
    assert (runner.replays, "CUDA graphs are off" in caplog.text) == (False, True)


def frozen(step):
    result = step()
    return lambda: result


def failing(step):
    raise RuntimeError("operation not permitted when stream is capturing")


@pytest.mark.parametrize(("capture", "reason"), [(frozen, "differs from the eager step"), (failing, "not permitted")])
def test_a_bad_replay_is_caught_at_start_and_eager_steps_take_over(capture, reason, tiny_folder, caplog):
    runner, ids = runner_for(tiny_folder, "cpu", torch.float32, capture), some_ids(5)
    assert not runner.replays
    assert "CUDA graphs are off" in caplog.text
    assert reason in caplog.text
    logits = np.concatenate([runner.step([Feed(PAGES, at, [token])])[0] for at, token in enumerate(ids)])
    np.testing.assert_allclose(logits, reference_logits(random_model(), ids), atol=2e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kernels", [decoder_module._KERNELS, [SDPBackend.MATH]], ids=["fused", "math"])
def test_attention_scores_beyond_float16_do_not_overflow(device, kernels, tmp_path, monkeypatch):
    monkeypatch.setattr(decoder_module, "_KERNELS", kernels)
    reference, ids = random_model(num_hidden_layers=1, head_dim=16), some_ids(12)
    layer = reference.model.layers[0]
    with torch.no_grad():
        layer.self_attn.q_proj.weight *= 500
        layer.self_attn.k_proj.weight *= 500
        normed = layer.input_layernorm(reference.model.embed_tokens(torch.tensor(ids)))
        own_scores = (layer.self_attn.q_proj(normed)[:, :16] * layer.self_attn.k_proj(normed)[:, :16]).sum(-1) / 4
    assert own_scores.abs().max() > torch.finfo(torch.float16).max
    runner = runner_for(save(reference, tmp_path), device, torch.float16)
    logits = runner.step([Feed(PAGES, 0, ids[:-1], outputs=11)]) + runner.step([Feed(PAGES, 11, ids[-1:])])
    assert runner.replays
    np.testing.assert_allclose(np.concatenate(logits), reference_logits(reference, ids), atol=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_a_reused_page_shows_no_old_nan_under_the_mask(device, tmp_path):
    reference = random_model()
    with torch.no_grad():
        reference.model.embed_tokens.weight[7] = torch.nan
    runner = runner_for(save(reference, tmp_path), device, torch.float16)
    assert np.isnan(runner.step([Feed(PAGES, 0, [1, 2, 3, 7])])[0]).all()
    assert np.isfinite(runner.step([Feed(PAGES, 0, [1])])[0]).all()


@pytest.mark.parametrize("device", DEVICES)
def test_the_real_model_in_float16_writes_what_float32_does(device, real_folder, real_model):
    half, prompt = load(real_folder, "float16", device, context=256), "def fibonacci(n):\n    if n <"
    assert half.runner.replays == (device != "cpu")
    assert Stepped(half).run(prompt).text == Stepped(real_model).run(prompt).text


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["qwen2", "qwen3", "starcoder2"])
def test_a_family_of_transformers_matches_it_on_a_gpu(kind, tmp_path):
    reference, ids = random_model(kind, num_key_value_heads=2, intermediate_size=80), some_ids(70)
    runner = load(save(reference, tmp_path), "float16", "cuda:0").runner
    [logits] = runner.step([Feed(PAGES, 0, ids, outputs=70)])
    assert runner.replays
    np.testing.assert_allclose(logits, reference_logits(reference, ids), atol=0.05, rtol=0)


@pytest.mark.gpu
def test_drafts_and_a_warm_cache_change_no_token_on_a_gpu(tiny_folder, monkeypatch):
    monkeypatch.setattr(StepCostModel, "line", lambda self: (1.0, 0.0))  # Every guess is then checked.
    monkeypatch.setattr(StepCostModel, "needs_baseline", False)
    fast, reference = Stepped(load(tiny_folder, "float32", "cuda:0"), drafts=True), load(tiny_folder)
    for end in range(5300, 5330, 3):
        prompt = stdlib("shutil.py")[5000:end]
        assert fast.run(prompt, max_tokens=40).ids == Stepped(reference).run(prompt, max_tokens=40).ids
    assert fast.runner.replays
    assert any(feed.outputs > 1 for [feed] in fast.runner.steps)


@pytest.mark.gpu
def test_a_new_process_finds_the_gpu_before_it_imports_torch():
    code = "from foretype.models.devices import choose_devices; print(*choose_devices('auto'))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "cuda:0\n"


@pytest.mark.gpu
def test_a_gpu_is_taken_in_float16_by_default(tiny_folder):
    model = load(tiny_folder, "auto", "auto")
    assert (model.device, model.precision, model.runner.replays) == ("cuda:0", "float16", True)


@pytest.mark.parametrize("device", DEVICES)
def test_int4_in_torch_agrees_with_the_cpu_runner(device, tiny_folder):
    feed = Feed(PAGES, 0, some_ids(30), outputs=30)
    [widened], [tuned] = (
        runner_for(tiny_folder, device, torch.float16, bits=4).step([feed]),
        load(tiny_folder, "int4").runner.step([feed]),
    )
    np.testing.assert_allclose(widened, tuned, atol=INT8_TOLERANCE)
    assert np.abs(widened - reference_logits(random_model(), feed.tokens)).max() > INT8_TOLERANCE


class OneDeviceEach(TorchDispatchMode):
    """Refuses what two GPUs would: any operation but a copy on tensors from different devices."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        devices = {leaf.device for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor) and leaf.ndim}
        assert len(devices) <= 1, operation
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize(("name", "bits"), [("codegeex4", None), ("baichuan2-13b", 4), ("moss-int4", None)])
def test_layers_split_over_two_devices_never_mix_them(name, bits):
    """The second device is `meta`, which computes shapes alone."""
    runner = TorchRunner(decoder_for(FIXTURES / name, ["cpu", "meta"], torch.float16, bits), 1 << 23)
    with OneDeviceEach():
        logits = runner._eager([Feed(PAGES, 0, [1, 2, 3], outputs=2), Feed([1], 0, [4])])
        runner.copy(0, 1)
    assert (logits.device.type, logits.shape) == ("meta", (3, 512))
    assert [layer.device.type for layer in runner._paged.cache][-2:] == ["cpu", "meta"]


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
@pytest.mark.parametrize("dtype", ["float16", "int8", "int4"])
def test_two_gpus_give_what_one_does(dtype, tiny_folder):
    one, two = (
        Stepped(load(tiny_folder, dtype, device)).run(some_ids(70)).ids for device in ("cuda:0", "cuda:0,cuda:1")
    )
    assert one == two


def test_garbage_is_collected_before_a_capture_and_not_during_it():
    class Graph:
        def __init__(self):
            self.cycle = self

    older = weakref.ref(Graph())
    with without_garbage_collection():
        newer = weakref.ref(Graph())
        for _ in range(10_000):
            Graph()
        assert (older(), newer() is not None) == (None, True)
    assert gc.isenabled()
