"""One module for each client's protocol. Each only translates requests and replies. `mistral.py` is the simplest."""
