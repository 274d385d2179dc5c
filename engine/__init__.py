"""Turns a prompt into text. `backend.py` is the interface, and `local.py` implements it with a model in this process.

`step_loop.py` runs the batches that `scheduler.py` makes, over the pages that `cache/` hands out, and each `job.py`
picks its tokens with `decoding/`. `upstream/` and `replicas/` use another server and Ray Serve instead.
"""
