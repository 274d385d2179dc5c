"""Each command is the module of its name, with a `run(flags)`. `main.py` imports only the one that it runs."""
