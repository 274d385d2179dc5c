import json
import shutil

import numpy as np
import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from foretype.models.checkpoints.folder import FolderCheckpoint
from foretype.models.errors import ModelError
from foretype.models.quantized import Quantized, unpack
from foretype.models.runners.runner import Feed

from support.commands import foretype
from support.engines import PAGES, load
from support.tiny_models import FIXTURE_NAMES, FIXTURES, INT8_TOLERANCE, random_model, reference_logits, save, some_ids

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft", "ignore::peft.utils.warning.PeftWarning")

IDS = some_ids(30)
QWEN = {"num_key_value_heads": 2, "intermediate_size": 80}
CASES = {
    "llama": ("llama", {}, {"target_modules": "all-linear"}),
    "codegen": ("codegen", {"rotary_dim": 4}, {"target_modules": ["qkv_proj", "fc_out", "lm_head"]}),
    "qwen2 biases": ("qwen2", QWEN, {"target_modules": ["q_proj", "k_proj"], "bias": "all"}),
    "lora bias": ("qwen2", QWEN, {"target_modules": ["v_proj"], "lora_bias": True}),
    "rslora": ("llama", {}, {"target_modules": ["v_proj"], "use_rslora": True}),
    "dora": ("llama", {}, {"target_modules": ["v_proj", "down_proj"], "use_dora": True}),
    "patterns": ("llama", {}, {"rank_pattern": {"q_proj": 2}, "alpha_pattern": {r"1\.self_attn\.v_proj": 20}}),
    "embedding": ("llama", {}, {"target_modules": ["embed_tokens"]}),
    "tied head": ("llama", {"tie_word_embeddings": True}, {"target_modules": ["lm_head", "q_proj"]}),
    "whole modules": ("llama", {}, {"modules_to_save": ["lm_head", "norm"]}),
    "transformers' class": ("gpt2", {}, {"target_modules": ["c_attn", "c_fc"], "fan_in_fan_out": True}),
}


def trained(model, folder, seed=0, **options):
    tuned = peft.get_peft_model(model, peft.LoraConfig(**{"r": 4, "lora_alpha": 6} | options))
    torch.manual_seed(seed)
    with torch.no_grad():
        for parameter in filter(lambda parameter: parameter.requires_grad, tuned.parameters()):
            parameter.add_(torch.randn_like(parameter) * 0.15)
    tuned.save_pretrained(folder, safe_serialization=seed == 0, save_embedding_layers=False)
    return tuned.eval()


def logits(folder, *adapters, dtype="float32", **options):
    return load(folder, dtype, adapters=adapters, **options).runner.step([Feed(PAGES, 0, IDS, len(IDS))])[0]


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "sizes", "options"), CASES.values(), ids=CASES)
def test_an_adapter_made_with_peft_gives_pefts_logits(kind, sizes, options, tmp_path):
    base = save(random_model(kind, **sizes), tmp_path / "base")
    expected = reference_logits(trained(random_model(kind, **sizes), tmp_path / "lora", **options), IDS)
    assert np.abs(logits(base, dtype="auto") - expected).max() > INT8_TOLERANCE
    np.testing.assert_allclose(logits(base, tmp_path / "lora"), expected, atol=2e-4)
    np.testing.assert_allclose(logits(base, tmp_path / "lora", dtype="auto"), expected, atol=INT8_TOLERANCE)


@pytest.mark.slow
def test_several_adapters_merge_in_turn_also_from_the_command_line(tiny_folder, tmp_path):
    first = trained(random_model(), tmp_path / "one").merge_and_unload()
    both = trained(first, tmp_path / "two", seed=1, target_modules=["v_proj", "up_proj"])
    np.testing.assert_allclose(
        logits(tiny_folder, tmp_path / "one", tmp_path / "two"), reference_logits(both, IDS), atol=2e-4
    )
    options = ["complete", "--dtype", "float32", "--max-tokens", 9]
    adapted = foretype(
        *options, "--model", tiny_folder, "--adapter", "one", "--adapter", "two", cwd=tmp_path, stdin=b"x = 1"
    )
    merged = foretype(*options, "--model", save(both.merge_and_unload(), tmp_path / "merged"), stdin=b"x = 1")
    assert (adapted.returncode, adapted.stdout) == (0, merged.stdout)


def dense(matrix):
    if not isinstance(matrix, Quantized):
        return matrix.astype(np.float32)
    values = ((unpack(matrix.codes, matrix.bits) - matrix.zeros[..., None]) * matrix.scales[..., None]).reshape(
        matrix.shape
    )
    return values if matrix.order is None else values[:, np.argsort(matrix.order)]


@pytest.mark.slow
@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_every_family_takes_an_adapter_on_its_packed_attention(name, tiny_folder, tmp_path):
    """peft cannot load these classes, so the slow path is a checkpoint with the product added by hand."""
    checkpoint, merged = FolderCheckpoint(FIXTURES / name), tmp_path / "merged"
    tensors = {}
    for path in checkpoint.paths:
        tensors |= load_file(path) if path.suffix == ".safetensors" else torch.load(path, weights_only=True)
    key = next(
        key for key in tensors if key.endswith(("qkv_proj.scales", "qkv_proj.weight", "pack.weight", "value.weight"))
    )
    module = key.rpartition(".")[0]
    shape = (384, 128) if key.endswith("scales") else tensors[key].shape
    torch.manual_seed(0)
    up, down = torch.randn(shape[0], 2) * 0.2, torch.randn(2, shape[1]) * 0.2
    (tmp_path / "adapter_config.json").write_text('{"peft_type": "LORA", "r": 2, "lora_alpha": 3}')
    factors = {f"base_model.model.{module}.lora_A.weight": down, f"base_model.model.{module}.lora_B.weight": up}
    save_file(factors, tmp_path / "adapter_model.safetensors")

    tensors.pop(f"{module}.qweight", None)
    tensors[f"{module}.weight"] = torch.tensor(dense(checkpoint.linear(module, *shape).weight)) + 1.5 * up @ down
    merged.mkdir()
    shutil.copy(FIXTURES / name / "config.json", merged)
    torch.save(tensors, merged / "pytorch_model.bin")
    expected = logits(merged, tokenizer=tiny_folder)
    assert np.abs(logits(FIXTURES / name, tokenizer=tiny_folder) - expected).max() > 2 * INT8_TOLERANCE
    np.testing.assert_allclose(logits(FIXTURES / name, tmp_path, tokenizer=tiny_folder), expected, atol=2e-4)
    tuned = logits(FIXTURES / name, tmp_path, dtype="auto", tokenizer=tiny_folder)
    np.testing.assert_allclose(tuned, expected, atol=INT8_TOLERANCE)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize(
    ("kind", "sizes", "message"),
    [
        (
            "llama",
            {"hidden_size": 64},
            r"layers\.0\.self_attn\.q_proj\.lora_A\.weight .* shape \[4, 64\].*\[rank, 48\]",
        ),
        ("llama", {"num_hidden_layers": 3}, r"layers\.2\.self_attn\.q_proj\.lora_A\.weight .* the model has no"),
        ("codegen", {"rotary_dim": 4}, r"h\.0\.attn\.qkv_proj\.lora_A\.weight"),
    ],
)
def test_an_adapter_for_another_model_is_an_error_naming_the_tensor(kind, sizes, message, dtype, tiny_folder, tmp_path):
    trained(random_model(kind, **sizes), tmp_path, target_modules=["q_proj", "qkv_proj"])
    with pytest.raises(ModelError, match=message):
        logits(tiny_folder, tmp_path, dtype=dtype)


def test_what_is_not_a_plain_lora_is_refused(tiny_folder, tmp_path):
    with pytest.raises(ModelError, match="holds no adapter"):
        logits(tiny_folder, tmp_path)
    trained(random_model(), tmp_path)
    with pytest.raises(ModelError, match="holds an adapter, not a whole model"):
        load(tmp_path)
    tensors = load_file(tmp_path / "adapter_model.safetensors")
    save_file(
        {key: value.clone() for key, value in tensors.items() if "lora_B" not in key},
        tmp_path / "adapter_model.safetensors",
    )
    with pytest.raises(ModelError, match="its lora_B is missing"):
        logits(tiny_folder, tmp_path)
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "IA3"}))
    with pytest.raises(ModelError, match="uses IA3"):
        logits(tiny_folder, tmp_path)


@pytest.mark.parametrize("start", ["pissa", "olora"])
def test_an_adapter_that_altered_its_base_is_refused(start, tiny_folder, tmp_path):
    trained(random_model(), tmp_path, init_lora_weights=start)
    with pytest.raises(ModelError, match=f"began with {start}"):
        logits(tiny_folder, tmp_path)


def test_a_saved_copy_of_the_head_does_not_undo_an_earlier_adapter(tiny_folder, tmp_path):
    base, folders = reference_logits(random_model(), IDS), [tmp_path / "one", tmp_path / "two", tmp_path / "whole"]
    changes = []
    for seed, folder in enumerate(folders[:2]):
        tuned = trained(random_model(), folder, seed, target_modules=["lm_head"])
        tuned.save_pretrained(folder, save_embedding_layers=True)
        changes.append(reference_logits(tuned, IDS) - base)
    assert any("base_layer" in key for key in load_file(folders[1] / "adapter_model.safetensors"))
    np.testing.assert_allclose(logits(tiny_folder, *folders[:2]), base + sum(changes), atol=2e-4)
    trained(random_model(), folders[2], modules_to_save=["lm_head"])
    with pytest.raises(ModelError, match=r"lm_head\.weight .* would undo an earlier adapter"):
        logits(tiny_folder, folders[0], folders[2])


@pytest.mark.parametrize(
    ("change", "message"), [(None, "holds no tensors"), (lambda t: t * torch.nan, "not finite"), (str, "not a tensor")]
)
def test_a_damaged_adapter_is_blamed_and_not_the_model(change, message, tiny_folder, tmp_path):
    trained(random_model(), tmp_path, seed=1)
    tensors = torch.load(tmp_path / "adapter_model.bin") if change else {}
    torch.save({key: change(tensor) for key, tensor in tensors.items()}, tmp_path / "adapter_model.bin")
    with pytest.raises(ModelError, match=f"{tmp_path.name}.* is damaged.*{message}"):
        logits(tiny_folder, tmp_path)


def test_an_adapter_for_fewer_layers_draws_a_warning(tiny_folder, tmp_path, caplog):
    trained(random_model(num_hidden_layers=1), tmp_path)
    logits(tiny_folder, tmp_path)
    assert "has nothing for model.layers.1.self_attn.q_proj.weight" in caplog.text
