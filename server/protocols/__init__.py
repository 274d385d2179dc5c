"""One module for each client's protocol. Each only translates requests and replies. `mistral.py` is the simplest.

Two have no routes of their own: `twinny.py` and `infill_markers.py` translate what is sent to other modules' routes.
"""
