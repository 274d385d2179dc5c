"""Parses the command line. A command's own module is imported only when it runs.

The other slow imports are inside functions too, since Ctrl-C before `main` has begun would print a traceback.
"""

import argparse
import difflib
import gc
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from ..models.telemetry import disable_telemetry
from .failures import exit_status


def main(arguments: Sequence[str] | None = None) -> int:
    return exit_status(lambda: _run(arguments))


def lsp_main() -> int:
    """Runs `foretype-lsp`, which exists for plugins that accept a program's path but no arguments."""
    return main(["lsp", *sys.argv[1:]])


def _run(arguments: Sequence[str] | None) -> int:
    from ..models.devices import limit_thread_spinning

    flags = _parse_flags(arguments)
    disable_telemetry()
    limit_thread_spinning()
    _configure_logging()
    exit_code: int = _import_command(flags.command).run(flags)
    return exit_code


def _import_command(name: str) -> ModuleType:
    """What imports make lasts until the exit. Collecting garbage among it would take a third of the start."""
    gc.disable()
    try:
        return import_module(f"foretype.cli.commands.{name.replace('-', '_')}")
    finally:
        gc.freeze()
        gc.enable()


def _parse_flags(arguments: Sequence[str] | None) -> argparse.Namespace:
    from .setting_sources import flag

    parser = _parser()
    flags, unknown = parser.parse_known_args(arguments)
    for name in (argument.partition("=")[0] for argument in unknown if argument.startswith("--")):
        near = difflib.get_close_matches(name, [flag(known) for known in vars(flags) if known != "command"], 1)
        parser.error(f"unrecognized arguments: {name}" + (f". Did you mean {near[0]}?" if near else ""))
    return parser.parse_args(arguments) if unknown else flags


def _parser() -> argparse.ArgumentParser:
    from importlib.metadata import version

    from .setting_sources import flag
    from .settings import (
        CLIENT_SETTINGS,
        COMPLETE_SETTINGS,
        EVAL_SETTINGS,
        KEYS_SETTINGS,
        PERSONAL_SETTINGS,
        SETTINGS_WITHOUT_FLAG,
        Settings,
    )

    parser = argparse.ArgumentParser(prog="foretype", description="A self-hosted code-completion server.")
    parser.add_argument("--version", action="version", version=f"foretype {version('foretype')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, settings: Sequence[str]) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog="Each flag is also a variable (FORETYPE_TOP_K) and a key in the settings file (top_k)."
            if settings
            else None,
            allow_abbrev=False,  # An abbreviation that works today could break when a flag is added.
        )
        added.add_argument("--config", help="the settings file (default: foretype/config.toml in your config folder)")
        for setting, field in Settings.model_fields.items():
            if setting in settings and field.annotation is bool:
                added.add_argument(flag(setting), action="store_true", default=None, help=field.description)
            elif setting in settings:
                default = "" if field.default in (None, ()) else f" (default: {field.default})"
                action = "append" if field.default == () else "store"
                added.add_argument(flag(setting), action=action, help=f"{field.description}{default}")
        return added

    for_doctor = [name for name in Settings.model_fields if name not in SETTINGS_WITHOUT_FLAG]
    for_serve = [
        name for name in for_doctor if name not in ("server", "server_fingerprint", "ask_only", "skip_comments")
    ]
    serve = command("serve", "Serve completions over HTTP.", for_serve)
    serve.add_argument("--for-editors", action="store_true", help=argparse.SUPPRESS)  # `foretype lsp` passes this.
    for_lsp = (*CLIENT_SETTINGS, *PERSONAL_SETTINGS)
    lsp = command("lsp", "Serve an editor, as a language server on standard input and output.", for_lsp)
    lsp.add_argument("--menu", action="store_true", help="also offer suggestions in the completion menu")
    lsp.add_argument("--no-index", action="store_true", help="neither index nor search the workspace")
    lsp.add_argument("--stdio", action="store_true", help="changes nothing; editors pass it")
    lsp.add_argument("--plugins-folder", action="store_true", help="print where the editors' plugins are, and exit")
    lsp.add_argument("--clientProcessId", help=argparse.SUPPRESS)
    lsp.add_argument("--version", action="version", version=f"foretype {version('foretype')}")
    setup = command("setup", "Print the configuration for an editor or a plugin.", ("host", "port", "server"))
    setup.add_argument("client", nargs="?", help="such as vscode, neovim, continue or service (default: list them all)")
    command("doctor", "Check the install, the model and the server, and name the cures.", for_doctor)
    complete = command("complete", "Print what continues a file, without a server.", COMPLETE_SETTINGS)
    complete.add_argument("file", nargs="?", default="-", help="the code to continue (default: standard input)")
    _add_eval_flags(command("eval", "Measure a model on your own code.", EVAL_SETTINGS))
    models = command("models", "List the models that have a short name, and recommend one.", ())
    models.add_argument("--json", action="store_true", help=argparse.SUPPRESS)  # The language server passes this.
    models.add_argument("--needed", action="store_true", help=argparse.SUPPRESS)  # It passes this too.
    use = command("use", "Download a model and change to it, also in the running server.", ("server",))
    use.add_argument("model", help="a short name, a hub name, a folder, a GGUF file or a name that Ollama has")
    pack = command("pack", "Write a model into one file, for a machine with no network.", ("tokenizer",))
    pack.add_argument("model", nargs="?", help="any name that `use` takes (default: the model of your settings)")
    pack.add_argument("-o", "--output", metavar="FILE", help="the file to write (default: MODEL.foretype)")
    unpack = command("unpack", "Check a file that `pack` wrote, and install its model.", ())
    unpack.add_argument("file", help="the packed model")
    add_torch = command("add-torch", "Add torch to an archive's install, for a GPU or a model that needs it.", ())
    add_torch.add_argument("--wheels", metavar="FOLDER", help="install from the wheels in this folder, with no network")
    chat = command("chat", "Talk to the chat model.", CLIENT_SETTINGS)
    chat.add_argument("question", nargs="?", help="ask only this, followed by any standard input")
    keys = command("keys", "Add, list or revoke the API keys of a team's members.", KEYS_SETTINGS)
    keys.add_argument("action", choices=("add", "list", "revoke"))
    keys.add_argument("name", nargs="?", help="the person, for add and revoke")
    keys.add_argument("--days", type=_count, default=30, help="how far back list counts their use (default: 30)")
    command("status", "Show your team's server, and those that are running here.", CLIENT_SETTINGS)
    command("stop", "Stop the server that an editor started.", ())
    logs = command("logs", "Print the log of the server that an editor started.", ())
    logs.add_argument("-f", "--follow", action="store_true", help="go on printing new lines")
    command("open", "Open the server's page in your browser.", CLIENT_SETTINGS)
    stats = command("stats", "Show how many suggestions you saw and accepted.", ())
    stats.add_argument("--days", type=_count, default=30, help="how far to look back (default: 30)")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _add_eval_flags(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The flags before --places are also variables (FORETYPE_TOP_K) and keys in the settings file."
    parser.add_argument("path", help="a folder or a file of code, or HumanEval's single-line infilling set")
    parser.add_argument("--places", type=_count, help="how many to try (default: 200, all of HumanEval, or 3000 hunks)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same places (default: 0)")
    parser.add_argument("--auto-close", action="store_true", help="ask only inside brackets that an editor just closed")
    parser.add_argument("--since", metavar="REV", help="ask for the lines that were added after this git commit")
    parser.add_argument("--edits", action="store_true", help="measure next edits instead, by retyping the git history")
    parser.add_argument("--out", help="writes OUT.json and OUT.html (default: foretype-eval)")
    parser.add_argument("--url", help="measure this OpenAI-style server instead, which is sent your code")
    parser.add_argument("--url-key", help="the key of --url, or set FORETYPE_URL_KEY")
    parser.add_argument("--url-model", help="the model's name at --url")
    parser.add_argument("--url-suffix", action="store_true", help="also send --url the text after the cursor")
    parser.add_argument("--url-chars", type=_count, help="characters before the cursor that --url gets (default: 4000)")


def _configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("foretype").setLevel(logging.INFO)
    logging.getLogger("huggingface_hub").propagate = False  # It has its own handler, and would log twice.


if __name__ == "__main__":
    sys.exit(main())
