"""Ways to damage a model's files, and the stores that keep a hash of them."""

import hashlib
import json
import os
import shutil

from safetensors.torch import load_file, save_file


def overwrite(path, offset, data):
    """Like a fault of the disk, this leaves the file's size and its date as they were."""
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(offset % before.st_size)
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip_bit(path, offset):
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ 1]))


def zero_tail(path, count):
    overwrite(path, -count, bytes(count))


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text()) | changes
    (folder / "config.json").write_text(json.dumps({key: value for key, value in config.items() if value != "gone"}))


def edit_tensors(path, change):
    tensors = {name: tensor.clone() for name, tensor in load_file(path).items()}
    change(tensors)
    save_file(tensors, path)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def in_hub_cache(folder, cache):
    """Returns a snapshot of the folder, laid out as the hub's client does."""
    repository = cache / "models--owner--model"
    (snapshot := repository / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (repository / "blobs").mkdir()
    for file in folder.iterdir():
        as_git_object = b"blob %d\0" % file.stat().st_size + file.read_bytes()
        name = hashlib.sha1(as_git_object).hexdigest() if file.suffix == ".json" else sha256(file)
        shutil.copy(file, repository / "blobs" / name)
        (snapshot / file.name).symlink_to(f"../../blobs/{name}")
    return snapshot


def in_ollama(store, name, model, *adapters):
    """Adds a model to Ollama's folder, and returns its blobs."""
    (store / "blobs").mkdir(parents=True, exist_ok=True)
    (manifest := store.joinpath("manifests/ollama.invalid/library", *name.split(":"))).parent.mkdir(
        parents=True, exist_ok=True
    )
    files = [("model", model), *(("adapter", adapter) for adapter in adapters)]
    layers = [
        {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{sha256(file)}"}
        for kind, file in files
    ]
    manifest.write_text(json.dumps({"layers": layers}))
    return [shutil.copy(file, store / f"blobs/sha256-{sha256(file)}") for _, file in files]
