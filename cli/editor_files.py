"""Gives the files of this install that an editor is pointed at: the language server, the plugins and a template."""

import json
import shutil
import sys
import sysconfig
from pathlib import Path

import platformdirs

from ..errors import UsageError
from ..files import write_whole
from ..languages.language import Language
from ..languages.records import LANGUAGES


def language_server() -> str:
    """Finds the full path of `foretype-lsp`. An editor started from the desktop lacks our virtualenv on its PATH."""
    # In an archive, `bin` is beside the `python` folder, which has the interpreter one or two levels down.
    in_archive = [str(parent / "bin") for parent in Path(sys.executable).resolve().parents[1:3]]
    folders = (str(Path(sys.argv[0]).resolve().parent), sysconfig.get_path("scripts"), *in_archive, None)
    return next(filter(None, (shutil.which("foretype-lsp", path=folder) for folder in folders)), "foretype-lsp")


def plugins_folder() -> Path:
    """It has the plugins for Neovim, Vim and Emacs."""
    return (Path(__file__).parents[1] / "editors").resolve()


def write_lsp4ij_template() -> Path:
    """Writes the folder from which LSP4IJ, a plugin for JetBrains' IDEs, imports a server, and gives its path."""
    program = language_server()
    if '"' in program:  # LSP4IJ splits a command at the spaces outside quotes, and knows no escapes.
        raise UsageError(f"LSP4IJ cannot run {program}. Move Foretype to a folder whose name has no double quote.")
    languages = [language for language in LANGUAGES if language.kind != "prose" and not language.holds_secrets]
    template = {
        "name": "Foretype",
        "programArgs": {"default": f'"{program}"'},
        "fileTypeMappings": [
            {"fileType": {"patterns": _file_patterns(language)}, "languageId": language.name} for language in languages
        ],
    }
    options = {"mayReplace": False}  # LSP4IJ inserts a suggestion without deleting the text in its range.
    folder = platformdirs.user_config_path("foretype", False) / "lsp4ij"
    folder.mkdir(parents=True, exist_ok=True)
    contents = {"template.json": template, "initializationOptions.json": options}
    write_whole({folder / name: json.dumps(content, indent=2).encode() + b"\n" for name, content in contents.items()})
    return folder


def _file_patterns(language: Language) -> list[str]:
    """A record has its names in lower case, but LSP4IJ heeds the case of `Makefile`."""
    names = [name for lower in language.file_names.split() for name in dict.fromkeys((lower, lower.capitalize()))]
    extensions = f"{language.name} {language.ids} {language.extensions}".split()  # An id may be one too, such as `go`.
    return [*(f"*.{extension}" for extension in extensions), *names]
