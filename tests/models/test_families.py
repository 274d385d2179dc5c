import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from foretype.models.runners.native import convert
from foretype.models.runners.native.runner import NativeRunner
from foretype.models.runners.pytorch.runner import TorchRunner
from foretype.models.runners.runner import Feed
from foretype.models.runners.transformers_runner import TransformersRunner

from support.engines import PAGES, Stepped, load, served
from support.tiny_models import FIXTURE_NAMES, FIXTURES, INT8_TOLERANCE, random_model, reference_logits, save, some_ids


def all_logits(model, ids):
    return model.runner.step([Feed(PAGES, 0, ids, outputs=len(ids))])[0]


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_each_family_matches_its_publishers_logits_and_greedy_ids(name, tiny_folder):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    model = load(FIXTURES / name, tokenizer=tiny_folder)
    prompt, greedy = expected["input_ids"].tolist(), expected["greedy_ids"].tolist()
    logits = all_logits(model, prompt + greedy[:-1])
    assert isinstance(model.runner, TorchRunner)
    np.testing.assert_allclose(logits[:40], expected["logits"], atol=2e-4, rtol=0)
    np.testing.assert_allclose(logits[39:], expected["greedy_logits"], atol=2e-4, rtol=0)
    assert Stepped(model).run(prompt, max_tokens=16).ids == greedy


@pytest.mark.parametrize("name", FIXTURE_NAMES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("int8", INT8_TOLERANCE), ("float16", 0.05), ("bfloat16", 0.5)])
def test_each_family_stays_close_in_fewer_bits(name, dtype, tolerance, tiny_folder):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    logits = all_logits(load(FIXTURES / name, dtype, tokenizer=tiny_folder), expected["input_ids"].tolist())
    np.testing.assert_allclose(logits, expected["logits"], atol=tolerance, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_each_family_gives_its_publishers_log_probabilities_over_http(name, tiny_folder):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    ids = expected["input_ids"].tolist()
    rows = torch.tensor(np.concatenate([expected["logits"], expected["greedy_logits"][1:]])).log_softmax(-1).numpy()
    with served(load(FIXTURES / name, tokenizer=tiny_folder)) as server:
        reply = server.http.post("/v1/completions", json={"prompt": ids, "echo": True, "logprobs": 1, "max_tokens": 16})
    chosen = rows[np.arange(55), ids[1:] + expected["greedy_ids"].tolist()]
    np.testing.assert_allclose(reply.json()["choices"][0]["logprobs"]["token_logprobs"][1:], chosen, atol=4e-4)


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_each_family_decodes_on_the_tuned_runner_as_it_prefills(name, tiny_folder):
    expected = load_file(FIXTURES / name / "expected.safetensors")
    runner, ids = load(FIXTURES / name, "auto", tokenizer=tiny_folder).runner, expected["input_ids"].tolist()
    feeds = [
        Feed(PAGES, 0, ids[:9], 9),
        Feed(PAGES, 9, ids[9:30], 21),
        *(Feed(PAGES, at, [ids[at]]) for at in range(30, 40)),
    ]
    assert isinstance(runner, NativeRunner)
    logits = np.concatenate([runner.step([feed])[0] for feed in feeds])
    print(f"{name}: {np.abs(logits - expected['logits']).max():.2f}")
    np.testing.assert_allclose(logits, expected["logits"], atol=INT8_TOLERANCE, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_the_int8_tolerance_would_catch_a_wrong_qkv_layout(name, tiny_folder, tmp_path, monkeypatch):
    write = convert._Writer.block

    def with_keys_and_values_swapped(writer, block, outliers):
        spec = outliers._spec
        cuts = np.cumsum([spec.heads, spec.kv_heads]) * spec.head_size
        queries, keys, values = np.split(np.arange(block.qkv.weight.shape[0]), cuts)
        qkv = replace(block.qkv, weight=block.qkv.weight[np.concatenate([queries, values, keys])])
        return write(writer, replace(block, qkv=qkv), outliers)

    monkeypatch.setattr(convert._Writer, "block", with_keys_and_values_swapped)
    expected = load_file(FIXTURES / name / "expected.safetensors")
    model = load(FIXTURES / name, "auto", tokenizer=tiny_folder, weights_cache=tmp_path)
    assert np.abs(all_logits(model, expected["input_ids"].tolist()) - expected["logits"]).max() > 4 * INT8_TOLERANCE


@pytest.mark.parametrize(("code", "key", "is_right"), [(None, None, False), (8, None, True), (4, 8, True)])
def test_codegens_packing_is_read_from_the_config_or_from_the_code_as_text(code, key, is_right, tiny_folder, tmp_path):
    config = json.loads((FIXTURES / "codegen2/config.json").read_text())
    del config["head_dim"]
    (tmp_path / "config.json").write_text(json.dumps(config | ({"mp_num": key} if key else {})))
    (tmp_path / "pytorch_model.bin").symlink_to(FIXTURES / "codegen2/pytorch_model.bin")
    if code:
        (tmp_path / "modeling_codegen.py").write_text(
            f"raise SystemExit\n        # mp_num = 2\n        mp_num = {code}\n"
        )
    expected = load_file(FIXTURES / "codegen2/expected.safetensors")
    error = np.abs(
        all_logits(load(tmp_path, tokenizer=tiny_folder), expected["input_ids"].tolist()) - expected["logits"]
    )
    assert error.max() < 2e-4 if is_right else error.max() > 2


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("kind", ["qwen2", "qwen3", "starcoder2", "mistral"])
def test_a_family_of_transformers_matches_it_on_both_of_our_runners(kind, tied, tmp_path):
    reference, ids = (
        random_model(kind, num_key_value_heads=2, intermediate_size=80, tie_word_embeddings=tied),
        some_ids(70),
    )
    exact, tuned = load(save(reference, tmp_path)), load(tmp_path, "auto")
    assert (type(exact.runner), type(tuned.runner)) == (TorchRunner, NativeRunner)
    np.testing.assert_allclose(all_logits(exact, ids), reference_logits(reference, ids), atol=2e-4, rtol=0)
    np.testing.assert_allclose(all_logits(tuned, ids), reference_logits(reference, ids), atol=INT8_TOLERANCE, rtol=0)


def test_a_sliding_window_ends_the_context_unless_a_larger_one_is_asked_for(tmp_path):
    save(random_model("starcoder2", num_key_value_heads=2, sliding_window=2048, max_position_embeddings=4096), tmp_path)
    runners = [load(tmp_path, context=context).runner for context in (None, 3000)]
    assert [(type(one), one.window) for one in runners] == [(TorchRunner, 2048), (TransformersRunner, 3000)]


def test_codegen_stops_on_its_end_token_and_not_on_the_id_in_its_config(tiny_folder):
    assert json.loads((FIXTURES / "codegen2/config.json").read_text())["eos_token_id"] == 2
    assert load(FIXTURES / "codegen2", tokenizer=tiny_folder).prompt_format.stop_ids == {0}


LLAMA_3_ROPE = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
LLAMAS = {
    "plain": {},
    "tied head": {"tie_word_embeddings": True},
    "no grouping": {"num_key_value_heads": 4},
    "one key head": {"num_key_value_heads": 1},
    "own head size": {"head_dim": 32},
    "head size 20": {"head_dim": 20},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "large epsilon": {"rms_norm_eps": 0.01},
    "linear rope": {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}},
    "llama3 rope": {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0, **LLAMA_3_ROPE}},
}


@pytest.mark.parametrize("overrides", LLAMAS.values(), ids=LLAMAS)
def test_llama_matches_transformers_on_both_of_our_runners(overrides, tmp_path):
    reference, ids = random_model(**overrides), some_ids(70)
    expected = reference_logits(reference, ids)
    exact, tuned = load(save(reference, tmp_path)), load(tmp_path, "auto")
    assert (type(exact.runner), type(tuned.runner)) == (TorchRunner, NativeRunner)
    np.testing.assert_allclose(all_logits(exact, ids), expected, atol=2e-4, rtol=0)
    np.testing.assert_allclose(all_logits(tuned, ids), expected, atol=INT8_TOLERANCE, rtol=0)


def test_llama_reads_rope_settings_as_transformers_4_wrote_them(tmp_path):
    reference, ids = random_model(**LLAMAS["linear rope"]), some_ids(70)
    config = json.loads((save(reference, tmp_path) / "config.json").read_text())
    del config["rope_parameters"]
    config |= {"rope_theta": 500, "rope_scaling": {"type": "linear", "factor": 4}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    np.testing.assert_allclose(all_logits(load(tmp_path), ids), reference_logits(reference, ids), atol=2e-4)


@pytest.mark.parametrize(
    "overrides",
    [{"hidden_act": "gelu"}, {"rope_parameters": {"rope_type": "yarn", "factor": 4.0, "rope_theta": 500.0}}],
)
def test_a_llama_that_our_decoder_cannot_compute_goes_to_transformers(overrides, tmp_path):
    reference, ids = random_model(**overrides), some_ids(70)
    model = load(save(reference, tmp_path), "auto")
    assert (type(model.runner), model.precision) == (TransformersRunner, "float32")
    np.testing.assert_allclose(all_logits(model, ids), reference_logits(reference, ids), atol=2e-4)


@pytest.mark.parametrize("stored", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("layout", ["safetensors", "sharded safetensors", "bin", "sharded bin", "old bin"])
def test_every_file_layout_gives_the_same_model(layout, stored, tmp_path):
    reference, ids = random_model(), some_ids(20)
    for parameter in reference.parameters():
        parameter.data = parameter.data.to(stored)
    save(reference, tmp_path, max_shard_size="40KB" if layout == "sharded safetensors" else "1GB")
    tensors = reference.state_dict()
    if layout.endswith("bin"):
        (tmp_path / "model.safetensors").unlink()
    if layout == "sharded bin":
        homes = {name: f"part-{index % 3}.bin" for index, name in enumerate(tensors)}
        for file in set(homes.values()):
            torch.save({name: tensors[name] for name in homes if homes[name] == file}, tmp_path / file)
        (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))
    elif layout.endswith("bin"):
        torch.save(tensors, tmp_path / "pytorch_model.bin", _use_new_zipfile_serialization=layout == "bin")
    assert any(tmp_path.glob("*.index.json")) == layout.startswith("sharded")
    expected = reference_logits(reference.float(), ids)
    np.testing.assert_allclose(all_logits(load(tmp_path), ids), expected, atol=2e-4)
    np.testing.assert_allclose(all_logits(load(tmp_path, "int8"), ids), expected, atol=INT8_TOLERANCE)
