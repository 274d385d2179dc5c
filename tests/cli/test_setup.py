import json
import re
import subprocess
import tomllib

import pytest
import yaml

from foretype.cli.commands.setup import string_literal
from foretype.cli.main import main
from foretype.client.records import ServerRecord, published
from foretype.languages.registry import language_of

from support import ROOT
from support.client_requests import request
from support.editor import FORETYPE_LSP, real_editor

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


PATHS = ("C:\\Users\\Zoë 李😀\\new\\u0041 x41\\foretype-lsp.exe", "/a \"b\" 'c'/\t1é2/\\")
PRINTERS = {
    ".lua": ("nvim", "io.write({})", ("--clean", "-l")),
    ".vim": ("vim", "set encoding=utf-8\ncall writefile([{}], '/dev/stdout', 'b')\nquit", ("--clean", "-es", "-S")),
    ".el": ("emacs", "(princ {})", ("-Q", "--script")),
}


@pytest.mark.parametrize("is_ascii", [True, False])
def test_a_quoted_path_reads_back_the_same_in_json_and_toml(is_ascii):
    for path in PATHS:
        in_json, in_toml = (string_literal(path, suffix, is_ascii=is_ascii) for suffix in (".jsonc", ".toml"))
        assert json.loads(in_json) == tomllib.loads(f"path = {in_toml}")["path"] == path
        assert (in_json + in_toml).isascii() == is_ascii


@pytest.mark.slow
@pytest.mark.parametrize("is_ascii", [True, False])
@pytest.mark.parametrize("suffix", PRINTERS)
def test_a_quoted_path_reads_back_the_same_in_the_editor(suffix, is_ascii, tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    name, code, flags = PRINTERS[suffix]
    literal = string_literal("".join(PATHS), suffix, is_ascii=is_ascii)
    (file := tmp_path / f"print{suffix}").write_text(code.format(literal))
    printed = subprocess.check_output([real_editor(name), *flags, file], stdin=subprocess.DEVNULL, timeout=60)
    assert (printed.decode(), literal.isascii()) == ("".join(PATHS), is_ascii)


def test_jetbrains_gets_a_template_with_the_fields_that_lsp4ij_reads(setup, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert f'"{tmp_path}/foretype/lsp4ij"' in setup("jetbrains")
    template = json.loads((tmp_path / "foretype/lsp4ij/template.json").read_text())
    assert (template["name"], template["programArgs"]) == ("Foretype", {"default": f'"{FORETYPE_LSP}"'})
    ids = {name: each["languageId"] for each in template["fileTypeMappings"] for name in each["fileType"]["patterns"]}
    assert {"*.py", "*.java", "*.kt", "*.tsx", "*.go", "Makefile", "Dockerfile"} <= set(ids)
    assert not {"*.md", "*.env", ".env"} & set(ids)
    assert all(language_of(language_id).name == language_id for language_id in ids.values())


def test_jetbrains_refuses_a_path_that_lsp4ij_cannot_quote(monkeypatch, capsys):
    monkeypatch.setattr("foretype.cli.editor_files.language_server", lambda: '/a "b"/foretype-lsp')
    assert main(["setup", "jetbrains"]) == 1
    assert "double quote" in capsys.readouterr().err


def test_the_help_tags_are_those_of_the_help_files():
    for folder in ROOT.glob("editors/*/doc"):
        defined = re.findall(r"\*([\w.:-]+)\*", (folder / "foretype.txt").read_text())
        assert sorted(defined) == [line.split("\t")[0] for line in (folder / "tags").read_text().splitlines()]
