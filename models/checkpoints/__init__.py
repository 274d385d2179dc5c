"""Finds, downloads and reads a model's files. Start at `hub.py` for the folder and `checkpoint.py` for the tensors."""
