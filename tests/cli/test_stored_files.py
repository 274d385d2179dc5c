"""Files as earlier releases stored them open whole. `stored/usage-1.sqlite` was written by commit c0d76d2."""

import shutil
import tomllib
from pathlib import Path

import pytest

from foretype.cli.addresses import locate_server
from foretype.cli.main import main
from foretype.cli.setting_sources import read_settings
from foretype.cli.team.access_policy import access_policy
from foretype.lsp.usage import UsageLog, usage_path

FOLDER = Path(__file__).parent
KEYS = ["9f2c41d07be35a86c1f04d9e72b8a3560e1d7c94fa2b6380", "5a0e93c7d12f48b6e07a9c35d18f62b4a7c09e13f5d8b246"]


@pytest.mark.parametrize("more", ["", "edit_model = 'sweep'\ninfill_cut = 'cursor'\n"], ids=["152ddea", "c0d76d2"])
def test_a_settings_file_and_a_key_file_of_version_1(more, tmp_path, caplog):
    text = (FOLDER / "first_release/config.toml").read_text() + more
    (config := tmp_path / "config.toml").write_text(text)
    (tmp_path / "keys").write_text(f"# the team\n{KEYS[0]}\n\n{KEYS[1]} # a laptop\n")
    settings = read_settings({"config": config})
    assert settings.model_fields_set == tomllib.loads(text).keys()
    keys = access_policy(settings).keys
    assert ([keys.find(key).text for key in ("one", *KEYS)], caplog.text) == (["one", *KEYS], "")
    assert locate_server({"config": config}).url == settings.server
    assert locate_server({"server": "localhost", "api_key_file": tmp_path / "keys"}).key == KEYS[0]


def test_usage_of_version_1_is_shown_and_added_to(own_servers, capsys):
    shutil.copy(FOLDER / "stored/usage-1.sqlite", usage_path())
    (log := UsageLog()).shown("go", "other", 0.3)
    log.close()
    assert main(["stats", "--days", "100000"]) == 0
    rows = {name: figures for name, *figures in map(str.split, filter(None, capsys.readouterr().out.splitlines()))}
    assert (rows["python"], rows["go"][:2]) == (["1", "1", "100%", "17", "42", "42"], ["2", "0"])
