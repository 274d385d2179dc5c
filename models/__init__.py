"""Loads a model: its tokenizer, its prompt format and a runner for its weights. Start at `loading.py`."""
