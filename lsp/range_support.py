"""Finds out whether the editor deletes the text in an item's range. LSP says that it must, but not all editors do."""

import re

from .messages import ClientInfo, Initialize, Options

# LSP4IJ only moves the caret past a range. Its name is the IDE's, but its version is like `GoLand (build GO-241.1)`.
_LSP4IJ_VERSION = re.compile(r"\(build [A-Z]+-\d")


class RangeSupport:
    def __init__(self) -> None:
        self.may_replace = True
        self._is_outdated_neovim = False

    def initialize(self, params: Initialize) -> None:
        client, options = params.client_info or ClientInfo(), params.initialization_options or Options()
        declared = options.may_replace
        self.may_replace = not _LSP4IJ_VERSION.search(client.version) if declared is None else declared
        self._is_outdated_neovim = client.name == "Neovim" and not options.shows_plans

    def cursor_reported(self) -> None:
        """Only our Neovim configuration reports the cursor. An older saved copy would double a replaced closer."""
        if self._is_outdated_neovim:
            self.may_replace = False
