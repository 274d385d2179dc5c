"""A wrong config.json is named, with its field and a tensor, and the weights are not blamed."""

import json
import re
import shutil

import pytest

from foretype.models.errors import ModelError

from support.commands import foretype
from support.damage import edit_config, edit_tensors, in_hub_cache
from support.engines import load
from support.tiny_models import FIXTURE_NAMES, FIXTURES, random_model, save

GROUPED = {"num_key_value_heads": 2, "intermediate_size": 80}
KINDS = {
    **dict.fromkeys(("llama", "qwen2", "qwen3", "starcoder2", "mistral", "phi3"), GROUPED),
    "gpt2": {"n_inner": 80},
}
SIZES = {
    "layers": ("num_hidden_layers", "n_layer", "num_layers"),
    "vocabulary": ("padded_vocab_size", "vocab_size"),
    "width": ("hidden_size", "n_embd"),
    "mlp": ("intermediate_size", "ffn_hidden_size", "n_inner"),
}


def refusal(folder, dtype="auto", **options):
    with pytest.raises(ModelError) as caught:
        load(folder, dtype, **options)
    message = str(caught.value).replace(str(folder), "")
    assert message.startswith("/config.json")
    assert not re.search("(?i)delete|download", message)
    assert re.search(r"\w\.(weight|bias)", message), message
    return message


@pytest.mark.parametrize("factor", [0.5, 2])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("name", [*FIXTURE_NAMES, *KINDS])
def test_a_wrong_size_is_named_in_every_family(name, size, factor, tiny_folder, tmp_path):
    folder = tmp_path / "model"
    save(random_model(name, **KINDS[name]), folder) if name in KINDS else shutil.copytree(FIXTURES / name, folder)
    config = json.loads((folder / "config.json").read_text())
    field = next(field for field in SIZES[size] if field in config)
    value = int((config[field] or 100) * factor)
    edit_config(folder, **{field: value}, layer_types="gone")
    assert f"{field} {value}" in refusal(folder, tokenizer=tiny_folder)


@pytest.mark.parametrize(
    ("kind", "made_with", "changes", "tensor"),
    [
        ("llama", {}, {"num_attention_heads": 2}, "_proj.weight"),
        ("qwen2", {}, {"num_attention_heads": 8}, "k_proj"),
        ("llama", {}, {"num_key_value_heads": 4}, "k_proj.weight"),
        ("llama", {}, {"num_key_value_heads": 3}, "k_proj.weight"),
        ("llama", {}, {"head_dim": 24}, "_proj.weight"),
        ("phi3", {}, {"num_key_value_heads": 4}, "qkv_proj.weight"),
        ("llama", {}, {"vocab_size": 10**12}, "embed_tokens.weight"),
        ("llama", {}, {"num_hidden_layers": 10**10}, "layers.2."),
        ("llama", {"tie_word_embeddings": True}, {"tie_word_embeddings": False}, "lm_head.weight"),
        ("phi3", {"tie_word_embeddings": True}, {"tie_word_embeddings": False}, "lm_head.weight"),
        ("llama", {}, {"tie_word_embeddings": True}, "lm_head.weight"),
        ("llama", {"attention_bias": True}, {"attention_bias": False}, "_proj.bias"),
        ("llama", {}, {"attention_bias": True}, "_proj.bias"),
        ("llama", {"mlp_bias": True}, {"mlp_bias": False}, "mlp."),
        ("starcoder2", {}, {"use_bias": False}, ".bias"),
        ("qwen2", {}, {"model_type": "llama"}, "_proj.bias"),
        ("qwen3", {}, {"model_type": "llama"}, "_norm.weight"),
        ("llama", {}, {"model_type": "qwen3"}, "_norm.weight"),
    ],
    ids=str,
)
def test_another_wrong_field_is_named_with_its_tensor(kind, made_with, changes, tensor, tmp_path):
    edit_config(save(random_model(kind, **GROUPED | made_with), tmp_path), **changes)
    [(field, value)], message = changes.items(), refusal(tmp_path)
    assert (f"{field} {json.dumps(value)}" in message, tensor in message) == (True, True), message


@pytest.mark.parametrize(
    "changes", [{"multi_query_group_num": 4}, {"kv_channels": 8}, {"add_qkv_bias": False}], ids=str
)
def test_codegeexs_own_fields_are_named(changes, tiny_folder, tmp_path):
    edit_config(folder := shutil.copytree(FIXTURES / "codegeex2", tmp_path / "model"), **changes)
    assert next(iter(changes)) in refusal(folder, tokenizer=tiny_folder)


def test_a_config_that_goes_wrong_in_the_hubs_cache_costs_no_weights(tiny_folder, tmp_path):
    load(snapshot := in_hub_cache(tiny_folder, tmp_path), "auto")
    edit_config(snapshot, intermediate_size=90)
    assert "intermediate_size 90" in refusal(snapshot)
    (snapshot / "config.json").write_text("{")
    with pytest.raises(ModelError, match=re.escape(f"Delete {(snapshot / 'config.json').resolve()},")):
        load(snapshot)


def test_a_bias_that_the_config_switches_off_is_named_for_transformers_too(tmp_path):
    save(random_model("gemma", **GROUPED, head_dim=12, attention_bias=True), tmp_path)
    edit_config(tmp_path, attention_bias=False)
    assert "attention_bias false" in refusal(tmp_path)


def test_one_table_that_disagrees_with_the_config_and_the_other_is_damage(tmp_path):
    def shorten(tensors):
        tensors["model.embed_tokens.weight"] = tensors["model.embed_tokens.weight"][1:].clone()

    edit_tensors(save(random_model(), tmp_path) / "model.safetensors", shorten)
    with pytest.raises(ModelError, match=r"model\.safetensors is damaged: model\.embed_tokens"):
        load(tmp_path)


def test_a_tied_head_may_be_stored_too_and_a_bias_of_zero_may_go_unread(tmp_path):
    def add(tensors):
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].half()
        tensors["model.layers.0.self_attn.o_proj.bias"] = 0 * tensors["model.norm.weight"]

    edit_tensors(save(random_model(tie_word_embeddings=True), tmp_path) / "model.safetensors", add)
    load(tmp_path)


@pytest.mark.slow
def test_doctor_agrees(tmp_path):
    edit_config(save(random_model(), tmp_path), intermediate_size=90)
    assert b"it gives intermediate_size 90, but model.layers.0" in foretype("doctor", "--model", tmp_path).stdout
