"""The language server, which is the process that an editor starts. Start at `language_server.py`."""
