"""Offers a change that the user has made twice at its other places. Start at `examples.py`, which describes one.

`search.py` finds the places, `rewriting.py` writes the new text, and `checks.py` keeps those where it makes sense.
"""
