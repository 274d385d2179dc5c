"""Zeros from an interrupted copy are refused, and a sound model's zeros are not."""

import random
import shutil

import pytest
import torch
from safetensors.torch import save_file

from foretype.models.errors import ModelError

from support.commands import foretype
from support.damage import edit_tensors, overwrite, zero_tail
from support.engines import load
from support.gguf_files import gguf_of
from support.tiny_models import FIXTURES, VOCAB_SIZE, random_model, save

WIDE = {"hidden_size": 64, "intermediate_size": 128}  # Rows of a power of two hide the edges of damage best.


def as_pickle(folder, model, **options):
    (save(model, folder) / "model.safetensors").unlink()
    torch.save(model.state_dict(), folder / "pytorch_model.bin", **options)
    return folder, folder / "pytorch_model.bin"


def as_gguf(folder, model, kind):
    return (gguf_of(save(model, folder), folder / "model.gguf", kind),) * 2


# Each gives what to load, and the file to damage.
LAYOUTS = {
    "safetensors": lambda folder, model: (save(model, folder), folder / "model.safetensors"),
    "first shard": lambda folder, model: (save(model, folder, max_shard_size="200KB"), min(folder.glob("model-*"))),
    "last shard": lambda folder, model: (save(model, folder, max_shard_size="200KB"), max(folder.glob("model-*"))),
    "bin": as_pickle,
    "old bin": lambda folder, model: as_pickle(folder, model, _use_new_zipfile_serialization=False),
    "gguf": lambda folder, model: as_gguf(folder, model, "F16"),
    "quantised gguf": lambda folder, model: as_gguf(folder, model, "Q8_0"),
}


@pytest.mark.parametrize("count", [64, 1000, 4096, 60_000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_tail_of_zeros_is_refused_even_after_a_sound_start(layout, count, tmp_path):
    source, file = LAYOUTS[layout](tmp_path, random_model(**WIDE))
    load(source, "auto")
    zero_tail(file, count)
    with pytest.raises(ModelError, match=f"{file.name} is damaged.*download it again"):
        load(source, "auto")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stretch_of_zeros_is_refused_wherever_it_lies(layout, tmp_path):
    source, file = LAYOUTS[layout](tmp_path, random_model(**WIDE))
    sound = file.read_bytes()
    for block in random.Random(0).sample(range(5, len(sound) // 4096 - 2), 8):
        file.write_bytes(sound)
        overwrite(file, block * 4096, bytes(8192))
        with pytest.raises(ModelError, match=f"{file.name} is damaged"):
            load(source, "auto")


@pytest.mark.parametrize("kind", ["gpt2", "codegen", "qwen2"])
def test_a_tail_of_zeros_is_refused_in_any_architecture(kind, tmp_path):
    sizes = {"codegen": {"rotary_dim": 4}, "qwen2": {"num_key_value_heads": 2, "intermediate_size": 80}}
    save(random_model(kind, **sizes.get(kind, {})), tmp_path)
    zero_tail(tmp_path / "model.safetensors", 48 * 4 * 10)  # ten whole rows of the embedding, if that comes last
    with pytest.raises(ModelError, match="bytes are zeros"):
        load(tmp_path)


def test_a_stretch_of_zeros_is_refused_in_gptq_weights(tiny_folder, tmp_path):
    folder = shutil.copytree(FIXTURES / "moss-int4", tmp_path / "model")
    overwrite(folder / "pytorch_model.bin", 200_000, bytes(4096))
    with pytest.raises(ModelError, match=r"pytorch_model\.bin is damaged"):
        load(folder, "auto", tokenizer=tiny_folder)


def adapter(folder, up):
    folder.mkdir()
    (folder / "adapter_config.json").write_text('{"r": 8, "lora_alpha": 8}')
    factors = {"lora_A": lambda: torch.randn(8, 48), "lora_B": up}
    names = {f"model.layers.{layer}.self_attn.q_proj.{part}.weight": part for layer in (0, 1) for part in factors}
    torch.manual_seed(0)
    save_file({name: factors[part]() for name, part in names.items()}, folder / "adapter_model.safetensors")
    return folder


@pytest.mark.parametrize("count", [64, 1024, 2000, 3072])
def test_an_adapter_with_a_tail_of_zeros_is_refused_and_a_new_one_is_not(count, tiny_folder, tmp_path):
    load(tiny_folder, adapters=(adapter(tmp_path / "new", lambda: torch.zeros(48, 8)),))
    cut = adapter(tmp_path / "cut", lambda: torch.randn(48, 8))
    zero_tail(cut / "adapter_model.safetensors", count)
    with pytest.raises(ModelError, match=r"adapter_model\.safetensors is damaged.*zeros"):
        load(tiny_folder, adapters=(cut,))


def zeroed(ending, index=...):
    def change(name, tensor):
        if name.endswith(ending):
            tensor[index] = 0

    return change


SOUND = {
    "biases": zeroed("bias"),
    "padding rows": zeroed(("embed_tokens.weight", "lm_head.weight"), slice(VOCAB_SIZE, None)),
    "padding of the head alone": zeroed("lm_head.weight", slice(VOCAB_SIZE, None)),
    "unused tokens": zeroed(("embed_tokens.weight", "lm_head.weight"), slice(VOCAB_SIZE - 40, None)),
    "a padding token": zeroed("embed_tokens.weight", 0),
    "new layers": zeroed(("o_proj.weight", "down_proj.weight")),
    "pruned rows": zeroed(("gate_proj.weight", "up_proj.weight"), slice(32, 100)),
    "pruned columns": zeroed("down_proj.weight", (slice(None), slice(32, None))),
    "sparse": lambda name, tensor: tensor.ndim == 2 and tensor.mul_(torch.rand_like(tensor) < 0.1),
}


@pytest.mark.parametrize("change", SOUND.values(), ids=SOUND)
@pytest.mark.parametrize("layout", ["safetensors", "last shard", "bin", "old bin", "gguf"])
def test_a_sound_models_zeros_are_accepted(layout, change, tmp_path):
    model = random_model(hidden_size=64, intermediate_size=512, vocab_size=VOCAB_SIZE + 64, mlp_bias=True)
    for name, tensor in model.state_dict().items():
        change(name, tensor)
    load(LAYOUTS[layout](tmp_path, model)[0], "auto")


def test_a_file_may_end_in_a_zero_bias_in_padding_or_in_a_tensor_that_is_never_read(tmp_path):
    padded = save(random_model("codegen", rotary_dim=4, vocab_size=VOCAB_SIZE + 64), tmp_path) / "model.safetensors"
    edit_tensors(padded, lambda tensors: tensors["transformer.wte.weight"][VOCAB_SIZE:].zero_())
    for change in (
        lambda tensors: None,
        lambda tensors: tensors.update({"lm_head.bias": torch.zeros(VOCAB_SIZE + 64, dtype=torch.float16)}),
        lambda tensors: tensors.update({"unused.weight": torch.zeros(64, 64, dtype=torch.float16)}),
    ):
        edit_tensors(padded, change)
        assert padded.read_bytes().endswith(bytes(1000))
        load(tmp_path)


def test_norms_that_store_their_scale_less_one_may_all_be_zero(tmp_path):
    model = random_model("gemma", num_key_value_heads=2, intermediate_size=80, head_dim=12)
    for name, tensor in model.state_dict().items():
        zeroed("norm.weight")(name, tensor)
    load(save(model, tmp_path))


@pytest.mark.slow
def test_doctor_agrees(tmp_path):
    zero_tail(save(random_model(), tmp_path) / "model.safetensors", 5000)
    assert b"model.safetensors is damaged: its last" in foretype("doctor", "--model", tmp_path).stdout
