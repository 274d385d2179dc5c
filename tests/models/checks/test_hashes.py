"""A flipped bit is refused wherever a hash is known, and a sound file is read for that only once."""

import hashlib
import json
import os
import re
import shutil
import time

import pytest

from foretype.models.errors import ModelError

from support.damage import edit_config, flip_bit, in_hub_cache, in_ollama, sha256
from support.engines import load
from support.gguf_files import gguf_of
from support.tiny_models import FIXTURES, random_model, save

WEIGHTS = "model.safetensors"


def in_local_dir(folder, target):
    shutil.copytree(folder, target)
    (records := target / ".cache/huggingface/download").mkdir(parents=True)
    (records / f"{WEIGHTS}.metadata").write_text(f"{'a' * 40}\n{sha256(folder / WEIGHTS)}\n{time.time()}\n")
    return target


def in_cache_without_links(folder, cache):
    snapshot = shutil.copytree(folder, cache / "models--owner--model/snapshots" / ("a" * 40))
    (trees := snapshot.parent.with_name("trees")).mkdir()
    listed = {"size": (folder / WEIGHTS).stat().st_size, "blob_id": "b" * 40, "lfs_sha256": sha256(folder / WEIGHTS)}
    (trees / f"{snapshot.name}.json").write_text(json.dumps({"files": {WEIGHTS: listed}}))
    return snapshot


def linked_into_cache(folder, target):
    snapshot = in_hub_cache(folder, target / "cache")
    for file in snapshot.iterdir():
        (target / file.name).symlink_to(file)
    return target


@pytest.mark.parametrize("store", [in_hub_cache, in_local_dir, in_cache_without_links, linked_into_cache])
def test_a_flipped_bit_is_refused_wherever_the_hub_left_a_hash(store, tiny_folder, tmp_path):
    folder = store(tiny_folder, tmp_path / "store")
    load(folder, "auto")
    flip_bit(folder / WEIGHTS, -4000)
    with pytest.raises(ModelError, match=f"{WEIGHTS} is damaged: it does not match the hash") as caught:
        load(folder, "auto")
    assert re.search(r"Delete (\S+)", str(caught.value))[1].endswith("it" if store is in_local_dir else "--model")


def test_a_blob_that_models_share_is_named_too(tiny_folder, tmp_path):
    blob = (in_hub_cache(tiny_folder, tmp_path) / WEIGHTS).resolve()
    blob.symlink_to(shared := blob.rename(tmp_path / "shared"))
    flip_bit(shared, -4000)
    with pytest.raises(ModelError, match=re.escape(f"Delete {blob.parent.parent} and {shared},")):
        load(next(tmp_path.glob("*/snapshots/*")))


def test_files_that_were_changed_on_purpose_still_load(tiny_folder, tmp_path):
    folder, later = in_local_dir(tiny_folder, tmp_path / "tuned"), time.time() + 3600
    flip_bit(folder / WEIGHTS, -4000)
    os.utime(folder / WEIGHTS, (later, later))
    load(folder)
    edit_config(snapshot := in_hub_cache(tiny_folder, tmp_path), max_position_embeddings=64)
    assert load(snapshot).prompt_format.window == 64


def test_a_flipped_bit_in_a_bin_file_is_refused_by_its_own_checksum(tiny_folder, tmp_path):
    folder = shutil.copytree(FIXTURES / "codegen", tmp_path / "model")
    flip_bit(folder / "pytorch_model.bin", 500_000)
    with pytest.raises(ModelError, match=r"pytorch_model\.bin is damaged: .* checksum"):
        load(folder, tokenizer=tiny_folder)


@pytest.fixture(scope="module")
def gguf_file(tmp_path_factory):
    folder = save(random_model(), tmp_path_factory.mktemp("gguf"))
    return gguf_of(folder, folder / "model.gguf")


def test_a_flipped_bit_in_ollamas_blob_is_refused(gguf_file, tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    [blob] = in_ollama(tmp_path, "coder:1b", gguf_file)
    load("coder:1b", "auto")
    flip_bit(blob, -4000)
    with pytest.raises(ModelError, match=f"{blob.name} is damaged: .*Ollama.*`ollama pull`"):
        load("coder:1b", "auto")


def test_a_flipped_bit_in_a_cached_gguf_header_is_mended(gguf_file, tmp_path):
    expected = load(gguf_file, weights_cache=tmp_path).prompt_format.window
    [config] = tmp_path.glob("*.header/config.json")
    flip_bit(config, config.read_bytes().rindex(b"512"))
    assert load(gguf_file, weights_cache=tmp_path).prompt_format.window == expected


@pytest.fixture
def hashed(monkeypatch):
    """Counts the files that are hashed, which begin with an empty SHA-256."""
    calls, real = [], hashlib.sha256
    monkeypatch.setattr(hashlib, "sha256", lambda *data: (data or calls.append(1), real(*data))[1])
    return calls


def test_a_file_is_hashed_once_until_it_changes_and_nothing_is_written_beside_it(tiny_folder, tmp_path, hashed):
    snapshot = in_hub_cache(tiny_folder, tmp_path / "hub")
    before = sorted((tmp_path / "hub").rglob("*"))
    for dtype in ("auto", "auto", "float32"):
        load(snapshot, dtype)
    assert len(hashed) == 1
    (snapshot / WEIGHTS).touch()
    load(snapshot)
    assert (len(hashed), sorted((tmp_path / "hub").rglob("*"))) == (2, before)


def test_the_checks_work_with_damaged_records_and_with_nowhere_to_keep_them(tiny_folder, tmp_path, hashed):
    snapshot = in_hub_cache(tiny_folder, tmp_path / "hub")
    load(snapshot, weights_cache=tmp_path / "cache")
    for record in (tmp_path / "cache/checked").iterdir():
        record.write_bytes(b"\xff[")
    load(snapshot, weights_cache=tmp_path / "cache")
    (tmp_path / "file").touch()
    load(snapshot, "auto", weights_cache=tmp_path / "file/cache")
    assert len(hashed) == 3
    flip_bit(snapshot / WEIGHTS, -4000)
    with pytest.raises(ModelError, match="does not match the hash"):
        load(snapshot, "auto", weights_cache=tmp_path / "file/cache")
