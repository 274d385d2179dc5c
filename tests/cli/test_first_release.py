"""What commit 152ddea offered and stored, which is kept in `first_release/`, must go on working."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from foretype.cli.main import _parse_flags
from foretype.cli.setting_sources import read_settings

from support.commands import foretype
from support.editor import Editor
from support.scripted_model import scripted

FOLDER = Path(__file__).with_name("first_release")
SURFACE = json.loads((FOLDER / "surface.json").read_text())
SWITCHES = ("--for-editors", "--menu", "--stdio", "--url-suffix")


def test_its_settings_file_gives_the_same_values(monkeypatch):
    monkeypatch.delenv("FORETYPE_WEIGHTS_CACHE")
    stored = tomllib.loads((FOLDER / "config.toml").read_text())
    stored |= {name: str(FOLDER / stored[name]) for name in ("weights_cache", "api_key_file")}
    stored["adapter"] = [str(FOLDER / "style")]
    assert read_settings({"config": FOLDER / "config.toml"}).model_dump(mode="json", exclude_unset=True) == stored


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_its_flags_are_accepted(command):
    flags = [flag for flag in SURFACE["flags"][command].split() if flag != "--version"]
    words = [flag if flag in SWITCHES else f"{flag}=1" for flag in flags]
    parsed = vars(_parse_flags([command, *words, *["path"] * (command == "eval")]))
    assert all(parsed[flag[2:].replace("-", "_")] for flag in flags)


def test_its_routes_answer(tiny_folder):
    body = {"prompt": "a", "input_prefix": "a", "messages": [{"role": "user", "content": "a"}], "type": "view"}
    with scripted(tiny_folder, chat_template="chatml") as script:
        codes = {route: script.http.request(*route.split(), json=body).status_code for route in SURFACE["routes"]}
    assert codes == dict.fromkeys(SURFACE["routes"], 200)


@pytest.mark.slow
def test_its_lsp_methods_are_known(script, tmp_path):
    with Editor("--server", script.url, "--menu", root=tmp_path) as editor:
        methods = [*(one for one in SURFACE["methods"] if one not in ("exit", "shutdown")), "no/such", "shutdown"]
        answers = {method: editor.send(method, {}).result(60) for method in methods}
    assert [method for method, answer in answers.items() if answer.get("error", {}).get("code") == -32601] == [
        "no/such"
    ]


@pytest.mark.slow
def test_its_report_is_recognised_and_a_new_one_has_all_its_fields(real_folder, tmp_path):
    old = json.loads(Path(shutil.copy(FOLDER / "foretype-eval.json", tmp_path)).read_text())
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
