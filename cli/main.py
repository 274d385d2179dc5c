"""Parses the command line. A command's own module is imported only when it runs."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ..errors import ForetypeError
from ..models.privacy import silence_libraries
from .setting_sources import flag, read_settings
from .settings import SERVER_ONLY, Settings


def main(arguments: Sequence[str] | None = None) -> int:
    flags = _parser().parse_args(arguments)
    silence_libraries()
    _show_messages()
    try:
        if flags.command == "models":
            from .list_models import list_models

            return list_models()

        settings = read_settings(vars(flags))
        if flags.command == "serve":
            from .serve import serve

            return serve(settings)

        from .complete import complete

        return complete(settings, flags.file)
    except ForetypeError as error:
        print(f"foretype: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `foretype complete | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return 0
    except OSError as error:
        print(
            f"foretype: {error.strerror or error}: {error.filename or 'check the disk and the output'}", file=sys.stderr
        )
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="foretype", description="A self-hosted code-completion server.")
    parser.add_argument("--version", action="version", version=f"foretype {version('foretype')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, without: Sequence[str] = ()) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog="Each flag is also a variable (FORETYPE_TOP_K) and a key in the settings file (top_k).",
            allow_abbrev=False,  # an abbreviation that works today would break when a flag is added
        )
        added.add_argument("--config", help="the settings file (default: foretype/config.toml in your config folder)")
        for setting, field in Settings.model_fields.items():
            if setting not in without:
                default = "" if field.default in (None, ()) else f" (default: {field.default})"
                action = "append" if field.default == () else "store"
                added.add_argument(flag(setting), action=action, help=f"{field.description}{default}")
        return added

    command("serve", "Serve completions over HTTP.")
    complete = command("complete", "Print what continues a file, without a server.", without=SERVER_ONLY)
    complete.add_argument("file", nargs="?", default="-", help="the code to continue (default: standard input)")
    commands.add_parser("models", help="List the models that have a short name.")
    return parser


def _show_messages() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("foretype").setLevel(logging.INFO)
    logging.getLogger("huggingface_hub").propagate = False  # it has a handler of its own
