"""Builds the archives that need nothing installed. `make dist` runs `build.py`."""
