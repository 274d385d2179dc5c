"""The language server's HTTP client: it finds or starts the Foretype server, and sends it requests."""
