"""Chat in the editor. Start at `assistant.py`, which runs a task on a selection.

`rewrites.py` makes a change of the reply. `replies.py` reads it, `losses.py` checks it, and `indentation.py` fits it.
"""
