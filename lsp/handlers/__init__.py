"""These modules handle LSP methods. They translate messages, and leave the decisions to `../completer.py`."""
