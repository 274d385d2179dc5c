"""The handlers of LSP methods. They translate messages, and leave the decisions to `../completer.py`."""
