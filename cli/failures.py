"""Ends a command that has failed with one line and an exit status, and never with a traceback."""

import io
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

from ..errors import describe_error, wants_traceback

_HUB_NUMBERS = ("HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT")


def exit_status(command: Callable[[], int]) -> int:
    _prepare_streams()
    try:
        try:
            return command()
        finally:
            _flush_output()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `foretype complete | head -1`
        return 0
    except Exception as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # It came in the middle of a library's import.
            return 130
        with suppress(OSError):
            if wants_traceback():
                traceback.print_exc()
            print(f"foretype: {_message(error)}", file=sys.stderr)
        return 1


def _prepare_streams() -> None:
    """A stream that was closed for us is None. Windows would write to a pipe in a code page that lacks most letters."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: PTH123, SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Otherwise the flush at exit fails too.
        raise


def _message(error: Exception) -> str:
    if isinstance(error, ValueError) and (fault := _wrong_hub_variable()):
        return fault
    return describe_error(error)


def _wrong_hub_variable() -> str | None:
    """The hub's client raises as it is imported if it cannot read one of these, and does not say which."""
    try:
        _ = urlsplit(os.environ.get("HF_ENDPOINT", "")).port
    except ValueError:
        return "HF_ENDPOINT is not a valid URL. Correct it, or unset it."
    wrong = next((name for name in _HUB_NUMBERS if not os.environ.get(name, "0").strip().isdecimal()), None)
    return wrong and f"{wrong} is not a whole number of seconds. Correct it, or unset it."
