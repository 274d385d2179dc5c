"""Measures a model on real code: hides a piece, asks for it, and scores the answer. Generated code is never run.

Start at `targets.py`, which asks for each hole that `repository.py` picks. `scores.py` and `report.py` sum up.
"""
