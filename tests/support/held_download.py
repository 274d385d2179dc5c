"""A download that stays unfinished for as long as a test wants to look at its progress."""

import threading
from contextlib import contextmanager

from support.tiny_models import random_model, save

PART_WAY = r" [3-6]\d%"


@contextmanager
def held_download(hub, name, folder):
    """Until the block ends, the hub sends only 60% of this model's weights."""
    hub.models[name] = save(random_model(intermediate_size=2048), folder)
    may_finish, waits_s = threading.Event(), [2.1, 60]  # Progress is reported at most every two seconds.
    hub.cuts["model.safetensors"], hub.after_cut = [0.3, 0.6], lambda: may_finish.wait(waits_s.pop(0))
    try:
        yield
    finally:
        may_finish.set()
