"""Turns the text around a cursor into a suggestion that is safe to insert. Start at `pipeline.py`."""
