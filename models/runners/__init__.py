"""The ways to do one forward step."""
