"""An editor's window follows the machine's speed."""

from itertools import cycle, islice

import pytest

from foretype.engine.speed import PrefillSpeed

from support.engines import served
from support.tiny_models import stdlib


def windows(timings_ms):
    speed = PrefillSpeed()
    for token_ms in timings_ms:
        speed.record(token_ms / 1000)
        yield speed.window


@pytest.mark.parametrize(("token_ms", "window"), [(0, 2048), (0.4, 2048), (0.7, 1536), (1, 1024), (2, 768), (90, 768)])
def test_a_slower_machine_gets_a_shorter_window(token_ms, window):
    assert list(windows([token_ms] * 8))[-1] == window


def test_the_window_holds_still_near_a_limit_and_through_a_busy_moment():
    assert len(set(list(windows(islice(cycle([0.9] * 200 + [1.1] * 200), 2000)))[8:])) == 1
    assert set(windows([0.4] * 200 + [9] * 50)) == {2048}


def test_the_window_grows_again_after_a_busy_start():
    assert list(windows([9] * 50 + [0.3] * 60))[49::60] == [768, 2048]


@pytest.mark.parametrize(("settings", "is_fitted"), [({}, True), ({"context": 2048}, False)])
def test_the_prompt_fits_that_window_unless_the_user_chose_one(settings, is_fitted, tiny_model, monkeypatch):
    monkeypatch.setattr("foretype.engine.speed.WINDOWS", (64,))
    with served(tiny_model, **settings) as server:
        server.http.post("/foretype/v1/suggest", json={"prefix": stdlib("tarfile.py")[:9000], "count": 0})
        assert (server.runner.tokens_fed <= 64) == is_fitted
