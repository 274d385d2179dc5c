"""Quantised weights, in memory and in the cache on disk."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from foretype.models.errors import ModelError
from foretype.models.quantized import quantize, unpack
from foretype.models.runners.native import converted
from foretype.models.runners.runner import Feed

from support.engines import PAGES, load
from support.tiny_models import FIXTURES, INT8_TOLERANCE, random_model, reference_logits, save, some_ids

IDS = some_ids(20)


def logits(folder, dtype="int8", ids=IDS, **options):
    return load(folder, dtype, **options).runner.step([Feed(PAGES, 0, ids, len(ids))])[0]


@pytest.mark.parametrize(("bits", "limit"), [(8, 0.006), (4, 0.085)])
def test_rounding_loses_no_more_than_the_bits_must(bits, limit):
    weight = np.random.default_rng(0).normal(size=(3000, 100)).astype(np.float32)
    weight[0], weight[1], weight[2] = 0, 1, -np.abs(weight[2])
    matrix = quantize(weight, bits)
    zeros = 128 if matrix.zeros is None else matrix.zeros[..., None]
    restored = ((unpack(matrix.codes, bits).astype(int) - zeros) * matrix.scales[..., None]).reshape(3000, -1)
    assert matrix.codes.nbytes == 3000 * 128 * bits // 8
    assert np.std(restored[:, :100] - weight) < limit
    np.testing.assert_allclose(restored[:2, :100], weight[:2], atol=1e-6)


@pytest.mark.parametrize(("name", "bits"), [("moss-int4", 4), ("moss-int8", 8)])
def test_gptq_weights_keep_their_bits_whatever_the_config_or_the_dtype_says(name, bits, tiny_folder, tmp_path):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "model")
    (folder / "config.json").write_text((folder / "config.json").read_text().replace('"wbits": 8', '"wbits": 4'))
    assert load(folder, "auto", tokenizer=tiny_folder).precision == f"int{bits}"
    [(codes, _, _)] = load(folder, "float32", tokenizer=tiny_folder).runner._decoder._blocks[0].mlp_in._chunks
    assert codes.nbytes == 512 * 128 * bits // 8


def edited_gptq(tmp_path, leaf, change):
    folder = shutil.copytree(FIXTURES / "moss-int4", tmp_path / "model")
    tensors = torch.load(folder / "pytorch_model.bin", weights_only=True)
    name = f"transformer.h.1.mlp.fc_out.{leaf}"
    torch.save(tensors | {name: change(tensors[name])}, folder / "pytorch_model.bin")
    return folder


def test_a_gptq_zero_point_past_the_last_code_is_not_wrapped_around(tiny_folder, tmp_path):
    folder = edited_gptq(tmp_path, "qzeros", lambda zeros: zeros | 15)
    ids = load_file(folder / "expected.safetensors")["input_ids"].tolist()
    exact, tuned = (logits(folder, dtype, ids, tokenizer=tiny_folder) for dtype in ("float32", "auto"))
    np.testing.assert_allclose(tuned, exact, atol=INT8_TOLERANCE)


@pytest.mark.parametrize(
    ("leaf", "change"),
    [
        ("g_idx", lambda t: t + 1),
        ("g_idx", lambda t: t[:0]),
        ("qweight", lambda t: t[:, 1:]),
        ("scales", lambda t: t[1:]),
    ],
)
def test_damaged_gptq_tensors_are_named(leaf, change, tiny_folder, tmp_path):
    with pytest.raises(ModelError, match=r"h\.1\.mlp\.fc_out is wrong"):
        load(edited_gptq(tmp_path, leaf, change), tokenizer=tiny_folder)


@pytest.fixture
def conversions(monkeypatch):
    made, write = [], converted._write
    monkeypatch.setattr(converted, "_write", lambda path, *rest: made.append(path) or write(path, *rest))
    return made


def test_weights_are_converted_once_for_each_precision_whatever_the_window(tiny_folder, tmp_path, conversions):
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(
            lambda context: logits(tiny_folder, context=context, weights_cache=tmp_path), [32, 64, 512]
        )
    logits(tiny_folder, "int4", weights_cache=tmp_path)
    for other in [*others, logits(tiny_folder, weights_cache=tmp_path)]:
        np.testing.assert_array_equal(other, first)
    assert len(conversions) == 2


def test_a_changed_checkpoint_is_converted_again_even_with_its_old_size_and_date(tmp_path):
    folder, cache = save(random_model(), tmp_path / "model"), tmp_path / "cache"
    before, stat = logits(folder, weights_cache=cache), (folder / "model.safetensors").stat()
    changed = random_model()
    changed.lm_head.weight.data.neg_()
    os.utime(save(changed, folder) / "model.safetensors", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    np.testing.assert_allclose(logits(folder, weights_cache=cache), -before, atol=1e-4)
    assert len(list(cache.glob("*-*"))) == 1


def test_versions_with_different_formats_keep_each_others_files(tiny_folder, tmp_path, conversions, monkeypatch):
    for version in (1, 2, 1, 2):
        monkeypatch.setattr(converted, "FORMAT_VERSION", version)
        logits(tiny_folder, weights_cache=tmp_path)
    assert sorted(tmp_path.glob("*-*")) == sorted(conversions)
    assert len({path.name.partition("-")[0] for path in conversions}) == len(conversions) == 2


def test_a_shard_of_any_name_is_watched_for_changes(tmp_path):
    folder, tensors = save(random_model(), tmp_path), random_model().state_dict()
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": dict.fromkeys(tensors, "w.pth")}))
    torch.save(tensors, folder / "w.pth")
    before = logits(folder)
    torch.save(tensors | {"lm_head.weight": -tensors["lm_head.weight"]}, folder / "w.pth")
    np.testing.assert_allclose(logits(folder), -before, atol=1e-4)


@pytest.mark.parametrize("place", [0, 0.5, -30, -8, -1, "cut", "empty"])
def test_a_damaged_cache_is_rebuilt(place, tiny_folder, tmp_path, conversions, caplog):
    expected = logits(tiny_folder, weights_cache=tmp_path)
    data = bytearray(conversions[0].read_bytes())
    if isinstance(place, str):
        del data[len(data) // 2 if place == "cut" else 0 :]
    else:
        data[int(place * len(data)) if place > 0 else place] ^= 1
    conversions[0].write_bytes(data)
    np.testing.assert_array_equal(logits(tiny_folder, weights_cache=tmp_path), expected)
    assert (len(conversions), "damaged" in caplog.text) == (2, True)


def test_a_conversion_that_is_cut_short_leaves_no_file(tiny_folder, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(converted, "checksum", interrupt)
    with pytest.raises(KeyboardInterrupt):
        load(tiny_folder, "int8", weights_cache=tmp_path)
    assert list(tmp_path.glob("*-*")) == []


def test_an_unusable_cache_folder_costs_only_a_warning_and_a_full_disk_is_explained(
    tiny_folder, tmp_path, caplog, monkeypatch
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "file").touch()
    result = logits(tiny_folder, weights_cache=tmp_path / "file/cache")
    np.testing.assert_allclose(result, reference_logits(random_model(), IDS), atol=INT8_TOLERANCE)
    assert "--weights-cache" in caplog.text
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ModelError, match=r"No space left.*--weights-cache"):
        load(tiny_folder, "int8", weights_cache=tmp_path)
