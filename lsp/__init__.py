"""The language server: the process that an editor starts."""
