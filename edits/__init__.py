"""Predicts the user's next edits from their last ones. It works on snapshots, and reads no files.

Start at `planner.py`, which keeps the log of edits and the current plan. `predictor.py` makes a plan by the rules in
`renames.py`, `signatures/`, `repeats/`, `imports/` and `fixes.py`. `project/` takes them to other files.
"""
