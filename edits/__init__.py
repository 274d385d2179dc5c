"""Predicts the user's next edit from their last ones. It works on lines of text, and reads no files.

Start at `predictor.py`. It takes the edits from `log.py`, and tries the rules in `renames.py` and `repeats.py`.
"""
