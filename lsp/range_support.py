"""Finds out whether the editor deletes the text in an item's range. LSP says that it must, but not all editors do."""

import re

from .messages import ClientInfo, Initialize, Options

# LSP4IJ only moves the caret past a range. Its name is the IDE's, but its version is like `GoLand (build GO-241.1)`.
_LSP4IJ_VERSION = re.compile(r"\(build [A-Z]+-\d")


class RangeSupport:
    def __init__(self) -> None:
        self.may_replace = True
        self._is_undeclared_neovim = False

    def initialize(self, params: Initialize) -> None:
        client, declared = params.client_info or ClientInfo(), (params.initialization_options or Options()).may_replace
        self.may_replace = not _LSP4IJ_VERSION.search(client.version) if declared is None else declared
        self._is_undeclared_neovim = declared is None and client.name == "Neovim"

    def cursor_reported(self) -> None:
        """Only our Neovim configuration reports the cursor. A saved copy that lacks `mayReplace` can only insert."""
        if self._is_undeclared_neovim:
            self.may_replace = False
