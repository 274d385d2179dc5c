"""`foretype pack` writes a model into one file, for a machine with no network."""

import logging
import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from ...errors import UsageError
from ...models.checkpoints.packs import write_pack
from ...models.checkpoints.unpacked import is_pack, is_same_model, plain_name
from ...models.pack_contents import pack_contents
from ..setting_sources import read_settings
from ..settings import Settings
from ..startup import load

_log = logging.getLogger(__name__)


def run(flags: Namespace) -> int:
    settings = _settings(flags)
    output = Path(os.path.expanduser(flags.output or "."))  # noqa: PTH111
    if (flags.output or "").endswith(("/", os.sep)) and not output.is_dir():  # `Path` drops the slash.
        raise UsageError(f"There is no folder {output}. Create it, or give --output another.")
    _check_output(output)  # This comes before a download that could take an hour.
    contents, _ = load(settings, lambda source, options: pack_contents(source, replace(options, adapters=())))
    if output.is_dir():
        _check_output(output := output / f"{plain_name(contents.name.rpartition('/')[2])}.foretype")
    _log.info("Packing %s", contents.name)
    write_pack(contents, Path(os.path.realpath(output)))
    print(f"Wrote {contents.name} to {output} ({output.stat().st_size / 1e6:,.0f} MB).")
    print(f"Copy that file to the other machine, and there run: foretype unpack {_quoted(output.name)}")
    if settings.adapter:
        print("It does not hold your adapters. Copy those too.")
    for other in () if flags.model else filter(None, (settings.chat_model, settings.edit_model)):
        print(f"Your settings also name {other}. For that, run: foretype pack {_quoted(str(other))}")
    return 0


def _settings(flags: Namespace) -> Settings:
    """The tokenizer and the adapters of the settings belong to their model, and not to another that is named here."""
    settings, usual = read_settings(vars(flags)), read_settings(vars(flags) | {"model": None})
    if is_same_model(str(settings.model), str(usual.model)):
        return settings
    return settings.model_copy(update={"adapter": (), "tokenizer": settings.tokenizer if flags.tokenizer else None})


def _check_output(path: Path) -> None:
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}. Create it, or give --output another.")
    if path.is_dir() or not path.exists():
        return
    if not path.is_file() or (path.stat().st_size and not is_pack(path)):
        raise UsageError(f"{path} exists, and is not a packed model. Give --output another name.")


def _quoted(name: str) -> str:
    return f'"{name}"' if " " in name else name
