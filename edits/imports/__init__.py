"""Offers the import that a name needs. Start at `missing.py`."""
