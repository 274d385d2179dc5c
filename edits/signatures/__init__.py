"""Carries a change of a function's parameters to its calls and overrides. Start at `places.py`."""
