"""An index of the workspace, in memory. It says where code is, and holds no text that could go into a prompt.

`search.py` is the index itself, `workspace.py` brings it up to date, and `background.py` does so on a thread.
"""
