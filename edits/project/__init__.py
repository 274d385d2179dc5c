"""Takes a refactor beyond its file. Start at `uses.py`, which joins our own findings and another language server's."""
