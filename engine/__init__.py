"""Turns a prompt into text. `backend.py` is the interface, and `local.py` implements it with a model in this process.

`upstream/` and `replicas/` implement it with another server and with Ray Serve.
"""
