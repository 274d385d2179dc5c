"""The `foretype` command. It reads the settings, builds the objects of the other packages and runs them.

Start at `main.py`. Every setting is declared in `settings.py`.
"""
