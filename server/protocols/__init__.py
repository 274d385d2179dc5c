"""One module for each client's protocol. Each only translates requests and replies. `mistral.py` is the simplest.

`infill_markers.py` has no route of its own: it translates the prompts that are sent to other modules' routes.
"""
