"""`foretype use` downloads a model, and makes it the running server's and the settings file's."""

import asyncio
import logging
from argparse import Namespace
from contextlib import suppress

from ...client.api import status_of
from ...client.errors import ServerError
from ...errors import ForetypeError, UsageError
from ...models.loading import check_model, load_model, model_name
from ..addresses import running_servers
from ..model_setting import change_servers, followers, model_text, settings_to_change, write_model
from ..setting_sources import settings_path
from ..startup import model_options
from ..terminal import printable

_log = logging.getLogger(__name__)


def run(flags: Namespace) -> int:
    """The settings file only ever gets a model that has been loaded."""
    settings, path = settings_to_change(vars(flags)), settings_path(vars(flags)).absolute()
    assert settings.model is not None
    if servers := followers(vars(flags)):
        try:
            check_model(settings.model, model_options(settings))  # Here, Ctrl-C stops the download.
        except ForetypeError as error:
            with suppress(ServerError):
                if (status := status_of(servers[0].address)).status == "ok":
                    raise UsageError(f"{error} Still using {status.detail}.") from None
            raise
    if servers := followers(vars(flags)):  # They may have come or gone during the download.
        asyncio.run(change_servers(servers, settings, lambda step: _log.info("%s", printable(step))))
    else:
        load_model(settings.model, model_options(settings))
        write_model(path, model_text(settings))
    print(f"The model is now {model_name(settings.model)}.")
    for record in running_servers():
        if record.followed_file != str(path):
            print(f"The server at {record.url} does not take its model from {path}, and is unchanged.")
    return 0
