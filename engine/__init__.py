"""Turns a prompt into text. `backend.py` is the interface, and `local.py` implements it with a model in this process.

`step_loop.py` runs the batches that `scheduler.py` makes, over the pages that `cache.py` hands out.
`upstream/` and `replicas/` implement it with another server and with Ray Serve.
"""
