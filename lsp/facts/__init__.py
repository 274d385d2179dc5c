"""Learns from the editor's other language servers, through the editor. Start at `asking.py`. No key waits for them."""
