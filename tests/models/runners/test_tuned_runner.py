"""What makes the tuned runner quick leaves it accurate, and leaves the machine to its owner."""

import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
from safetensors.numpy import load_file

from foretype.models.checkpoints.checkpoint import Checkpoint
from foretype.models.runners.onnx_runtime import outliers
from foretype.models.runners.onnx_runtime import products as onnx_products
from foretype.models.runners.onnx_runtime.products import hadamard_matrix, quantize_by_rows
from foretype.models.runners.runner import Feed

from support.engines import load
from support.tiny_models import FIXTURE_NAMES, FIXTURES, byte_level_tokenizer, some_ids, stdlib


@pytest.mark.parametrize("inputs", [576, 80, 33])
def test_mixed_weights_give_the_same_product_and_cannot_saturate_16_bits(inputs):
    rng = np.random.default_rng(0)
    weight, rows = rng.normal(size=(700, inputs)).astype(np.float32), rng.normal(size=(5, inputs))
    weight[0], weight[1] = 0, 1
    matrix, mix = quantize_by_rows(weight), hadamard_matrix(inputs)
    product = (rows.reshape(-1, len(mix)) @ mix).reshape(5, -1) @ matrix.codes * matrix.scales
    assert np.linalg.norm(product - rows @ weight.T) < 0.012 * np.linalg.norm(product)
    pairs = matrix.codes[:-1:2].astype(int), matrix.codes[1::2].astype(int)
    assert 255 * np.abs(pairs[0] + pairs[1]).max() < 2**15


@pytest.fixture
def load_mixed(monkeypatch, tmp_path, tiny_folder):
    """A tiny model on the kernel that a real one gets."""
    monkeypatch.setattr(onnx_products, "_MIN_BY_ROWS", 0)
    return lambda folder: load(folder, "int8", tokenizer=tiny_folder, weights_cache=tmp_path).runner


def test_converting_holds_one_layer_at_a_time(load_mixed, monkeypatch):
    read, matrices, held = Checkpoint.tensor, {}, []

    def watched(checkpoint, name, *shape, **more):
        held.append(sum(matrix() is not None for matrix in matrices.values()))
        tensor = read(checkpoint, name, *shape, **more)
        if name.endswith("mlp.fc_out.weight"):  # a layer's last matrix, which is passed on as it is
            matrices[name] = weakref.ref(tensor)
        return tensor

    monkeypatch.setattr(Checkpoint, "tensor", watched)
    load_mixed(FIXTURES / next(name for name in FIXTURE_NAMES if name.startswith("codegen")))
    assert len(matrices) > 1
    assert not any(held)


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_each_family_stays_close_with_mixed_weights(name, load_mixed):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    runner, ids = load_mixed(FIXTURES / name), expected["input_ids"].tolist()
    feeds = [Feed(0, 0, ids[:9], 0), Feed(0, 9, ids[9:30], 21), *(Feed(0, at, [ids[at]]) for at in range(30, 40))]
    logits = np.concatenate([runner.step([feed])[0] for feed in feeds])
    # Random weights have no outliers to spread, so this errs 1.4 times as much as blocks. A wrong layout: by 2.
    np.testing.assert_allclose(logits, expected["logits"][9:], atol=0.9, rtol=0)
    assert np.std(logits - expected["logits"][9:]) < 0.13


def test_a_rows_rounding_does_not_depend_on_its_batch(tiny_folder, load_mixed):
    runner, ids = load_mixed(tiny_folder), some_ids(4)
    together = runner.step([Feed(slot, 0, [token]) for slot, token in enumerate(ids)])
    for token, logits in zip(ids, together, strict=True):
        np.testing.assert_allclose(runner.step([Feed(0, 0, [token])])[0], logits, atol=1e-5)


def test_the_real_model_stays_near_float32_and_needs_its_sink_channels_for_that(
    real_model, tuned_model, real_folder, tmp_path, monkeypatch
):
    ids = real_model.prompt_format.tokenizer.encode(stdlib("tarfile.py")[10_000:14_000])[:200]

    def log_chances(model):
        [logits] = model.runner.step([Feed(0, 0, ids, len(ids))])
        logits -= logits.max(axis=1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

    exact = log_chances(real_model)
    monkeypatch.setattr(outliers, "_MAX_CHANNELS", 0)
    plain = load(real_folder, "int8", context=256, weights_cache=tmp_path)
    ours, without = ((np.exp(exact) * (exact - log_chances(one))).sum(axis=1).mean() for one in (tuned_model, plain))
    assert ours < min(0.01, without)


START = """
import sys
from foretype.cli.main import main
assert main(["complete", "--max-tokens", "2", *sys.argv[1:]]) == 0
print("", "torch" in sys.modules)
"""


@pytest.mark.slow
@pytest.mark.skipif(shutil.which("nvidia-smi") is not None, reason="--device auto would choose the GPU")
@pytest.mark.parametrize("name", ["safetensors", "codegen", "moss-int4"])
def test_a_start_from_the_cache_does_not_import_torch(name, tiny_folder, tmp_path):
    folder = tiny_folder
    if name != "safetensors":  # pickled weights, and a tokenizer in the older files
        folder = shutil.copytree(FIXTURES / name, tmp_path / "model")
        byte_level_tokenizer().model.save(str(folder))
        assert list(folder.glob("*.bin"))
    (tmp_path / "pickle.py").write_text("open('imported', 'w')")
    command = [sys.executable, "-P", "-c", START, "--model", folder]
    runs = [subprocess.run(command, input=b"def f", capture_output=True, cwd=tmp_path, check=True) for _ in range(2)]
    assert runs[1].stdout.endswith(b" False\n")
    assert runs[1].stdout.rpartition(b" ")[0] == runs[0].stdout.rpartition(b" ")[0]
    assert not (tmp_path / "imported").exists()
