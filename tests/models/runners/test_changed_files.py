"""Files that change under a running model give neither SIGBUS nor nonsense.

A failure here would end the process, so the tests that could crash run their model in another one.
"""

import os
import shutil
import subprocess
import sys

import httpx
import numpy as np
import pytest

from foretype.models.errors import ModelError
from foretype.models.runners.runner import Feed

from support import ROOT
from support.commands import foretype_serve, ready_url
from support.engines import PAGES, load
from support.gguf_files import gguf_of
from support.tiny_models import random_model, save, some_ids

# The damage is done after the step has begun, just before the kernels or the model's layers run.
MID_STEP = """
import os, random, sys
from pathlib import Path
import numpy as np
from foretype.models.loading import load_model
from foretype.models.options import LoadOptions
from foretype.models.runners.runner import Feed

cache, tokenizer, model, dtype, pattern = sys.argv[1:]
options = LoadOptions(Path(cache), Path(tokenizer), device="cpu", dtype=dtype, threads=3)
runner, steps = load_model(Path(model), options).runner, [Feed([0], 0, [5, 6, 7]), Feed([0], 3, [8, 9])]
expected = [runner.step([feed])[0] for feed in steps][1]

def write(file, offset, data):
    before = file.stat()
    with file.open("r+b") as opened:
        opened.seek(offset), opened.write(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

DAMAGE = [
    lambda file, size: os.truncate(file, 0),
    lambda file, size: os.truncate(file, size * 3 // 4),
    lambda file, size: os.truncate(file, size - 100),
    lambda file, size: write(file, 0, random.Random(0).randbytes(size)),
    lambda file, size: write(file, size * 3 // 4, bytes(2000)),
]
name = "_run" if hasattr(runner, "_run") else "step"
run = getattr(runner, name)
for damage in DAMAGE:
    def damaged_run(*arguments):
        setattr(runner, name, run)
        [file] = Path(cache).parent.glob(pattern)
        damage(file, max(4000, file.stat().st_size))
        return run(*arguments)

    setattr(runner, name, damaged_run)
    assert np.array_equal(runner.step(steps[1:])[0], expected)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "dtype", "pattern"),
    [
        ("llama", "int8", "cache/*.weights"),
        ("moss-int4", "auto", "cache/*.weights"),  # Its file lists the order of the inputs, which decides addresses.
        ("gpt2", "float32", "model/*.safetensors"),
        ("llama", "float32", "model/*.safetensors"),
        ("gguf", "float32", "*.gguf"),
    ],
)
def test_damage_in_the_middle_of_a_step_changes_no_logit(kind, dtype, pattern, tiny_folder, tmp_path):
    if kind == "moss-int4":
        model = ROOT / "tests/support/fixtures" / kind
    elif kind == "gguf":
        model = gguf_of(tiny_folder, tmp_path / "model.gguf")
    else:
        model = save(random_model(kind), tmp_path / "model")
    command = [sys.executable, "-c", MID_STEP, tmp_path / "cache", tiny_folder, model, dtype, pattern]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_a_server_rebuilds_its_cut_cache_or_else_ends_with_the_reason(tiny_folder, tmp_path):
    model, cache = shutil.copytree(tiny_folder, tmp_path / "model"), tmp_path / "cache"
    flags = ("--model", model, "--weights-cache", cache, "--port", 0, "--device", "cpu")
    with (
        foretype_serve(*flags) as server,
        httpx.Client(base_url=ready_url(server), trust_env=False, timeout=60) as http,
    ):

        def complete(seed):
            return http.post("/v1/completions", json={"prompt": some_ids(9, seed), "max_tokens": 8})

        expected = complete(0).json()["choices"]
        os.truncate(next(cache.glob("*.weights")), 1000)
        assert complete(0).json()["choices"] == expected

        os.truncate(next(cache.glob("*.weights")), 1000)
        (model / "model.safetensors").rename(tmp_path / "away")
        assert "could not be rebuilt" in complete(1).text
        assert server.wait(60) == 1
        log = server.stderr.read()
    assert ("cannot be rebuilt" in log, "Traceback" in log) == (True, False)
    (tmp_path / "away").rename(model / "model.safetensors")
    load(model, "int8", weights_cache=cache)


def logits(runner):
    return runner.step([Feed(PAGES, 0, some_ids(20))])[0]


def test_deleting_the_cache_and_the_model_disturbs_nothing(tiny_folder, tmp_path):
    model = shutil.copytree(tiny_folder, tmp_path / "all/model")
    runner = load(model, "int8", weights_cache=tmp_path / "all/cache").runner
    expected = logits(runner)
    shutil.rmtree(tmp_path / "all")
    np.testing.assert_array_equal(logits(runner), expected)


def test_another_models_converted_weights_do_not_pass_for_these(tiny_folder, tmp_path):
    other = random_model()
    other.lm_head.weight.data.neg_()
    load(save(other, tmp_path / "other"), "int8", weights_cache=tmp_path / "theirs")
    expected = logits(load(tiny_folder, "int8", weights_cache=tmp_path).runner)
    shutil.copy(next(tmp_path.glob("theirs/*.weights")), next(tmp_path.glob("*.weights")))
    np.testing.assert_array_equal(logits(load(tiny_folder, "int8", weights_cache=tmp_path).runner), expected)


def test_weights_that_change_during_their_conversion_are_not_kept(tmp_path, monkeypatch):
    from foretype.models.runners.native.convert import _Writer

    file, write = save(random_model(), tmp_path / "model") / "model.safetensors", _Writer.block

    def overwriting(*arguments):
        with file.open("r+b") as opened:
            opened.seek(-4000, os.SEEK_END), opened.write(bytes(3000))
        return write(*arguments)

    monkeypatch.setattr(_Writer, "block", overwriting)
    with pytest.raises(ModelError, match=r"model\.safetensors has changed"):
        load(file.parent, "int8", weights_cache=tmp_path)
    assert not list(tmp_path.glob("*.weights"))
