"""`foretype setup` prints a client's configuration, from the templates in `setups/`."""

import difflib
import json
import logging
import re
import shutil
import sys
import sysconfig
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from ...errors import UsageError
from ..addresses import listening_url, own_command, own_server, server_url
from ..setting_sources import read_settings
from ..settings import Settings
from ..user_service import write_service

_log = logging.getLogger(__name__)

_ALIASES = {
    **dict.fromkeys(("code", "vs-code"), "vscode"),
    **dict.fromkeys(("copilot-ls", "copilot-lsp"), "copilot-language-server"),
    **dict.fromkeys(("lm-evaluation-harness", "lmeval"), "lm-eval"),
    **dict.fromkeys(("minuet-ai", "minuet-ai-nvim"), "minuet"),
    "nvim": "neovim",
    "hx": "helix",
    "intellij": "jetbrains",
    "vscode-fauxpilot": "fauxpilot",
    "tabby-agent": "tabby",
}
_DEFAULT_URL = listening_url(Settings.model_validate({}))  # The templates contain this URL, so they work unedited.


def run(flags: Namespace) -> int:
    """Prints text that can be saved as the client's configuration file, with the instructions as comments."""
    names = (file.name for file in (files(__package__) / "setups").iterdir() if file.is_file())
    templates = dict(sorted((Path(name).stem, _template(name)) for name in names))
    if (client := flags.client) is None:
        editors = [name for name, text in templates.items() if "PROGRAM" in text]
        print("Run `foretype setup NAME`.\n\nEditors, through Foretype's language server:\n ", *editors)
        print("Other clients, through `foretype serve`:\n ", *(name for name in templates if name not in editors))
        print("To keep `foretype serve` running, under systemd or launchd:\n  service")
        return 0
    name = "-".join(re.split(r"[\s._]+", client.strip().lower()))
    name = _ALIASES.get(name, name)
    if name == "service":
        read_settings(vars(flags))  # A bad settings file would have the service restart for ever.
        given = [f"--{key}={getattr(flags, key)}" for key in ("host", "port") if getattr(flags, key)]
        print(write_service([*own_command("serve", vars(flags)), *given]))
        return 0
    if name not in templates:
        near = difflib.get_close_matches(name, [*templates, "service"], 1)
        cure = f"Did you mean {near[0]}?" if near else f"Choose one of {', '.join(templates)}."
        raise UsageError(f"There is no configuration for {client!r}. {cure}")
    # A JSON string literal is also valid in Lua, Vim script, Emacs Lisp and TOML.
    text = templates[name].replace("PROGRAM", json.dumps(_program(), ensure_ascii=False))
    if _DEFAULT_URL in text:
        text = text.replace(_DEFAULT_URL, url := _url(read_settings(vars(flags))))
        if url.startswith("https:"):
            _log.info("This client needs a key, and must trust the server's certificate. See TLS in docs/deploy.md.")
    sys.stdout.write(text)
    return 0


def _template(name: str) -> str:
    """A line such as `-- include: neovim/offers.lua` stands for that file."""
    text = files(__package__).joinpath("setups", *name.split("/")).read_text(encoding="utf-8")
    return re.sub(r"(?m)^-- include: (.+)\n", lambda line: _template(line[1]), text)


def _url(settings: Settings) -> str:
    if settings.server is not None:
        return quote(server_url(settings.server, settings), safe=":/[]%")  # It goes into quotes and shell scripts.
    running = None if {"host", "port"} & settings.model_fields_set and settings.port else own_server()
    if running is not None and running.fingerprint:  # A certificate need not name the loopback address.
        return running.member_url
    return listening_url(settings) if running is None else running.url


def _program() -> str:
    """Finds the full path of `foretype-lsp`. An editor started from the desktop lacks our virtualenv on its PATH."""
    # In an archive, `bin` is beside the `python` folder, which has the interpreter one or two levels down.
    in_archive = [str(parent / "bin") for parent in Path(sys.executable).resolve().parents[1:3]]
    folders = (str(Path(sys.argv[0]).resolve().parent), sysconfig.get_path("scripts"), *in_archive, None)
    return next(filter(None, (shutil.which("foretype-lsp", path=folder) for folder in folders)), "foretype-lsp")
