"""`foretype lsp` runs the language server, and tells it how to find or start the HTTP server."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import version

from ...errors import ForetypeError
from ...lsp.language_server import run_language_server
from ...lsp.preferences import Preferences
from ..addresses import locate_server, own_command
from ..model_setting import stamp_of
from ..setting_sources import read_settings, settings_path


def run(flags: Namespace) -> int:
    locate = partial(locate_server, vars(flags))  # It is called on connecting, so the editor shows a bad setting.

    def command(name: str) -> list[str]:
        return [
            *own_command(name, vars(flags)),
            *([f"--server={flags.server}"] if flags.server and name == "use" else []),
        ]

    preferences = _FollowedPreferences(vars(flags))
    return run_language_server(
        locate, command, preferences, version("foretype"), has_menu=flags.menu, has_index=not flags.no_index
    )


class _FollowedPreferences:
    """Reads the settings again whenever their file has changed."""

    def __init__(self, flags: Mapping[str, object]) -> None:
        self._flags, self._path = flags, settings_path(flags)
        self._stamp, self._preferences = "", Preferences()

    def __call__(self) -> Preferences:
        if (stamp := stamp_of(self._path)) != self._stamp:
            self._stamp = stamp
            with suppress(ForetypeError):  # Connecting reports a bad setting.
                settings = read_settings(self._flags)
                has_own = {"eagerness", "min_confidence"} & settings.model_fields_set
                least = settings.least_confidence if has_own else None
                self._preferences = Preferences(least, settings.ask_only, settings.skip_comments)
        return self._preferences
