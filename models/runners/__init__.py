"""The implementations of a forward step. `runner.py` is the interface, and `factory.py` chooses among them."""
