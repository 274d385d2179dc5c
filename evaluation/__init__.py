"""Measures a model on real code: hides a piece, asks for it, and scores the answer. Generated code is never run."""
