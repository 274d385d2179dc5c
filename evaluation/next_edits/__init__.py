"""`foretype eval --edits` retypes a git history, and scores the language server's next edits. Start at `replay.py`."""
