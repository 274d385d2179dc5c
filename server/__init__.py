"""The HTTP server. Start at `app.py`, which wraps the routes of `protocols/` in `guards/` and `monitoring/`."""
