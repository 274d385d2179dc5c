"""Keeps the secrets in ordinary source from the model, and keeps their masks out of the user's files.

Start at `masks.py`. `scan.py` finds the secrets, by their form (`formats.py`), their names (`assignments.py`) or their
place in a call (`arguments.py`). `requests.py` masks the language server's messages, and `suggestions.py` ends a
suggestion before a mask. `secret_files.py` knows the files that are left out whole.
"""
