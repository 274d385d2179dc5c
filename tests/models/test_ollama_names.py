"""Finding a model in Ollama's store, by the names that Ollama itself accepts."""

import os
import subprocess
from pathlib import Path

import httpx
import pytest
from huggingface_hub import constants

from foretype.cli.setting_sources import model_source
from foretype.models.checkpoints.gguf import ollama
from foretype.models.checkpoints.hub import local_path, model_path
from foretype.models.errors import FetchError, ModelError

from support.commands import wait_until
from support.damage import in_hub_cache, in_ollama
from support.editor import real_editor
from support.gguf_files import gguf_of
from support.network import isolated
from support.tiny_models import random_model, save

CREATED = (
    *("tiny", "team/tiny", "team/other:1B", "hf.co/Owner/Tiny-GGUF:Q4_K_M", "models.example/team/small"),
    *("localhost:5000/team/ported", "box/team/plain", "ollama.lan/team/tiny"),
)
OTHER_SPELLINGS = (
    *("Tiny:LATEST", "library/tiny", "team/tiny:latest", "TEAM/Other:1b", "hf.co/owner/tiny-gguf:q4_k_m"),
    *("{own}/library/tiny", "{own}/team/tiny:latest", "https://{own}/team/tiny", "http://localhost:5000/team/ported"),
)
UNKNOWN = ("other", "team/other", "team/small", "small", "models.example/team/tiny", "localhost/team/ported", "tiny:")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "store"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "store"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "weights").write_text("GGUF")
    return tmp_path / "weights"


def found(name):
    """Reads the name as a flag's value is read."""
    try:
        return local_path(model_source(name, Path()), with_tokenizer=True)
    except ModelError:
        return None


@pytest.mark.slow
@isolated
def test_a_name_is_found_exactly_when_real_ollama_finds_it(store, tmp_path):
    program = real_editor("ollama")
    base = gguf_of(save(random_model(hidden_size=64, intermediate_size=96), tmp_path / "base"), tmp_path / "base.gguf")
    (tmp_path / "Modelfile").write_text(f"FROM {base}\n")
    variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1", "OLLAMA_MODELS": str(store)}
    options = {"env": variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        subprocess.Popen([program, "serve"], **options) as server,
        httpx.Client(base_url="http://127.0.0.1:11434/api", trust_env=False) as http,
    ):
        try:
            wait_until(lambda: subprocess.run([program, "list"], **options).returncode == 0)
            subprocess.run([program, "create", "tiny", "-f", tmp_path / "Modelfile"], check=True, **options)
            [own] = (host.name for host in (store / "manifests").iterdir())
            for name in CREATED[1:]:
                http.post("/copy", json={"source": "tiny", "destination": name}).raise_for_status()
            names = [name.format(own=own) for name in (*CREATED, *OTHER_SPELLINGS, *UNKNOWN)]
            theirs = {name: http.post("/show", json={"model": name}).is_success for name in names}
            listed = {model["name"].lower() for model in http.get("/tags").json()["models"]}
        finally:
            server.terminate()
    assert {name: found(name) is not None for name in names} == theirs
    assert [name for name in names if not theirs[name]] == list(UNKNOWN)
    assert set(ollama.ollama_models()) == listed


@pytest.mark.parametrize("place", ["var/lib/ollama", "var/lib/ollama/models", "usr/share/ollama/.ollama/models"])
def test_the_store_of_the_service_is_found(place, file, tmp_path, monkeypatch):
    monkeypatch.setattr(ollama, "_SERVICE_STORES", [f"{tmp_path}{folder}" for folder in ollama._SERVICE_STORES])
    [blob] = in_ollama(tmp_path / place, "coder:latest", file)
    assert found("coder") == Path(blob)


def test_a_downloaded_model_is_not_hidden_by_one_of_ollamas_with_the_same_name(store, file, tiny_folder, tmp_path):
    [blob] = in_ollama(store, "model:latest", file)
    (store / "manifests/ollama.invalid/library").rename(store / "manifests/ollama.invalid/owner")
    assert found("owner/model") == Path(blob)
    snapshot = in_hub_cache(tiny_folder, tmp_path / "hub")
    (snapshot.parent.parent / "refs").mkdir()
    (snapshot.parent.parent / "refs/main").write_text(snapshot.name)
    assert (found("owner/model"), found("owner/model:latest")) == (snapshot, Path(blob))


def test_a_missing_name_with_a_registry_is_not_sought_on_the_hub_and_a_folder_stays_a_folder(tmp_path):
    for name in ("models.example/team/tiny", "localhost:5000/team/tiny:1b"):
        with pytest.raises(FetchError, match=f"Run `ollama pull {name}`"):
            model_path(model_source(name, tmp_path), with_tokenizer=True)
    (tmp_path / "v1.2/team/tiny").mkdir(parents=True)
    for name in ("v1.2/team/tiny", "runs/team/absent"):
        assert model_source(name, tmp_path) == tmp_path / name


def test_a_name_that_the_hub_lacks_too_points_to_ollamas_model_or_to_its_closed_store(store, file, monkeypatch):
    def failure(name):
        with pytest.raises(FetchError, match="Cannot fetch") as raised:
            model_path(name, with_tokenizer=True)
        return str(raised.value)

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    in_ollama(store, "tiny:1b", file)
    (store / "manifests/ollama.invalid/library").rename(store / "manifests/ollama.invalid/team")
    for name in ("team/tiny", "team/tiny:2b", "team/tinny:1b"):
        assert failure(name).endswith("Or did you mean Ollama's team/tiny:1b?")
    assert "Ollama" not in failure("owner/other")
    monkeypatch.setattr("foretype.models.checkpoints.hub.unreadable_store", lambda: store)  # Root can read any.
    assert f"join the group that owns {store}" in failure("owner/other")
    assert "Ollama" not in failure("qwen2.5-coder-0.5b") + failure("Qwen/Qwen2.5-Coder-0.5B")


def test_the_folder_that_is_closed_is_named_and_not_a_store_that_may_be_below_it(tmp_path, monkeypatch):
    def iterdir(path):
        raise PermissionError if closed in path.parents else FileNotFoundError

    (closed := tmp_path / "ollama").mkdir()
    monkeypatch.setattr(ollama, "_SERVICE_STORES", (closed / ".ollama/models", closed))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "iterdir", iterdir)  # Root can read any folder.
        assert ollama.unreadable_store() == closed
