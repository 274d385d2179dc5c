import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from foretype.models.errors import ModelError

from support.damage import edit_config
from support.engines import load
from support.tiny_models import random_model, save


@pytest.fixture(params=["llama", "gpt2"], ids=["our decoder", "transformers"])
def folder(request, tmp_path):
    return save(random_model(request.param), tmp_path / "model")


def edit_last_matrix(folder, change):
    tensors = load_file(folder / "model.safetensors")
    name = [name for name, tensor in tensors.items() if "mlp" in name and tensor.ndim == 2][-1]
    tensors = {key: tensor.clone() for key, tensor in tensors.items()} | {name: change(tensors[name].clone())}
    save_file({key: tensor for key, tensor in tensors.items() if tensor is not None}, folder / "model.safetensors")


def as_pickle(folder, content):
    (folder / "model.safetensors").unlink()
    torch.save(content, folder / "pytorch_model.bin")
    return folder / "pytorch_model.bin"


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def with_index(folder, shard):
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"a": shard}}))


DAMAGE = {
    "no config": (lambda f: (f / "config.json").unlink(), "has no config.json"),
    "cut config": (lambda f: halve(f / "config.json"), "config.json is damaged: it is not JSON"),
    "list config": (lambda f: (f / "config.json").write_text("[]"), "does not hold a JSON object"),
    "unknown type": (lambda f: edit_config(f, model_type="novel"), "'novel'.*never run"),
    "no weights": (lambda f: (f / "model.safetensors").unlink(), "has no weights"),
    "cut weights": (lambda f: halve(f / "model.safetensors"), "model.safetensors is damaged.*download it again"),
    "empty weights": (lambda f: (f / "model.safetensors").write_bytes(b""), "model.safetensors is damaged"),
    "cut pickle": (lambda f: halve(as_pickle(f, {"a": torch.ones(999)})), "pytorch_model.bin is damaged"),
    "pickled list": (lambda f: as_pickle(f, [1]), "pytorch_model.bin is damaged"),
    "lfs pointer": (lambda f: (f / "model.safetensors").write_text("version https://git-lfs.x"), "git lfs pull"),
    "lost shard": (lambda f: with_index(f, "b.safetensors"), "b.safetensors is missing"),
    "stray shard": (lambda f: with_index(f, "../b.safetensors"), "outside its own folder"),
    "lost tensor": (lambda f: edit_last_matrix(f, lambda t: None), "mlp.* is missing"),
    "wrong shape": (lambda f: edit_last_matrix(f, lambda t: t[1:]), "mlp.*shape"),
    "nan": (lambda f: edit_last_matrix(f, lambda t: t * torch.nan), "not finite"),
    "no tokenizer": (lambda f: (f / "tokenizer.json").unlink(), "--tokenizer"),
    "cut tokenizer": (lambda f: halve(f / "tokenizer.json"), "tokenizer.json is damaged"),
    "no folder": (shutil.rmtree, "does not exist"),
}


@pytest.mark.parametrize(("damage", "message"), DAMAGE.values(), ids=DAMAGE)
def test_damage_is_named_in_one_line(folder, damage, message):
    damage(folder)
    with pytest.raises(ModelError, match=message) as caught:
        load(folder, "auto")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_single_bad_weight_is_found_at_start(dtype, value, tmp_path):
    edit_last_matrix(save(random_model(), tmp_path), lambda t: t.index_put((torch.tensor(3),) * 2, torch.tensor(value)))
    with pytest.raises(ModelError, match="not finite"):
        load(tmp_path, dtype)


@pytest.mark.parametrize(
    "changes",
    [
        {"hidden_size": "gone"},
        {"hidden_size": "48"},
        {"num_attention_heads": 0},
        {"num_key_value_heads": 3},
        {"num_hidden_layers": 1},
        {"max_position_embeddings": 1},
        {"rope_parameters": {"rope_theta": -1}},
    ],
)
def test_a_config_that_describes_no_model_is_named(changes, tmp_path):
    edit_config(save(random_model(), tmp_path), **changes)
    with pytest.raises(ModelError, match=r"config\.json is damaged"):
        load(tmp_path)


class LeavesAMark:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_never_run(folder, tmp_path):
    as_pickle(folder, {"a": LeavesAMark(tmp_path / "ran")})
    with pytest.raises(ModelError, match="something other than tensors"):
        load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_checkpoints_own_code_is_never_run(folder, tmp_path):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    edit_config(folder, auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})
    load(folder)
    assert not (tmp_path / "ran").exists()


def test_the_window_is_the_models_own_up_to_a_cap(tiny_folder, tmp_path):
    long = save(random_model(max_position_embeddings=100_000), tmp_path)
    assert load(tiny_folder).prompt_format.window == 512
    assert load(tiny_folder, context=64).prompt_format.window == 64
    assert load(long).prompt_format.window == 8192
    assert load(long, context=9000).prompt_format.window == 9000
    with pytest.raises(ModelError, match="--context 512 or less"):
        load(tiny_folder, context=513)


def test_int8_is_refused_where_there_is_none(tmp_path):
    with pytest.raises(ModelError, match="--dtype float32"):
        load(save(random_model("gpt2"), tmp_path), "int8")


def test_every_end_id_of_the_generation_config_stops(tmp_path):
    (save(random_model(), tmp_path) / "generation_config.json").write_text('{"eos_token_id": [5, 7, 9999]}')
    assert load(tmp_path).prompt_format.stop_ids == {5, 7}


def test_a_cache_too_large_to_map_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr("foretype.models.runners.pytorch.runner.pool_pages", lambda *_: 1 << 44)
    with pytest.raises(ModelError, match="--context"):
        load(save(random_model(), tmp_path))


def test_longrope_keeps_to_the_length_up_to_which_cached_keys_hold(tmp_path):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 6, "long_factor": [9.0] * 6, "rope_theta": 500.0}
    model = random_model("phi3", intermediate_size=80, original_max_position_embeddings=128, rope_parameters=rope)
    assert load(save(model, tmp_path)).prompt_format.window == 128


def test_codegeex_13b_and_codegen25_are_refused_with_a_model_that_works(tiny_folder, tmp_path):
    (tmp_path / "codegeex_13b.pt").touch()
    for source in (tmp_path, tmp_path / "codegeex_13b.pt", "codegeex-13b"):
        with pytest.raises(ModelError, match=r"Megatron.*--model codegeex2-6b"):
            load(source)
    folder = save(random_model(), tmp_path / "codegeex-13b")  # a folder's name means nothing
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "CodeGen25Tokenizer"}')
    with pytest.raises(ModelError, match=r"CodeGen2.5 has no vocabulary.*--model codegen2-7b"):
        load(folder)
    assert load(folder, tokenizer=tiny_folder).name == "codegeex-13b"


@pytest.mark.parametrize(
    ("free", "cure"), [(200_000, "--dtype int8"), (60_000, "--dtype int4"), (9, "No --dtype fits")]
)
def test_a_model_that_will_not_fit_is_refused_with_a_dtype_that_would(free, cure, tiny_folder, monkeypatch):
    monkeypatch.setattr("foretype.models.footprint.free_bytes", lambda devices: free)
    with pytest.raises(ModelError, match=f"in float32, but .* free on cpu.*{cure}"):
        load(tiny_folder)
    if cure.startswith("--dtype"):
        assert load(tiny_folder, cure.split()[1]).precision == cure.split()[1]
