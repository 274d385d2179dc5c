"""Downloading, against a stand-in hub on loopback and an empty cache."""

import json
import re
import shutil
from pathlib import Path

import pytest

from foretype.cli.settings import DEFAULT_MODEL, FALLBACK_MODEL

from support.commands import foretype, wait_until
from support.damage import flip_bit
from support.editor import Editor
from support.gguf_files import gguf_of
from support.hub import mock_hub
from support.tiny_models import random_model, save

pytestmark = pytest.mark.slow


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with mock_hub(tmp_path, monkeypatch) as server:
        yield server


def complete(*arguments, **options):
    result = foretype("complete", "--max-tokens", 4, "--device", "cpu", *arguments, stdin=b"import o", **options)
    return result.returncode, result.stdout, result.stderr.decode()


def test_a_model_is_downloaded_once_without_its_spare_files_and_resumed_if_cut_short(hub, tmp_path):
    folder = hub.models["owner/model"] = save(random_model(), tmp_path / "model", max_shard_size="150KB")
    for spare in ("pytorch_model.bin", "modeling_own.py", "flax_model.msgpack"):
        (folder / spare).write_text("not wanted")
    status, text, log = complete("--model", "owner/model")
    assert (status, "Downloading owner/model" in log) == (0, True), log
    assert not any(path.endswith((".bin", ".py", ".msgpack")) for path in hub.requests)

    hub.requests.clear()
    assert (complete("--model", "owner/model")[:2], hub.requests) == ((0, text), [])

    next(tmp_path.glob("cache/hub/*/snapshots/*/model-00002*")).unlink()
    assert complete("--model", "owner/model")[:2] == (0, text)


def test_the_default_is_qwen_and_never_a_folder_that_happens_to_share_its_name(hub, tiny_folder, tmp_path):
    hub.models[DEFAULT_MODEL] = tiny_folder
    (tmp_path / DEFAULT_MODEL).mkdir(parents=True)
    status, _, log = complete(cwd=tmp_path)
    assert (status, f"Loading {DEFAULT_MODEL}" in log, FALLBACK_MODEL in log) == (0, True, False)


def test_the_fallback_serves_only_when_no_model_was_named(hub, tiny_folder):
    hub.models[FALLBACK_MODEL] = tiny_folder
    status, _, log = complete()
    assert status == 0
    assert f"Cannot fetch {DEFAULT_MODEL}" in log
    assert f"Using {FALLBACK_MODEL} instead" in log
    for status, _, log in (
        complete("--model", DEFAULT_MODEL),
        complete(FORETYPE_MODEL=DEFAULT_MODEL),
    ):
        assert (status, "Check the name" in log, FALLBACK_MODEL in log) == (1, True, False)


def test_the_cause_is_told_once_when_the_fallback_fails_too(hub):
    status, _, log = complete()
    assert (status, log.count("Cannot fetch")) == (1, 1), log
    assert log.splitlines()[-1].startswith(f"foretype: Cannot fetch {DEFAULT_MODEL}")


def test_a_damaged_default_is_an_error_that_names_the_cache_folder(hub, tiny_folder, tmp_path):
    hub.models = {DEFAULT_MODEL: shutil.copytree(tiny_folder, tmp_path / "model"), FALLBACK_MODEL: tiny_folder}
    (tmp_path / "model/model.safetensors").write_text("rubbish")
    status, _, log = complete()
    assert (status, FALLBACK_MODEL in log) == (1, False)
    assert f"Delete {tmp_path}/cache/hub/models--Qwen--Qwen2.5-Coder-0.5B and" in log


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_flipped_bit_in_the_cache_is_refused_and_the_advice_cures_it(name, hub, tiny_folder, tmp_path):
    hub.models["owner/model"] = tiny_folder
    _, text, _ = complete("--model", "owner/model")
    file = next(tmp_path.glob(f"cache/hub/*/snapshots/*/{name}"))
    # Each change leaves a file that loads: a weight's last digit, a token's spelling and the norms' epsilon.
    marker = {"tokenizer.json": b"endoftext", "config.json": b'6,\n  "rope'}.get(name)
    flip_bit(file, file.read_bytes().index(marker) if marker else file.stat().st_size - 4000)
    status, _, log = complete("--model", "owner/model")
    assert (status, f"{name} is damaged: it does not match the hash" in log) == (1, True), log
    assert f"{name} is damaged" in foretype("doctor", "--model", "owner/model").stdout.decode()

    doomed = Path(re.search(r"Delete (\S+?),? and", log)[1])
    shutil.rmtree(doomed) if name == "model.safetensors" else doomed.unlink()
    hub.requests.clear()
    assert complete("--model", "owner/model")[:2] == (0, text)
    assert any(path.endswith(".safetensors") for path in hub.requests) == (name == "model.safetensors")


def test_a_short_name_is_fetched_under_its_hub_name(hub, tiny_folder):
    hub.models["Salesforce/codegen2-3_7B"] = tiny_folder
    assert complete("--model", "CodeGen2-3.7B")[0] == 0


def test_a_model_that_cannot_fit_is_refused_before_its_weights_are_fetched(hub, tiny_folder, tmp_path):
    folder = hub.models["owner/huge"] = shutil.copytree(tiny_folder, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text()) | {"num_hidden_layers": 10**10}
    (folder / "config.json").write_text(json.dumps(config))
    status, _, log = complete("--model", "owner/huge")
    assert (status, "No --dtype fits" in log) == (1, True)
    assert [path for path in hub.requests if path.endswith(".safetensors")] == []


def test_a_tokenizer_is_fetched_without_its_models_weights(hub, tiny_folder):
    hub.models["owner/words"] = tiny_folder
    assert complete("--model", tiny_folder, "--tokenizer", "owner/words")[0] == 0
    assert [path for path in hub.requests if path.endswith(".safetensors")] == []


def test_an_unreachable_hub_is_explained(hub):
    hub.shutdown()
    hub.server_close()
    status, _, log = complete("--model", "owner/model")
    assert (status, "Check the network" in log, "Traceback" in log) == (1, True, False)


def test_a_tokenizer_with_no_model_is_refused_rather_than_paired_with_the_default(hub, tiny_folder):
    hub.models[DEFAULT_MODEL] = tiny_folder
    status, _, log = complete("--tokenizer", tiny_folder)
    assert (status, "need --model" in log, hub.requests) == (1, True, [])


def test_a_fallback_is_announced_in_the_editor_and_a_download_shows_progress(hub, tiny_folder, tmp_path, own_servers):
    hub.models = dict.fromkeys((FALLBACK_MODEL, "owner/model"), tiny_folder)
    with Editor(root=tiny_folder, XDG_CONFIG_HOME=tmp_path) as editor:
        wait_until(editor.messages)
        assert f"Using {FALLBACK_MODEL} instead" in editor.messages()[0]
        assert editor.call("foretype/useModel", {"model": "owner/model"}) == {
            "message": "The model is now owner/model."
        }
        steps = [progress["value"].get("message") for progress in editor.said("$/progress")]
        assert "Downloading model.safetensors" in steps
        wait_until(lambda: "Ready: owner/model" in editor.messages("window/logMessage"))
        assert len(editor.messages()) == 1
    hub.models[DEFAULT_MODEL] = tiny_folder
    assert f"Loading {DEFAULT_MODEL}" in complete()[2]


def test_a_mistyped_name_gets_the_nearest_known_one(hub):
    assert "Did you mean smollm2-135m?" in complete("--model", "smollm2-360m")[2]


def test_one_gguf_file_of_a_repository_is_downloaded_once(hub, tmp_path):
    source = save(random_model(hidden_size=64, intermediate_size=64), tmp_path / "source")
    (folder := hub.models.setdefault("owner/m-GGUF", tmp_path / "files")).mkdir()
    for kind in ("Q8_0", "Q4_0"):
        gguf_of(source, folder / f"m-{kind.lower()}.gguf", kind)
    status, text, log = complete("--model", "owner/m-GGUF:Q4_0")
    assert (status, any("q8_0" in path for path in hub.requests)) == (0, False), log
    hub.requests.clear()
    assert (complete("--model", "owner/m-GGUF:Q4_0")[:2], hub.requests) == ((0, text), [])
    assert "It has Q4_0, Q8_0." in complete("--model", "owner/m-GGUF:Q5_K_M")[2]
