"""Converts between text and token ids, and does token healing. Start at `tokenizer.py`."""
