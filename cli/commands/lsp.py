"""`foretype lsp` runs the language server, and tells it how to find or start the HTTP server."""

from argparse import Namespace
from functools import partial
from importlib.metadata import version

from ...lsp.language_server import run_language_server
from ..addresses import locate_server, own_command


def run(flags: Namespace) -> int:
    locate = partial(locate_server, vars(flags))  # It is called on connecting, so the editor shows a bad setting.

    def command(name: str) -> list[str]:
        return [
            *own_command(name, vars(flags)),
            *([f"--server={flags.server}"] if flags.server and name == "use" else []),
        ]

    return run_language_server(locate, command, version("foretype"), has_menu=flags.menu, has_index=not flags.no_index)
