"""The one client of our HTTP server, for the commands and the language server.

`launcher.find_server` gives a server's address, and starts one if need be. `api.ServerClient` waits for its model and
calls it. `retry.py` says how long to wait after a failure.
"""
