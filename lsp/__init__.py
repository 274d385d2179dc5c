"""This is the language server, the process that an editor starts. Start at `language_server.py`."""
