"""Answers an editor's request for a completion. Start at `Completer.complete`, which takes each step in turn."""
