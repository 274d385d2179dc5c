"""`foretype eval --edits` retypes a git history through the language server, and scores its next edits."""
