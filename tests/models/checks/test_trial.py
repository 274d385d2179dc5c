"""What no shape shows is settled by scoring a text, on a CodeGen that has been trained for a few seconds."""

import copy

import numpy as np
import pytest
import torch
import transformers

from foretype.models.errors import ModelError
from foretype.models.runners.runner import Feed

from support.damage import edit_config
from support.engines import PAGES, load
from support.tiny_models import VOCAB_SIZE, byte_level_tokenizer, reference_logits, save, some_ids, stdlib

pytestmark = pytest.mark.slow

IDS = some_ids(30)


@pytest.fixture(scope="module")
def trained():
    sizes = {"n_embd": 64, "n_layer": 1, "n_head": 8, "rotary_dim": 8, "n_positions": 256, "n_inner": 64}
    torch.manual_seed(0)
    config = transformers.CodeGenConfig(vocab_size=VOCAB_SIZE, bos_token_id=0, eos_token_id=0, **sizes)
    model = transformers.CodeGenForCausalLM(config)
    text = torch.tensor(byte_level_tokenizer().encode(stdlib("shutil.py") + stdlib("tarfile.py")).ids)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(300):
        batch = text[torch.randint(len(text) - 128, (4, 1)) + torch.arange(128)]
        optimizer.zero_grad()
        model(batch, labels=batch).loss.backward()
        optimizer.step()
    return model.eval()


def packed(model, groups, folder, **changes):
    """Saves the model with its attention weights in this many groups. transformers has four."""
    other = copy.deepcopy(model)
    for block in other.transformer.h:
        roles = block.attn.qkv_proj.weight.data.view(4, 3, -1, 64).transpose(0, 1)
        block.attn.qkv_proj.weight.data = roles.reshape(3, groups, -1, 64).transpose(0, 1).reshape(-1, 64)
    edit_config(save(other, folder), **changes)
    return folder


def error(folder, model, dtype="float32", **options):
    [logits] = load(folder, dtype, **options).runner.step([Feed(PAGES, 0, IDS, len(IDS))])
    return np.abs(logits - reference_logits(model, IDS)).max()


@pytest.mark.parametrize(
    ("groups", "hint"), [(8, {}), (4, {"head_dim": 8}), (2, {}), (4, {}), (8, {"head_dim": 8})], ids=str
)
def test_the_packing_is_found_whatever_the_config_hints_at(groups, hint, trained, tmp_path):
    assert error(packed(trained, groups, tmp_path, **hint), trained) < 1e-3
    assert error(tmp_path, trained, "int8") < 0.5


def test_the_trial_overrules_another_models_code(trained, tmp_path):
    (packed(trained, 8, tmp_path) / "modeling_codegen.py").write_text("mp_num = 4\n")
    assert error(tmp_path, trained) < 1e-3


def test_the_trial_runs_once_and_its_result_is_part_of_the_converted_weights_name(
    trained, tmp_path, monkeypatch, caplog
):
    folder, cache = packed(trained, 8, tmp_path / "model"), tmp_path / "cache"
    with monkeypatch.context() as patch:
        patch.setattr("foretype.models.checks.examination.TEXT", "x")  # too short to tell, so the guess stands
        assert error(folder, trained, "int8", weights_cache=cache) > 2
    caplog.set_level("INFO")
    for _ in range(2):
        assert error(folder, trained, "int8", weights_cache=cache) < 0.5
    assert caplog.text.count("Trying the model") == 1


def test_a_stated_packing_that_clearly_fails_is_refused(trained, tmp_path):
    with pytest.raises(ModelError, match=r"gives mp_num 8, but .*qkv_proj\.weight .* with mp_num 4"):
        load(packed(trained, 4, tmp_path, mp_num=8))


def test_the_real_model_shows_a_wrong_head_count_that_its_shapes_cannot(real_folder, tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(real_folder)
    tensors = model.state_dict()
    for name in [name for name in tensors if name.endswith(("k_proj.weight", "v_proj.weight"))]:
        tensors[name] = tensors[name].view(3, 1, 64, -1).expand(-1, 3, -1, -1).reshape(576, -1)
    model.save_pretrained(tmp_path, state_dict=tensors)
    edit_config(tmp_path, num_key_value_heads="gone", head_dim="gone", num_attention_heads=12)
    with pytest.raises(ModelError, match="far better with num_attention_heads 9"):
        load(tmp_path, tokenizer=real_folder)
