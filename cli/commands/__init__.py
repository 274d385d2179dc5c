"""One module for each subcommand. `main.py` imports only the one that is run, so that `foretype lsp` starts fast."""
