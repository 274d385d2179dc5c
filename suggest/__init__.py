"""Turns the text around a cursor into a suggestion that is safe to insert. Start at `pipeline.py`.

It reads the code with `cursor/`, trims the model's output with `cleanup/`, and has `judge.py` decide how much to show.
"""
