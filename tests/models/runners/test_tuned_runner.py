"""What makes the tuned runner quick leaves it accurate, and leaves the machine to its owner."""

import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
from safetensors.numpy import load_file

from foretype.models.checkpoints.checkpoint import Checkpoint
from foretype.models.devices import default_threads
from foretype.models.runners.native import convert, outliers
from foretype.models.runners.runner import Feed

from support.engines import PAGES, load
from support.tiny_models import FIXTURE_NAMES, FIXTURES, byte_level_tokenizer, stdlib


@pytest.mark.parametrize("inputs", [576, 1100, 33])
def test_rotated_weights_give_the_same_product(inputs):
    rng = np.random.default_rng(0)
    weight, rows = rng.normal(size=(700, inputs)).astype(np.float32), rng.normal(size=(5, inputs))
    weight[0], weight[1] = 0, 1
    matrix = convert.quantize_rotated(weight)
    product = convert.rotated(rows) @ ((matrix.codes - 128.0) * matrix.scales[..., None]).reshape(700, -1).T
    assert np.linalg.norm(product - rows @ weight.T) < 0.009 * np.linalg.norm(product)


@pytest.fixture
def load_rotated(monkeypatch, tmp_path, tiny_folder):
    """A tiny model on the kernel that a real one gets."""
    monkeypatch.setattr(convert, "_MIN_ROTATED", 0)
    return lambda folder: load(folder, "int8", tokenizer=tiny_folder, weights_cache=tmp_path).runner


def test_converting_holds_one_layer_at_a_time(load_rotated, monkeypatch):
    read, matrices, held = Checkpoint.tensor, {}, []

    def watched(checkpoint, name, *shape, **more):
        held.append(sum(matrix() is not None for matrix in matrices.values()))
        tensor = read(checkpoint, name, *shape, **more)
        if name.endswith("mlp.fc_out.weight"):  # a layer's last matrix, which is passed on as it is
            matrices[name] = weakref.ref(tensor)
        return tensor

    monkeypatch.setattr(Checkpoint, "tensor", watched)
    load_rotated(FIXTURES / next(name for name in FIXTURE_NAMES if name.startswith("codegen")))
    assert len(matrices) > 1
    assert not any(held)


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_each_family_stays_close_with_rotated_weights(name, load_rotated):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    runner, ids = load_rotated(FIXTURES / name), expected["input_ids"].tolist()
    feeds = [
        Feed(PAGES, 0, ids[:9], 0),
        Feed(PAGES, 9, ids[9:30], 21),
        *(Feed(PAGES, at, [ids[at]]) for at in range(30, 40)),
    ]
    logits = np.concatenate([runner.step([feed])[0] for feed in feeds])
    # Random weights have no outliers to spread, so this errs 1.4 times as much as blocks. A wrong layout: by 2.
    np.testing.assert_allclose(logits, expected["logits"][9:], atol=0.9, rtol=0)
    assert np.std(logits - expected["logits"][9:]) < 0.13


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 2),
        ({"cpu.max": "20000 100000"}, 1),
        ({"team/cpu.max": "300000 100000", "team/foretype.service/cpu.max": "max 100000"}, 3),
        ({"team/foretype.service/cpu.max": "6400000 100000", "other/cpu.max": "100000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_there_are_no_more_threads_than_a_cgroups_quota_pays_for(files, threads, tmp_path, monkeypatch):
    for name, text in (files | {"own": "0::/team/foretype.service"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr("foretype.models.devices._CGROUPS", tmp_path)
    monkeypatch.setattr("foretype.models.devices._OWN_CGROUP", tmp_path / "own")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr("psutil.cpu_count", lambda logical: 8)
    assert default_threads() == threads


def test_the_real_model_stays_near_float32_and_needs_its_sink_channels_for_that(
    real_model, tuned_model, real_folder, tmp_path, monkeypatch
):
    ids = real_model.prompt_format.tokenizer.encode(stdlib("tarfile.py")[10_000:14_000])[:200]

    def log_chances(model):
        [logits] = model.runner.step([Feed(PAGES, 0, ids, len(ids))])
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
