"""`foretype pack` and `foretype unpack`, from one machine's files to another's."""

import errno
import hashlib
import io
import json
import shutil
import tomllib
import zipfile
from pathlib import Path

import httpx
import numpy as np
import pytest
from huggingface_hub import constants

from foretype.cli.main import main
from foretype.cli.settings import DEFAULT_MODEL
from foretype.models.checkpoints.hub import local_path, local_tokenizer_folder
from foretype.models.checkpoints.unpacked import folder_of, store_folder, unpacked_names
from foretype.models.errors import ModelError
from foretype.models.runners.runner import Feed

from support.commands import foretype, foretype_serve, ready_url, wait_until
from support.damage import flip_bit, in_hub_cache, in_ollama
from support.editor import Editor
from support.engines import PAGES, load
from support.gguf_files import gguf_adapter, gguf_of
from support.tiny_models import random_model, save, some_ids

# Python reads this file as it starts. It hides torch, and forbids and notes links and calls to other machines.
WATCHER = """
import sys
from importlib.machinery import PathFinder
from pathlib import Path

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in ("torch", "transformers") else find(name, *rest)
NOTES = Path(__file__).with_name("attempts")

def watch(event, arguments):
    if event == "os.symlink":
        seen = arguments[0]
    elif event in ("socket.connect", "socket.sendto"):
        seen = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        seen = arguments[0]
    else:
        return
    if seen not in ("127.0.0.1", b"127.0.0.1"):
        with NOTES.open("a") as notes:
            print(event, seen, file=notes)
        raise OSError("forbidden")

sys.addaudithook(watch)
"""


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """A machine with no model and no settings."""
    for name, folder in (("HF_HOME", tmp_path / "hf"), ("HF_HUB_CACHE", tmp_path / "hf/hub")):
        monkeypatch.setattr(constants, name, str(folder))
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("foretype.cli.main._configure_logging", lambda: None)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(*arguments):
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def pack(run, tiny_folder, tmp_path):
    """The tiny model under the short name qwen2.5-coder-1.5b. The machine that packed it is gone."""
    download(tiny_folder, "Qwen/Qwen2.5-Coder-1.5B")
    assert run("pack", "qwen2.5-coder-1.5b")[0] == 0
    shutil.rmtree(tmp_path / "hf")
    return tmp_path / "Qwen2.5-Coder-1.5B.foretype"


def download(folder, name):
    repository = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    snapshot = in_hub_cache(folder, repository.parent)
    snapshot.parent.parent.rename(repository)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text(snapshot.name)
    return repository / "snapshots" / snapshot.name


def write_settings(text):
    Path("config/foretype").mkdir(parents=True, exist_ok=True)
    Path("config/foretype/config.toml").write_text(text)


def saved_model():
    file = Path("config/foretype/config.toml")
    return tomllib.loads(file.read_text()).get("model") if file.exists() else None


def stored_files():
    return {path: path.read_bytes() for path in store_folder().rglob("*") if path.is_file() and path.suffix != ".lock"}


def logits(source):
    return load(source, "auto").runner.step([Feed(PAGES, 0, some_ids(8), outputs=8)])[0]


def resealed(pack, manifest=(), members=(), compression=zipfile.ZIP_STORED):
    """Changes a pack, and gives it a right hash. A member whose bytes are None is left out."""
    with zipfile.ZipFile(pack) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    files["foretype-pack.json"] = json.dumps(json.loads(files["foretype-pack.json"]) | dict(manifest))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        archive.comment = bytes(64)
        for name, data in (files | dict(members)).items():
            if data is not None:
                archive.writestr(name, data)
    body = buffer.getvalue()[:-64]
    pack.write_bytes(body + hashlib.sha256(body).hexdigest().encode())


@pytest.mark.slow
def test_after_unpack_every_command_works_with_no_flag_no_network_no_torch_and_no_links(
    pack, tmp_path, own_servers, monkeypatch
):
    (watcher := tmp_path / "watcher").mkdir()
    (watcher / "sitecustomize.py").write_text(WATCHER)
    monkeypatch.setenv("PYTHONPATH", str(watcher), prepend=":")
    monkeypatch.setenv("FORETYPE_DEVICE", "cpu")
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    assert foretype("unpack", pack).returncode == 0
    with foretype_serve("--port", 0) as server, httpx.Client(base_url=ready_url(server), trust_env=False) as http:
        reply = http.post("/v1/completions", json={"prompt": "import o", "max_tokens": 4}).json()
        assert reply["model"] == "Qwen/Qwen2.5-Coder-1.5B"
        assert b"The model is now Qwen/Qwen2.5-Coder-1.5B" in foretype("use", "qwen2.5-coder-1.5b").stdout
    with Editor(root=tmp_path / "config") as editor:
        wait_until(lambda: "Ready: Qwen/Qwen2.5-Coder-1.5B" in editor.messages("window/logMessage"))
    assert foretype("stop").returncode == 0
    assert f"in {folder_of('qwen2.5-coder-1.5b')}" in foretype("doctor", "--port", 0).stdout.decode()
    assert not (watcher / "attempts").exists(), (watcher / "attempts").read_text()
    # The watcher does see an attempt when there is one.
    foretype("use", "owner/other", HF_ENDPOINT="http://127.0.0.2:1")
    assert "127.0.0.2" in (watcher / "attempts").read_text()


@pytest.mark.parametrize(
    ("settings", "expected", "words"),
    [
        ("", "Qwen/Qwen2.5-Coder-1.5B", f"{DEFAULT_MODEL} is not on this machine"),
        ("model = 'owner/absent'", "Qwen/Qwen2.5-Coder-1.5B", "is now Qwen/"),
        ("model = '/no/such/folder'", "Qwen/Qwen2.5-Coder-1.5B", "is now Qwen/"),
        ("model = 'QWEN2.5-coder-1.5b'", "QWEN2.5-coder-1.5b", "It is your model."),
        ("model = 'owner/here'", "owner/here", "foretype use Qwen/Qwen2.5-Coder-1.5B"),
        ("model = 'owner/here'\nchat_model = 'qwen2.5-coder-1.5b'", "owner/here", "It is your chat model."),
        ("model = 'owner/absent'\nadapter = ['mine']", "owner/absent", "As --adapter is set"),
    ],
)
def test_it_becomes_the_model_only_in_place_of_one_that_would_be_downloaded(
    settings, expected, words, pack, run, tiny_folder
):
    download(tiny_folder, "owner/here")
    write_settings(settings)
    status, output = run("unpack", pack)
    assert (status, words in output, saved_model()) == (0, True, expected), output


def test_the_default_is_packed_when_no_model_is_named_and_needs_no_setting(run, tiny_folder, tmp_path):
    download(tiny_folder, DEFAULT_MODEL)
    assert run("pack", "--output", "my model.bin")[0] == 0
    shutil.rmtree(tmp_path / "hf")
    assert (run("unpack", "my model.bin")[0], saved_model()) == (0, None)
    assert local_path(DEFAULT_MODEL, with_tokenizer=True).is_relative_to(store_folder())


def test_a_folder_in_shards_is_packed_without_its_spare_files_and_with_another_tokenizer(run, tiny_folder, tmp_path):
    folder = save(random_model(), tmp_path / "work/my tune", max_shard_size="150KB")
    (folder / "tokenizer.json").unlink()
    (folder / "notes.txt").write_text("private")
    download(tiny_folder, "owner/words")
    write_settings(f"model = '{folder}'\ntokenizer = 'owner/words'\nedit_model = 'owner/edits'")
    assert "foretype pack owner/edits" in run("pack")[1]
    shutil.rmtree(tmp_path / "hf"), shutil.rmtree(tmp_path / "work"), write_settings("")
    assert (run("unpack", "my-tune.foretype")[0], saved_model()) == (0, "my-tune")
    assert b"private" not in stored_files().values()
    assert load("my-tune").prompt_format.tokenizer.encode("import os")
    assert local_tokenizer_folder("owner/words") == folder_of("my-tune") / "tokenizer"


def test_a_gguf_file_and_an_ollama_model_keep_their_names_and_adapters(run, tmp_path):
    base = gguf_of(save(random_model(hidden_size=64, intermediate_size=96), tmp_path / "base"), tmp_path / "m.q8.gguf")
    in_ollama(tmp_path / "ollama", "coder:latest", base, gguf_adapter(tmp_path / "lora.gguf"))
    expected = {"library/coder:latest": logits("coder"), "m.q8": logits(base)}
    assert [run("pack", name, "-o", f"{number}.pack")[0] for number, name in enumerate(("coder", base))] == [0, 0]
    shutil.rmtree(tmp_path / "ollama"), base.unlink()
    assert [run("unpack", f"{number}.pack")[0] for number in range(2)] == [0, 0]
    assert (unpacked_names(), saved_model()) == (["coder", "m.q8"], "coder")
    for name, values in expected.items():
        np.testing.assert_array_equal(logits(name), values)


def test_any_changed_byte_or_cut_is_refused_and_the_installed_model_stays(pack, run):
    run("unpack", pack)
    sound, before = pack.read_bytes(), stored_files()
    for offset in (0, 10, 35, 100, len(sound) // 2, len(sound) - 200, len(sound) - 66, len(sound) - 1):
        for data in (sound[:offset], sound[:offset] + bytes([sound[offset] ^ 1]) + sound[offset + 1 :], sound + b"\n"):
            pack.write_bytes(data)
            status, output = run("unpack", pack)
            assert (status, "damaged" in output, stored_files() == before) == (1, True, True), (offset, output)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        *(
            ({"members": {name: b"x"}}, "has a file named")
            for name in ("../out.json", "model/../../../out.json", "/out.json", "model/a\\..\\..\\out.json")
        ),
        *(({"members": {name: b"x"}}, "has a file named") for name in ("model/NUL.json", "model/a:b.c", "record.json")),
        ({"members": {"model/CONFIG.json": b"{}"}}, "a file twice"),
        ({"members": {"model/model.safetensors": None}}, "lacks a file"),
        ({"members": {"model/tokenizer.json": None}}, "lacks a file"),
        ({"members": {"model/m-00001-of-00002.gguf": b"GGUF"}}, "lacks a file"),
        ({"members": {"foretype-pack.json": b"[" * 100_000}}, "Pack the model again"),
        ({"members": {"model/zeros.bin": bytes(1 << 22)}, "compression": zipfile.ZIP_DEFLATED}, "compressed"),
        *(({"manifest": {"model": name}}, "no valid name") for name in ("../x", "/etc", "", "a\x1b[2J", "a'\nb = '")),
        ({"manifest": {"model": 7}}, "Pack the model again"),
        ({"manifest": {"version": 2}}, "newer Foretype"),
    ],
)
def test_a_hostile_pack_with_a_right_hash_installs_nothing(changes, words, pack, run, tmp_path):
    resealed(pack, **changes)
    status, output = run("unpack", pack)
    assert (status, words in output, stored_files(), saved_model()) == (1, True, {}, None), output
    assert list(tmp_path.rglob("out.json")) == []


def test_a_disk_that_fills_leaves_the_earlier_model_and_no_part_of_a_pack(pack, run, monkeypatch, tmp_path):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run("unpack", pack)
    before, sound = stored_files(), pack.read_bytes()
    monkeypatch.setattr("foretype.models.checkpoints.unpacked.UnpackedModel.save", fail)
    monkeypatch.setattr("os.fsync", fail)
    for status, output in (run("unpack", pack), run("pack")):
        assert (status, "No space left" in output, "with room" in output) == (1, True, True), output
    assert (stored_files(), pack.read_bytes(), list(tmp_path.glob(".*"))) == (before, sound, [])


def test_later_damage_is_found_and_unpacking_again_cures_it(pack, run):
    run("unpack", pack)
    weights = folder_of("qwen2.5-coder-1.5b") / "model/model.safetensors"
    for damage in (lambda: flip_bit(weights, weights.stat().st_size - 4000), weights.unlink):
        damage()
        with pytest.raises(ModelError, match="`foretype unpack` with its pack again"):
            load("qwen2.5-coder-1.5b")
        run("unpack", pack)
        assert load("qwen2.5-coder-1.5b").name == "Qwen/Qwen2.5-Coder-1.5B"


def test_a_pack_that_is_named_as_a_model_gets_the_command_that_installs_it(pack, run):
    for arguments in (("use", pack), ("complete", pack.with_name("code.py"), "--model", pack)):
        Path("code.py").write_text("import o")
        status, output = run(*arguments)
        assert (status, "Install it with `foretype unpack`" in output) == (1, True), output


@pytest.mark.parametrize("name", ["sweep-next-edit-1.5b.q8_0.v2", "zeta-2.1", "instinct"])
def test_a_next_edit_model_never_becomes_the_model_for_completions(name, run, tiny_folder):
    assert run("pack", shutil.copytree(tiny_folder, Path(name).absolute()), "-o", "edits")[0] == 0
    status, output = run("unpack", "edits")
    assert (status, "next-edit model" in output, saved_model()) == (0, True, None), output


def test_mistakes_are_explained_and_overwrite_nothing(run, tiny_folder):
    Path("notes.txt").write_text("mine")
    weights = download(tiny_folder, "owner/damaged") / "model.safetensors"
    flip_bit(weights, weights.stat().st_size - 4000)
    for arguments, words in {
        ("unpack", "absent"): "Cannot read absent: No such file",
        ("unpack", "."): "Cannot read .",
        ("unpack", "notes.txt"): "not a packed model",
        ("pack", tiny_folder, "-o", "notes.txt"): "Give --output another name",
        ("pack", tiny_folder, "-o", "absent/a"): "There is no folder absent",
        ("pack", tiny_folder, "-o", "absent/"): "There is no folder absent",
        ("pack", "owner/damaged"): "does not match the hash",
        ("pack", "./absent"): "does not exist",
    }.items():
        status, output = run(*arguments)
        assert (status, words in output) == (1, True), output
    assert (Path("notes.txt").read_text(), list(Path().glob("*.foretype"))) == ("mine", [])
