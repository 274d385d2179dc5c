"""`foretype setup` prints a client's configuration, from the templates in `setups/`."""

import difflib
import json
import logging
import re
import sys
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from ...errors import UsageError
from ..addresses import listening_url, own_command, own_server, server_url
from ..editor_files import language_server, plugins_folder, write_lsp4ij_template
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
    **dict.fromkeys(("intellij", "lsp4ij"), "jetbrains"),
    "sidekick-nvim": "sidekick",
    "copilot-lua": "copilot-vim",
    "eglot": "emacs",
    "vscode-fauxpilot": "fauxpilot",
    "tabby-agent": "tabby",
}
_DEFAULT_URL = listening_url(Settings.model_validate({}))  # The templates contain this URL, so they work unedited.


def run(flags: Namespace) -> int:
    """Prints text that can be saved as the client's configuration file, with the instructions as comments."""
    in_order = sorted((files(__package__) / "setups").iterdir(), key=lambda file: Path(file.name).stem)
    templates = {Path(file.name).stem: file for file in in_order}
    if (client := flags.client) is None:
        editors = [name for name, file in templates.items() if b"PROGRAM" in file.read_bytes()]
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
    text = (file := templates[name]).read_text(encoding="utf-8")
    if _DEFAULT_URL in text:
        text = text.replace(_DEFAULT_URL, url := _url(read_settings(vars(flags))))
        if url.startswith("https:"):
            _log.info("This client needs a key, and must trust the server's certificate. See TLS in docs/deploy.md.")
    else:
        text = _with_paths(text, Path(file.name).suffix)
    sys.stdout.buffer.write(text.encode("utf-8", "surrogateescape"))
    return 0


def _with_paths(text: str, suffix: str) -> str:
    """Fills in PROGRAM, PLUGINS and TEMPLATE. The last is the template for LSP4IJ, which this writes."""
    paths = {"PROGRAM": language_server, "PLUGINS": plugins_folder, "TEMPLATE": write_lsp4ij_template}
    is_ascii = sys.platform == "win32"  # There, a shell changes the encoding of what it redirects to a file.
    return re.sub("|".join(paths), lambda name: string_literal(str(paths[name[0]]()), suffix, is_ascii=is_ascii), text)


def string_literal(text: str, suffix: str, *, is_ascii: bool) -> str:
    """Quotes text for a kind of file. They all escape a quote and a backslash as JSON does, but differ in the rest."""
    if suffix == ".txt":  # A person copies it from there.
        return f'"{text}"'

    def escaped(character: str) -> str:
        if character in '"\\':
            return "\\" + character
        if character.isprintable() and (character.isascii() or not is_ascii):
            return character
        if suffix == ".lua":
            return "".join(f"\\{byte:03}" for byte in character.encode("utf-8", "surrogateescape"))
        return json.dumps(character)[1:-1] if suffix == ".jsonc" else f"\\U{ord(character):08x}"

    return f'"{"".join(map(escaped, text))}"'


def _url(settings: Settings) -> str:
    if settings.server is not None:
        return quote(server_url(settings.server, settings), safe=":/[]%")  # It goes into quotes and shell scripts.
    running = None if {"host", "port"} & settings.model_fields_set and settings.port else own_server()
    if running is not None and running.fingerprint:  # A certificate need not name the loopback address.
        return running.member_url
    return listening_url(settings) if running is None else running.url
