import json
import random
import shutil
import subprocess

import gguf
import numpy as np
import pytest

from foretype.models.checkpoints.gguf.checkpoint import GgufCheckpoint
from foretype.models.errors import ModelError
from foretype.models.loading import open_checkpoint
from foretype.models.options import LoadOptions
from foretype.models.prompts.prompt import Document
from foretype.models.quantized import Quantized
from foretype.models.runners.runner import Feed

from support.commands import foretype
from support.editor import real_editor
from support.engines import PAGES, load
from support.gguf_files import gguf_of
from support.tiny_models import VOCAB_SIZE, random_model, reference_logits, save, some_ids, stdlib
from support.vocabularies import QWEN

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    model = random_model(hidden_size=256, intermediate_size=256)  # A K-quant's block has 256 weights.
    for name, parameter in model.named_parameters():
        parameter.data *= 0.3 if "proj" in name else 1
    return save(model, tmp_path_factory.mktemp("wide"))


@pytest.fixture(scope="module")
def file(folder, tmp_path_factory):
    return gguf_of(folder, tmp_path_factory.mktemp("gguf") / "model.gguf", "Q8_0")


def logits(source, dtype="float32"):
    return load(source, dtype).runner.step([Feed(PAGES, 0, some_ids(40), outputs=40)])[0]


def distance(one, other):
    return np.linalg.norm(one - other) / np.linalg.norm(other)


@pytest.mark.parametrize(
    ("kind", "tolerance"),
    [
        *{"F16": 0.002, "BF16": 0.02, "Q8_0": 0.03, "Q6_K": 0.08, "Q5_0": 0.15, "Q5_K_M": 0.15}.items(),
        *{"Q4_0": 0.3, "Q4_K_M": 0.3, "Q3_K_M": 0.5, "Q2_K": 0.8}.items(),
    ],
)
def test_each_type_runs_like_the_folder_that_it_was_made_from(kind, tolerance, folder, tmp_path):
    file = gguf_of(folder, tmp_path / "model.gguf", kind)
    assert distance(exact := logits(file), logits(folder)) < tolerance
    assert distance(logits(file, "auto"), exact) < 0.06


@pytest.mark.parametrize(("kind", "bits"), [("Q4_0", 4), ("Q4_K_M", 4), ("Q5_0", 5), ("Q5_K_M", 5)])
def test_short_codes_are_kept_with_their_values(kind, bits, folder, tmp_path):
    file = gguf_of(folder, tmp_path / "model.gguf", kind)
    matrix = GgufCheckpoint(file, tmp_path).matrix("model.layers.0.mlp.up_proj", 256, 256)
    stored = next(one for one in gguf.GGUFReader(file).tensors if one.name == "blk.0.ffn_up.weight")
    assert (type(matrix), matrix.bits) == (Quantized, bits)
    np.testing.assert_allclose(matrix.to_floats(), gguf.dequantize(stored.data, stored.tensor_type), atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "device", "is_kept"), [("auto", "cpu", True), ("int4", "cpu", False), ("auto", "cuda:0", False)]
)
def test_five_bit_codes_are_kept_only_where_that_saves_memory(dtype, device, is_kept, folder, tmp_path):
    file = gguf_of(folder, tmp_path / "model.gguf", "Q5_0")
    checkpoint = open_checkpoint(file, file, LoadOptions(tmp_path, dtype=dtype), [device])
    assert isinstance(checkpoint.matrix("model.layers.0.mlp.up_proj", 256, 256), Quantized) == is_kept
    assert checkpoint.saved_bits == pytest.approx(2 * is_kept, abs=0.01)


def test_the_tokenizer_gives_llama_cpps_ids(real_folder, tmp_path):
    file, text = gguf_of(real_folder, tmp_path / "model.gguf", "Q8_0"), stdlib("heapq.py") + "1234 é 漢字 😀\r\n\t'S"
    command = [real_editor("llama-tokenize"), "-m", file, "--stdin", "--ids", "--no-escape", "--log-disable"]
    expected = json.loads(subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout)
    assert load(file, "auto", context=64).prompt_format.tokenizer.encode(text) == expected


def test_a_split_file_is_read_whole_and_a_missing_part_is_named(file, tmp_path):
    split = [real_editor("llama-gguf-split"), "--split-max-tensors", "12", file, tmp_path / "m"]
    subprocess.run(split, check=True, capture_output=True)
    np.testing.assert_array_equal(logits(tmp_path / "m-00001-of-00002.gguf"), logits(file))
    (tmp_path / "m-00002-of-00002.gguf").unlink()
    with pytest.raises(ModelError, match=r"00002-of-00002\.gguf is missing"):
        load(tmp_path / "m-00001-of-00002.gguf")


@pytest.mark.parametrize("kept", [0, 3, 30, 2000, 100_000, -1000])
def test_a_cut_file_is_named(kept, file, tmp_path):
    (cut := tmp_path / "cut.gguf").write_bytes(file.read_bytes()[:kept])
    with pytest.raises(ModelError, match=r"cut\.gguf.*cut short"):
        load(cut, "auto")


def test_a_damaged_header_loads_or_gets_one_of_our_errors(file, tmp_path):
    rng, refused = random.Random(0), 0
    for number in range(40):
        data = bytearray(file.read_bytes())
        data[rng.randrange(700)] = rng.randrange(256)
        (path := tmp_path / f"{number}.gguf").write_bytes(data)
        try:
            load(path, "auto")
        except ModelError:
            refused += 1
    assert refused > 20


def test_a_model_that_ollama_has_is_served_by_its_name_with_no_torch(file, tmp_path):
    (tmp_path / "blobs").mkdir()
    shutil.copy(file, tmp_path / "blobs/sha256-abc")
    (manifest := tmp_path / "manifests/ollama.invalid/library/coder/1b").parent.mkdir(parents=True)
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:abc"}
    manifest.write_text(json.dumps({"layers": [layer]}))
    for name in ("torch", "transformers"):
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / 'imported')!r}, 'w')")

    def complete(model):
        arguments = ("--model", model, "--max-tokens", 4, "--device", "cpu")
        return foretype("complete", *arguments, stdin=b"import o", OLLAMA_MODELS=tmp_path, PYTHONPATH=tmp_path)

    assert (complete("coder:1b").returncode, (tmp_path / "imported").exists()) == (0, False)
    assert b"Did you mean coder:1b?" in complete("coder:2b").stderr


@pytest.mark.parametrize("after", [b"GGUF", b"tokenizer.ggml.token_type"])
def test_a_damaged_count_is_refused_rather_than_trusted(after, file, tmp_path):
    data = bytearray(file.read_bytes())
    data[data.index(after) + len(after) + (8 if after == b"GGUF" else 12)] = 1  # It adds 2 ** 32.
    (path := tmp_path / "model.gguf").write_bytes(data)
    with pytest.raises(ModelError, match="not a GGUF file"):
        load(path, "auto")


def test_a_qwen2_file_matches_transformers_and_brings_its_infill_tokens(tmp_path):
    model = random_model(
        "qwen2", hidden_size=64, intermediate_size=96, num_key_value_heads=2, vocab_size=VOCAB_SIZE + 6
    )
    tokenizer = json.loads((save(model, tmp_path) / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"] |= {name: VOCAB_SIZE + at for at, name in enumerate(QWEN)}
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    file = gguf_of(tmp_path, tmp_path / "model.gguf")
    np.testing.assert_allclose(logits(file), reference_logits(model, some_ids(40)), atol=0.02)
    ids = load(file).prompt_format.document_prompt(Document("P", "S"), 8, heal=False).ids
    assert ids[::2] == (VOCAB_SIZE, VOCAB_SIZE + 1, VOCAB_SIZE + 2)
