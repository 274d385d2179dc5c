"""Chat in the editor. `assistant.py` runs a task on a selection, and `rewrites.py` fits the reply into the file."""
