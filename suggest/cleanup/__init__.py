"""The rules that trim and reindent a model's output. `cleaner.py` applies them, one line at a time."""
