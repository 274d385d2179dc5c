"""Puts a test's own models into a server's slots."""

from dataclasses import replace

from foretype.server.loads import LoadQueue
from foretype.server.slot import ModelSlot


def slot_with(model):
    slot = ModelSlot(LoadQueue(), lambda: model)
    slot.swap(model)
    return slot


def alter_model(service, **changes):
    service.code.swap(replace(service.code.model, **changes))


def unload(service, step=""):
    """Has the server seem to be at this step of its first load. Gives the model, to be swapped in later."""
    model, service.code = service.code.model, ModelSlot(LoadQueue(), lambda: None)
    service.code.fill().steps.append(step)
    return model
