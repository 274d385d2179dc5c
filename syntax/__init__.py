"""The one model of a file, which `suggest/`, `edits/`, `context/` and `lsp/` all read.

Start at `snapshot.py`. It gives a version's text and positions, its tokens (`lexer.py` and `tokens.py`), its tree
(`parsing.py` and `errors.py`), and what its names refer to (`names/`).
"""
