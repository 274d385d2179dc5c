import json
import sys
from pathlib import Path

import pytest

from foretype.cli.main import main
from foretype.cli.setting_sources import read_settings
from foretype.cli.settings import Settings
from foretype.errors import UsageError

EXAMPLES = {
    "model": "owner/model",
    "tokenizer": "owner/other",
    "chat_model": "moss",
    "chat_template": "vicuna",
    "edit_model": "owner/edits",
    "edit_format": "zeta2.1",
    "system_prompt": "Be brief.",
    "weights_cache": "/var/weights",
    "adapter": "/var/lora",
    "host": "::1",
    "port": 1234,
    "device": "cuda:1",
    "dtype": "int8",
    "context": 99,
    "threads": 3,
    "cache_mib": 5,
    "temperature": 0.5,
    "top_k": 7,
    "top_p": 0.25,
    "repetition_penalty": 1.5,
    "max_tokens": 0,
    "deadline_ms": 900,
    "draft_tokens": 4,
    "eagerness": "high",
    "min_confidence": 0.5,
    "infill_cut": "cursor",
    "server": "http://localhost:1",
    "api_key": "k",
    "idle_minutes": 2.5,
    "api_key_file": "/etc/keys",
    "tls_cert": "/etc/cert.pem",
    "tls_key": "/etc/key.pem",
    "server_fingerprint": "AB",
    **dict.fromkeys(("no_tls", "allow_http", "ask_only", "skip_comments"), True),
    "allow_host": "box",
    "allow_origin": "https://box",
    **dict.fromkeys(("max_waiting", "max_body_mib", "max_json_depth", "max_n", "max_stops", "max_stop_chars"), 9),
    **dict.fromkeys(("max_snippets", "chunk_tokens", "drain_seconds", "upstream_timeout_seconds", "replicas"), 9),
    **dict.fromkeys(("upstream", "upstream_key", "upstream_model", "ray_address"), "text"),
}
EXPECTED = Settings(
    **EXAMPLES | {name: [EXAMPLES[name]] for name in ("adapter", "api_key", "allow_host", "allow_origin")}
)
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="moves the config folder with XDG_CONFIG_HOME")


def from_file(folder, content, **flags):
    (folder / "f.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_settings({"config": folder / "f.toml", **flags})


def test_every_setting_is_a_flag_a_variable_and_a_key(tmp_path, monkeypatch):
    monkeypatch.delenv("FORETYPE_WEIGHTS_CACHE")
    assert EXAMPLES.keys() == Settings.model_fields.keys()
    assert read_settings({name: str(value) for name, value in EXAMPLES.items()}) == EXPECTED
    assert from_file(tmp_path, "\n".join(f"{key} = {json.dumps(value)}" for key, value in EXAMPLES.items())) == EXPECTED
    for name, value in EXAMPLES.items():
        monkeypatch.setenv(f"FORETYPE_{name.upper()}", str(value))
    assert read_settings({}) == EXPECTED


def test_a_misspelt_variable_or_flag_names_the_right_one_and_not_its_value(monkeypatch, capsys):
    monkeypatch.setenv("FORETYPE_SERVICE_HOST", "another program's")
    read_settings({})
    monkeypatch.setenv("FORETYPE_API_KEYS", "private")
    with pytest.raises(UsageError, match=r"^FORETYPE_API_KEYS is not a setting. Did you mean FORETYPE_API_KEY\?$"):
        read_settings({})
    with pytest.raises(SystemExit):
        main(["serve", "--apikey=private"])
    assert capsys.readouterr().err.endswith("--apikey. Did you mean --api-key?\n")


def test_flags_win_over_variables_and_variables_over_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FORETYPE_TOP_K", "2")
    monkeypatch.setenv("FORETYPE_PORT", "2")
    monkeypatch.setenv("FORETYPE_THREADS", "")
    settings = from_file(tmp_path, "port = 3\ntop-k = 3\nthreads = 3", port="0")
    assert (settings.port, settings.top_k, settings.threads) == (0, 2, 3)


@linux_only
def test_the_file_is_in_the_config_folder_or_named_by_a_variable(tmp_path, monkeypatch):
    (tmp_path / "foretype").mkdir()
    (tmp_path / "foretype/config.toml").write_text("port = 1")
    (tmp_path / "other.toml").write_text("port = 2")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert read_settings({}).port == 1
    monkeypatch.setenv("FORETYPE_CONFIG", str(tmp_path / "other.toml"))
    assert read_settings({}).port == 2


@linux_only
def test_the_working_directory_has_no_say(tmp_path, monkeypatch):
    for folder in ("repo/foretype", "repo/owner/model", "home"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("foretype.toml", "config.toml", "foretype/config.toml", ".env"):
        (tmp_path / "repo" / name).write_text("FORETYPE_PORT=1" if name == ".env" else "port = 1")
    monkeypatch.chdir(tmp_path / "repo")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", ".")
    assert read_settings({}).port == Settings().port
    monkeypatch.setenv("FORETYPE_MODEL", "owner/model")
    assert read_settings({}).model == "owner/model"
    monkeypatch.delenv("FORETYPE_MODEL")
    assert from_file(tmp_path, "model = 'owner/model'").model == "owner/model"
    assert read_settings({"model": "owner/model"}).model == Path("owner/model")


def test_a_path_in_the_file_starts_from_the_files_folder(tmp_path):
    (tmp_path / "weights").mkdir()
    settings = from_file(tmp_path, "model = 'weights'\ntokenizer = '~/words'")
    assert (settings.model, settings.tokenizer) == (tmp_path / "weights", Path.home() / "words")


def test_a_file_saved_on_windows_is_read(tmp_path):
    assert from_file(tmp_path, "# café\r\nport = 5\r\n".encode("utf-8-sig")).port == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("temprature = 1", "unknown key 'temprature'. Did you mean temperature"),
        ("[server]\nport = 1", "unknown key 'server'"),
        ("port = ", "not valid TOML.*line 1|not valid TOML.*end of document"),
        ("port = 70000", r"port in .*f\.toml cannot be 70000.*65535"),
        ("port = true", "cannot be true or false"),
        ("top_k = 1\ntop-k = 2", "sets top_k twice"),
        ("temperature = nan", "finite"),
        ("dtype = 'fp16'", "float16"),
        ("model = 5", "model in .* cannot be 5"),
        ("model = ''", "is empty"),
        (b"# \xe9\n\n\nport = 1", "Save it as UTF-8"),
    ],
)
def test_a_bad_file_is_explained(content, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        from_file(tmp_path, content)


def test_a_bad_value_is_blamed_on_where_it_came_from(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="--top-p cannot be '2'"):
        read_settings({"top_p": "2"})
    with pytest.raises(UsageError, match="Cannot read the settings file"):
        read_settings({"config": tmp_path / "missing.toml"})
    monkeypatch.setenv("FORETYPE_PORT", "http")
    with pytest.raises(UsageError, match="FORETYPE_PORT cannot be 'http'"):
        read_settings({})
