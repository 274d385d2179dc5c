"""Writes a GGUF file's header as a folder of small files, which is kept beside the converted weights.

Parsing a header takes seconds and much memory, so it is done once, and in a child process.
"""

import hashlib
import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ...child_process import in_child_process
from ...errors import DamagedError, ModelError, first_line

FORMAT_VERSION = 2
TENSORS = "tensors.json"  # maps each name to its part's number, its type, its offset and its shape

_ARCHITECTURES = ("llama", "qwen2", "qwen3", "starcoder2")
_NAMES = ("general.name", "general.finetune")
_PART = re.compile(r"(?i)-\d{5}-of-(\d{5})\.gguf$")


def is_gguf(path: Path) -> bool:
    """Ollama's files have no ending, so the first bytes tell too."""
    with suppress(OSError), path.open("rb") as file:
        return path.suffix.lower() == ".gguf" or file.read(4) == b"GGUF"
    return False


def parts_of(path: Path) -> list[Path]:
    """Lists the files of a model that is split, from any one of them."""
    if (found := _PART.search(path.name)) is None:
        return [path]
    stem, ending = path.name[: found.start()], found[0][6:]
    return [path.with_name(f"{stem}-{number:05}{ending}") for number in range(1, int(found[1]) + 1)]


def header_folder(path: Path, cache: Path) -> Path:
    parts = parts_of(path)
    if missing := next((part for part in parts if not part.is_file()), None):
        raise ModelError(f"The part {missing} is missing. Download the model again.")
    stamps = [(part.stat().st_size, part.stat().st_mtime_ns, part.stat().st_ctime_ns) for part in parts]
    what, state = (hashlib.sha256(repr(value).encode()).hexdigest()[:16] for value in (parts[0].resolve(), stamps))
    folder = cache / f"{what}-{FORMAT_VERSION}.header"
    with suppress(OSError):
        files = {file.name: file.read_bytes() for file in folder.iterdir()}
        if files.pop("state", None) == _sealed(state, files):
            return folder
    files = in_child_process(partial(_small_files, parts))
    files["state"] = _sealed(state, files)
    try:
        cache.mkdir(parents=True, exist_ok=True, mode=0o700)
        unfinished = Path(tempfile.mkdtemp(".unfinished", dir=cache))
    except OSError:
        folder = unfinished = Path(tempfile.mkdtemp(prefix="foretype-"))
    for name, data in files.items():
        (unfinished / name).write_bytes(data)
    if folder != unfinished:
        shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):  # Another server has just written the same.
            unfinished.rename(folder)
    return folder


def _sealed(state: str, files: Mapping[str, bytes]) -> bytes:
    """Adds the files' checksums to the state of their source, so that a damaged or missing one is written again."""
    return repr([state, *((name, zlib.crc32(files[name])) for name in sorted(files))]).encode()


def _small_files(parts: list[Path]) -> dict[str, bytes]:
    from .bounded_reader import BoundedReader
    from .vocabulary import tokenizer_files

    tensors: dict[str, object] = {}
    values: dict[str, Any] = {}
    for number, part in enumerate(parts):
        try:
            reader = BoundedReader(part)
            values = {name: field.contents() for name, field in reader.fields.items()} | values
        except Exception as error:  # The reader raises a dozen unrelated types on bad bytes.
            raise DamagedError(part, "it is cut short, or is not a GGUF file") from error
        for tensor in reader.tensors:
            if tensor.data_offset + tensor.n_bytes > part.stat().st_size:
                raise DamagedError(part, "it is cut short")
            shape = tensor.shape.tolist()[::-1]
            tensors[tensor.name] = number, int(tensor.tensor_type), int(tensor.data_offset), shape
            if tensor.name == "rope_freqs.weight":
                values[tensor.name] = tensor.data.tolist()
    try:
        config = _config(values, tensors, parts[0])
        return tokenizer_files(values) | {
            name: json.dumps(value).encode() for name, value in (("config.json", config), (TENSORS, tensors))
        }
    except ModelError:
        raise
    except Exception as error:
        raise DamagedError(parts[0], f"its header does not describe a model ({first_line(error)})") from error


def _config(values: Mapping[str, Any], tensors: Mapping[str, Any], path: Path) -> dict[str, object]:
    kind = values["general.architecture"]
    own = {name.removeprefix(f"{kind}."): value for name, value in values.items()}
    is_plain = not own.get("expert_count") and own.get("rope.scaling.type") in (None, "none", "linear")
    if kind not in _ARCHITECTURES or not is_plain:
        raise ModelError(
            f"{path} holds a kind of {str(kind)[:40]} model that Foretype does not read as GGUF. It reads plain "
            f"{', '.join(_ARCHITECTURES)} models. Use the model's Hugging Face name instead."
        )
    factor = own.get("rope.scaling.factor") or own.get("rope.scale_linear") or 1
    factors = values.get("rope_freqs.weight") or (None if own.get("rope.scaling.type") == "none" else factor)
    return {
        "model_type": kind,
        "gguf_name": " ".join(dict.fromkeys(str(values[key]) for key in _NAMES if values.get(key))),
        "vocab_size": tensors["token_embd.weight"][-1][0],
        "hidden_size": own["embedding_length"],
        "intermediate_size": own["feed_forward_length"],
        "num_hidden_layers": own["block_count"],
        "num_attention_heads": own["attention.head_count"],
        "num_key_value_heads": own.get("attention.head_count_kv"),
        "head_dim": own.get("attention.key_length"),
        "max_position_embeddings": own["context_length"],
        "rms_norm_eps": own.get("attention.layer_norm_rms_epsilon"),
        "norm_epsilon": own.get("attention.layer_norm_epsilon"),
        "rope_parameters": {"rope_type": "linear", "rope_theta": own.get("rope.freq_base"), "factor": factors or 1},
        "sliding_window": 4096 if kind == "starcoder2" else None,  # Every published size has it, and no file says so.
        "attention_bias": "blk.0.attn_output.bias" in tensors,
        "mlp_bias": "blk.0.ffn_down.bias" in tensors,
        "use_bias": "blk.0.ffn_down.bias" in tensors,
        "tie_word_embeddings": "output.weight" not in tensors,
        "eos_token_id": [
            id_ for end in ("eos", "eot") if (id_ := values.get(f"tokenizer.ggml.{end}_token_id")) is not None
        ],
    }
