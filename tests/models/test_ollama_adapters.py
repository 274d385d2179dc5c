"""The adapter layers of a model that Ollama has."""

import os
import subprocess

import numpy as np
import pytest

from foretype.models.errors import ModelError
from foretype.models.runners.runner import Feed

from support.commands import wait_until
from support.damage import flip_bit, in_ollama
from support.editor import real_editor
from support.engines import PAGES, load
from support.gguf_files import gguf_adapter, gguf_of
from support.network import isolated
from support.tiny_models import INT8_TOLERANCE, random_model, save, some_ids


@pytest.fixture
def base(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    return gguf_of(save(random_model(hidden_size=64, intermediate_size=96), tmp_path / "base"), tmp_path / "base.gguf")


def logits(source, dtype="float32", **options):
    return load(source, dtype, **options).runner.step([Feed(PAGES, 0, some_ids(40), outputs=40)])[0]


def merged_by_llama_cpp(base, *adapters):
    flags = [word for file in adapters for word in ("--lora", file)]
    command = [real_editor("llama-export-lora"), "-m", base, *flags, "-o", merged := base.with_name("merged.gguf")]
    subprocess.run(command, check=True, capture_output=True)
    return merged


@isolated
def test_adapter_layers_give_what_llama_cpp_merges_and_leave_the_base_model_alone(base, tmp_path):
    adapters = [gguf_adapter(tmp_path / f"{seed}.gguf", seed=seed) for seed in (0, 1)]
    in_ollama(tmp_path / "store", "coder:tuned", base, *adapters)
    in_ollama(tmp_path / "store", "coder:plain", base)
    expected, plain = logits(merged_by_llama_cpp(base, *adapters)), logits("coder:plain", "auto")
    assert np.abs(plain - expected).max() > 4 * INT8_TOLERANCE
    np.testing.assert_allclose(logits("coder:tuned"), expected, atol=0.05)
    assert np.std(logits("coder:tuned", "auto") - expected) < np.std(plain - expected) / 10
    np.testing.assert_array_equal(logits("coder:plain", "auto"), plain)
    np.testing.assert_array_equal(logits(base, adapters=tuple(adapters)), logits("coder:tuned"))


@pytest.mark.slow
@isolated
def test_a_model_that_real_ollama_created_with_an_adapter_is_served_with_it(base, tmp_path):
    program, file = real_editor("ollama"), gguf_adapter(tmp_path / "lora.gguf")
    (tmp_path / "Modelfile").write_text(f"FROM {base}\nADAPTER {file}\n")
    variables = {"HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(tmp_path / "store")}
    options = {
        "env": {"PATH": os.environ["PATH"], **variables},
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    with subprocess.Popen([program, "serve"], **options) as server:
        try:
            wait_until(lambda: subprocess.run([program, "list"], **options).returncode == 0)
            subprocess.run([program, "create", "tuned", "-f", tmp_path / "Modelfile"], check=True, **options)
        finally:
            server.terminate()
    np.testing.assert_allclose(logits("tuned"), logits(merged_by_llama_cpp(base, file)), atol=0.05)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"architecture": "gemma"}, "for the architecture gemma"),
        ({"kind": "prefix"}, "not plain LoRA"),
        ({"shapes": {"blk.7.attn_q": (64, 64)}}, r"the model has no blk\.7\.attn_q"),
        ({"shapes": {"blk.0.attn_q": (48, 64)}}, r"factors for blk\.0\.attn_q\.weight have the shapes"),
        ({"shapes": {"token_embd": (512, 64)}}, "token_embd.* cannot apply"),
    ],
)
def test_an_adapter_that_cannot_be_applied_is_refused_with_the_reason(options, reason, base, tmp_path):
    in_ollama(tmp_path / "store", "coder:tuned", base, gguf_adapter(tmp_path / "lora.gguf", **options))
    with pytest.raises(ModelError, match=reason):
        load("coder:tuned", "auto")


@pytest.mark.parametrize("damage", [os.unlink, lambda blob: flip_bit(blob, -400)], ids=["missing", "flipped bit"])
def test_a_damaged_adapter_layer_is_named(damage, base, tmp_path):
    _, blob = in_ollama(tmp_path / "store", "coder:tuned", base, gguf_adapter(tmp_path / "lora.gguf"))
    damage(blob)
    with pytest.raises(ModelError, match=f"{blob.name} is damaged.*ollama"):
        load("coder:tuned", "auto")
