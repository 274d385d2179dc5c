"""`foretype setup`"""

import difflib
import json
import shutil
import sys
import sysconfig
from importlib.resources import files
from pathlib import Path

from .errors import UsageError

_ALIASES = {"code": "vscode", "vs-code": "vscode", "nvim": "neovim", "hx": "helix", "intellij": "jetbrains"}


def setup(editor: str) -> int:
    """Prints just what goes into the editor's file, with the instructions as its comments."""
    templates = {Path(file.name).stem: file for file in (files(__package__) / "setups").iterdir()}
    name = "-".join(editor.lower().split())
    name = _ALIASES.get(name, name)
    if name not in templates:
        near = difflib.get_close_matches(name, templates, 1)
        cure = f"Did you mean {near[0]}?" if near else f"Choose one of {', '.join(sorted(templates))}."
        raise UsageError(f"There is no configuration for {editor!r}. {cure}")
    # A string as JSON writes it is one in Lua, Vim script, Emacs Lisp and TOML too.
    sys.stdout.write(
        templates[name].read_text(encoding="utf-8").replace("PROGRAM", json.dumps(_program(), ensure_ascii=False))
    )
    return 0


def _program() -> str:
    """Its whole path, since an editor started from a menu has no virtual environment on its PATH."""
    folders = (str(Path(sys.argv[0]).resolve().parent), sysconfig.get_path("scripts"), None)
    return next(filter(None, (shutil.which("foretype-lsp", path=folder) for folder in folders)), "foretype-lsp")
