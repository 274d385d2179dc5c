"""Turns a document or a conversation into the token ids that a model expects. Start at `prompt_format.py`."""
