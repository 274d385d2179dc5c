"""Reads the code around the cursor: open brackets and strings, scope and syntax errors. Start at `cursor.py`."""
