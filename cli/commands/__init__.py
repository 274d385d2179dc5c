"""Each subcommand has a module. `main.py` imports only the one that is run, so that `foretype lsp` starts fast."""
