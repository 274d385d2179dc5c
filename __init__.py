"""Foretype: a self-hosted code-completion server."""
