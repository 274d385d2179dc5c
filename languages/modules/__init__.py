"""How a language's imports name files, and how they are written. Start at `system.py`, which the others implement."""
