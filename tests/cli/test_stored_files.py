"""Each version of a stored format opens whole. The files in `stored/` are named for their format and version."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from foretype.cli.addresses import locate_server
from foretype.cli.main import main
from foretype.cli.setting_sources import read_settings
from foretype.cli.team.access_policy import access_policy
from foretype.client.records import records_folder
from foretype.lsp.usage import UsageLog, usage_path

from support.commands import foretype

FOLDER = Path(__file__).with_name("stored")
KEYS = ["9f2c41d07be35a86c1f04d9e72b8a3560e1d7c94fa2b6380", "5a0e93c7d12f48b6e07a9c35d18f62b4a7c09e13f5d8b246"]


@pytest.mark.parametrize(
    "more", ["", "edit_model = 'sweep'\ninfill_cut = 'cursor'\n"], ids=["plain", "with an edit model"]
)
def test_a_settings_file_and_a_key_file_of_version_1(more, tmp_path, caplog):
    text = (FOLDER / "settings-1.toml").read_text() + more
    (config := tmp_path / "config.toml").write_text(text)
    (tmp_path / "keys").write_text(f"# the team\n{KEYS[0]}\n\n{KEYS[1]} # a laptop\n")
    settings = read_settings({"config": config})
    assert settings.model_fields_set == tomllib.loads(text).keys()
    keys = access_policy(settings).keys
    assert ([keys.find(key).text for key in ("one", *KEYS)], caplog.text) == (["one", *KEYS], "")
    assert locate_server({"config": config}).url == settings.server
    assert locate_server({"server": "localhost", "api_key_file": tmp_path / "keys"}).key == KEYS[0]


def test_usage_of_version_1_is_shown_and_added_to(own_servers, capsys):
    shutil.copy(FOLDER / "usage-1.sqlite", records_folder() / usage_path().name)
    (log := UsageLog()).shown("go", "other", 0.3)
    log.close()
    assert main(["stats", "--days", "100000"]) == 0
    rows = {name: figures for name, *figures in map(str.split, filter(None, capsys.readouterr().out.splitlines()))}
    assert (rows["python"], rows["go"][:2]) == (["1", "1", "100%", "17", "42", "42"], ["2", "0"])


def test_a_settings_file_of_version_1_gives_every_value(monkeypatch):
    monkeypatch.delenv("FORETYPE_WEIGHTS_CACHE")
    stored = tomllib.loads((FOLDER / "settings-1.toml").read_text())
    stored |= {name: str(FOLDER / stored[name]) for name in ("weights_cache", "api_key_file")}
    stored["adapter"] = [str(FOLDER / "style")]
    assert read_settings({"config": FOLDER / "settings-1.toml"}).model_dump(mode="json", exclude_unset=True) == stored


@pytest.mark.slow
def test_an_eval_report_of_version_1_is_recognised_and_a_new_one_has_all_its_fields(real_folder, tmp_path):
    old = json.loads(Path(shutil.copy(FOLDER / "eval-report-1.json", tmp_path / "foretype-eval.json")).read_text())
    (tmp_path / "area.py").write_text(
        "def area(width, height):\n    result = width * height\n    print('area', result)\n    return result\n"
    )
    assert foretype("eval", "area.py", "--model", real_folder, "--places", 2, cwd=tmp_path).returncode == 0
    new = json.loads((tmp_path / "foretype-eval.json").read_text())
    for part in (
        lambda it: it,
        lambda it: it["summary"]["all"],
        lambda it: it["curve"][0],
        lambda it: it["results"][0],
    ):
        assert part(old).keys() <= part(new).keys()
