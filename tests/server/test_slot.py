"""The model slot: leases, swaps, progress, and who may change the model."""

import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import pytest

from foretype.errors import ForetypeError, UsageError
from foretype.protocol import MODEL_PATH
from foretype.server.loads import LoadQueue
from foretype.server.slot import ModelSlot

from support.commands import wait_until


def model_named(name):
    closed = threading.Event()
    return SimpleNamespace(name=name, description=name, closed=closed, close=closed.set)


def fail():
    raise UsageError("It is broken.")


def test_a_slot_goes_from_empty_through_failed_to_ready_and_then_stays_ready():
    slot = ModelSlot(loads := LoadQueue(), fail)
    assert slot.state == "empty"
    assert (slot.fill() is slot.fill(), slot.state) == (True, "loading")
    with pytest.raises(ForetypeError, match="It is broken"):
        loads.run_next(0)
    assert (slot.state, slot.failure) == ("failed", "It is broken.")
    good, bad = slot.change(lambda: model_named("good")), slot.change(fail)
    assert slot.state == "loading"
    loads.run_next(0)
    assert (slot.state, good.result.result(0)) == ("ready", "good")
    with pytest.raises(ForetypeError, match="It is broken"):
        loads.run_next(0)
    assert (slot.state, slot.model.name, slot.model.closed.is_set()) == ("ready", "good", False)
    assert str(bad.result.exception(0)) == "It is broken."


def test_a_model_is_closed_only_when_its_last_lease_ends():
    slot, old, new = ModelSlot(LoadQueue(), fail), model_named("old"), model_named("new")
    slot.swap(old)
    with slot.lease() as first:
        with slot.lease() as second:
            slot.swap(new)
        with slot.lease() as third:
            assert (first, second, third) == (old, old, new)
        assert not old.closed.wait(0.05)
    assert (old.closed.wait(60), new.closed.is_set()) == (True, False)


@pytest.mark.parametrize("stream", [False, True])
def test_a_request_holds_its_model_until_its_reply_ends(stream, script):
    slot, closed, may_answer = script.service.code, threading.Event(), threading.Event()
    script.reply = " 1"
    backend = SimpleNamespace(generate=lambda *request: held(script.generate(*request)))
    slot.swap(replace(first := slot.model, name="old", backend=backend, close=closed.set))
    is_asked = threading.Event()

    async def held(pieces):
        is_asked.set()
        await asyncio.to_thread(may_answer.wait, 60)
        async for piece in pieces:
            yield piece

    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(script.http.post, "/v1/completions", json={"prompt": "x =", "stream": stream})
        assert is_asked.wait(60)
        slot.swap(replace(first, name="new"))
        assert script.http.post("/v1/completions", json={"prompt": "y ="}).json()["model"] == "new"
        assert not closed.is_set()
        may_answer.set()
        assert (reply.result().status_code, '"model":"old"' in reply.result().text) == (200, True)
    assert closed.wait(60)


def test_any_client_can_follow_a_change_while_the_old_model_serves(script, caplog):
    caplog.set_level(logging.INFO, "foretype")
    model, may_end = script.service.code.model, threading.Event()
    script.service.code = slot = ModelSlot(loads := LoadQueue(), fail)
    slot.swap(model)

    def load():
        logging.getLogger("foretype.models").info("Downloading a.bin")
        logging.getLogger("foretype.server.guards.keys").warning("This is not a step.")
        may_end.wait(60)
        return replace(model, name="new")

    def status():
        fields = script.http.get("/foretype/v1/status").json()
        return fields["status"], fields["detail"], fields["activity"]

    slot.change(load)
    threading.Thread(target=loads.run_next, args=[0]).start()
    wait_until(lambda: status() == ("ok", model.name, "Downloading a.bin"))
    may_end.set()
    wait_until(lambda: status() == ("ok", "new", ""))


@pytest.mark.parametrize("header", ["", "Bearer ", "Bearer any"])
def test_a_server_with_no_owners_key_lets_nobody_change_its_model(header, script):
    reply = script.http.post(MODEL_PATH, json={"model": "a"}, headers={"Authorization": header.strip()})
    assert (reply.status_code, "Only the user who runs" in reply.text) == (403, True)
