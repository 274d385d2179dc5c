import json
import re
import tomllib

import pytest
import yaml

from foretype.cli.main import main
from foretype.client.records import ServerRecord, published

from support import ROOT
from support.client_requests import request

DEFAULT = "http://127.0.0.1:8978"
READERS = {".jsonc": lambda text: json.loads(re.sub(r"(?m)^//.*", "", text)), ".toml": tomllib.loads}
READERS[".yaml"] = yaml.safe_load
# What each client adds to the URL that it is given.
CLIENTS = {
    "codegeex": ("", "codegeex-plugin"),
    "continue": ("/completions", "continue-completions"),
    "copilot": ("/v1/engines/any/completions", "copilot-python-block"),
    "fauxpilot": ("/codegen/completions", "vscode-fauxpilot"),
    "llama.vim": ("", "llama-vim-infill"),
    "llama.vscode": ("/infill", "llama-vscode-infill"),
    "minuet": ("", "minuet"),
    "tabby": ("/v1/completions", "tabby"),
    "twinny": ("", "twinny-lmstudio"),
    "Zed": ("", "zed"),
}


@pytest.fixture
def setup(capsys, own_servers):
    def run(*arguments):
        assert main(["setup", *arguments]) == 0
        return capsys.readouterr().out

    return run


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_the_printed_url_serves_the_clients_request(client, setup, script):
    ending, name = CLIENTS[client]
    script.reply, printed = "    answer", setup(client, "--server", script.url)
    [url] = set(re.findall(r"http://[\w.:/]+", printed))
    assert "answer" in script.http.post(url + ending, json=request(name)).text


def test_the_url_is_the_running_servers_unless_a_setting_names_one(setup):
    with published(ServerRecord(url="http://127.0.0.1:4000", pid=1 << 30, version="0")):
        assert "http://127.0.0.1:4000/infill" in setup("llama.vim")
        assert "http://[::1]:9000/infill" in setup("llama.vim", "--port", "9000", "--host", "::1")
    assert "'https://box/a%27b/infill'" in setup("llama.vim", "--server", "box/a'b/v1")


def test_every_client_is_listed_documented_and_well_formed(setup):
    listed, docs = setup().split(), "".join((ROOT / f"docs/{page}.md").read_text() for page in ("editors", "clients"))
    for file in (ROOT / "cli/commands/setups").iterdir():
        assert (file.stem in listed, file.stem in docs) == (True, True), file
        assert READERS.get(file.suffix, str)(setup(file.stem))


def test_vscode_config_holds_what_setup_prints(setup):
    files = list((ROOT / "vscode-config/settings").iterdir())
    assert {"copilot", "continue", "fauxpilot", "llama-vscode", "tabby", "twinny"} <= {file.stem for file in files}
    assert all(file.read_text() == setup(file.stem) and DEFAULT in file.read_text() for file in files)
