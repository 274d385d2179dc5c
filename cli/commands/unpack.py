"""`foretype unpack` installs a packed model, and sees that the settings name a model that this machine has."""

import os
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from ...errors import ForetypeError
from ...models.checkpoints.hub import local_path
from ...models.checkpoints.packs import install_pack
from ...models.checkpoints.unpacked import is_same_model
from ...suggest.edit_formats import is_edit_model
from ..addresses import running_servers
from ..model_setting import fixed_by, write_model
from ..setting_sources import read_settings, settings_path
from ..settings import DEFAULT_MODEL, Settings


def run(flags: Namespace) -> int:
    settings = read_settings(vars(flags))
    model = install_pack(Path(os.path.expanduser(flags.file)))  # noqa: PTH111
    print(f"Installed {model.name} in {model.folder}.", flush=True)
    print(_choose(model.name, settings, settings_path(vars(flags)).absolute()))
    return 0


def _choose(name: str, settings: Settings, path: Path) -> str:
    """Makes it the model if the present one would have to be downloaded. Says how things stand."""
    present = settings.model or DEFAULT_MODEL
    roles = {"model": present, "chat model": settings.chat_model, "edit model": settings.edit_model}
    for role, source in roles.items():
        if isinstance(source, str) and is_same_model(source, name):
            return f"It is your {role}." + " A running server loads it when it next starts." * bool(running_servers())
    if is_edit_model(name):
        return f"Your model is still {present}. By its name, this is a next-edit model, for the setting edit_model."
    with suppress(ForetypeError):
        if local_path(present, with_tokenizer=settings.tokenizer is None):
            return f"Your model is still {present}. To change it, run: foretype use {name}"
    if cause := fixed_by(settings, {}):
        return (
            f"Your model is {present}, which is not on this machine. As {cause} is set, change it to {name} yourself."
        )
    write_model(path, name)
    return f"{present} is not on this machine, so the model in {path} is now {name}."
