"""Chooses the snippets of other files for a prompt. It runs in the language server. Start at `snippets.py`."""
