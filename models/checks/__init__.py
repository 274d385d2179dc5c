"""Refuses a model that would load and then write nonsense. Start at `examination.py`.

`hashes.py` and `zeros.py` look for damage in the files, and `shapes.py` and `trial.py` for a config that misdescribes
the weights.
"""
