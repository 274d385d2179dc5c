"""`foretype lsp` runs the language server, and tells it how to find or start the HTTP server."""

import sys
from argparse import Namespace
from importlib.metadata import version

from ...lsp.client.launcher import LaunchCommand
from ...lsp.client.records import ServerAddress
from ...lsp.language_server import run_language_server
from ..addresses import client_key, named_address
from ..setting_sources import read_settings, settings_digest, settings_file


def run(flags: Namespace) -> int:
    def locate() -> ServerAddress | LaunchCommand:  # Called on connecting, so the editor shows a bad setting.
        settings = read_settings(vars(flags))
        if settings.server is not None:
            return named_address(settings.server, client_key(settings))
        path = settings_file(vars(flags))
        config = ["--config", str(path.absolute())] if path else []
        command = [sys.executable, "-P", "-m", "foretype.cli.main", "serve", "--for-editors", *config]
        return LaunchCommand(command, version("foretype"), settings_digest(vars(flags)))

    return run_language_server(locate, version("foretype"), has_menu=flags.menu, has_index=not flags.no_index)
