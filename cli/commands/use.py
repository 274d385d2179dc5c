"""`foretype use` downloads a model, makes it the settings file's, and waits for the running server to follow."""

import logging
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import httpx

from ...errors import ForetypeError, UsageError
from ...lsp.client.records import ServerRecord
from ...models.loading import check_model, load_model, model_name
from ..addresses import running_servers
from ..files import write_whole
from ..model_setting import fixed_by, stamp_of, write_model
from ..server_calls import figures_of, status_of
from ..setting_sources import read_settings, settings_path
from ..startup import model_options

_log = logging.getLogger(__name__)

_POLL_S = 0.2


def run(flags: Namespace) -> int:
    settings, path = read_settings(vars(flags)), settings_path(vars(flags)).absolute()
    if settings.server is not None:
        raise UsageError(f"Your model is that of the server at {settings.server}. Change it there.")
    if cause := fixed_by(settings, {}):
        raise UsageError(f"{cause} is set, so the model cannot be changed alone. Remove it, or edit {path}.")
    assert settings.model is not None
    name, records = model_name(settings.model), running_servers()
    followers = [record for record in records if record.followed_file == str(path)]
    # If no server is there to load the model, only loading it here shows that it works.
    try:
        (check_model if followers else load_model)(settings.model, model_options(settings))
    except ForetypeError as error:
        if followers and (current := figures_of(followers[0].address).get("model")):
            raise UsageError(f"{error} Still using {current}.") from None
        raise
    before = path.read_bytes() if path.exists() else b""
    write_model(path, str(settings.model.absolute()) if isinstance(settings.model, Path) else settings.model)
    stamp = stamp_of(path)
    try:
        for record in followers:
            _log.info("Loading %s", name)
            _wait_for(record, path, stamp)
    except BaseException:
        if stamp_of(path) == stamp:
            write_whole({path: before})
        raise
    print(f"The model is now {name}.")
    for record in (record for record in records if record not in followers):
        print(f"The server at {record.url} does not take its model from {path}, and is unchanged.")
    return 0


def _wait_for(record: ServerRecord, path: Path, stamp: str) -> None:
    while record.is_alive:
        if stamp_of(path) != stamp:
            raise UsageError(f"{path} has changed again. `foretype status` shows which model is being served.")
        with suppress(httpx.HTTPError, ValueError):  # It may be too busy loading to answer.
            if (status := status_of(record.address)).settings_stamp == stamp:
                if status.notice:
                    raise UsageError(status.notice)
                return
        time.sleep(_POLL_S)
    raise UsageError("The server ended while it loaded the model, so the setting is as before. See `foretype logs`.")
