"""Chooses what the model is told about the user's project. It runs in the language server. Start at `chooser.py`.

`snippets.py`, `nearby.py` and `related_code.py` each choose one kind of context. They read files only through
`project.py`, which applies `exclusions.py`. `index/` finds the files that are worth reading.
"""
