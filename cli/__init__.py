"""The `foretype` command."""
