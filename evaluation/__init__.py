"""Measures a model on real code: hides a piece, asks for it, and scores the answer. Nothing generated is ever run."""
