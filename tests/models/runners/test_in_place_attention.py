"""Attention to the pages in place equals attention to a gathered copy. On a CPU, torch compiles the kernel as C++."""

import random

import numpy as np
import pytest
import torch

from foretype.models.runners.pytorch import in_place_attention
from foretype.models.runners.pytorch.cuda_graphs import CudaGraphs
from foretype.models.runners.pytorch.decoder import Decoder
from foretype.models.runners.pytorch.runner import TorchRunner
from foretype.models.runners.runner import Feed

from support.kernels import WINDOW, random_decoder

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's compiler uses its own old interfaces.


def runner_on(device, in_place):
    """Its first layer has plain attention, and its second has a key bias. The embedding of token 3 is not finite."""
    spec, weights = random_decoder(24)
    weights.embedding()[3] = np.nan
    decoder = Decoder(spec, weights, WINDOW, [torch.device(device)], torch.float16)
    capture = (lambda step: step) if device == "cpu" else CudaGraphs(torch.device(device))
    return TorchRunner(decoder, 0, capture, in_place=in_place)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def test_scattered_shared_and_stale_pages_give_the_gathered_result(device, monkeypatch):
    ours, plain, rng = runner_on(device, True), runner_on(device, False), random.Random(0)
    assert (ours.attends_in_place, plain.attends_in_place) == (True, False)
    kernel, calls = ours._paged.in_place._kernel, []
    monkeypatch.setattr(ours._paged.in_place, "_kernel", lambda *parts: calls.append(1) or kernel(*parts))
    pages = rng.sample(range(64), 64)
    tables, lengths = [pages[:30], pages[:16] + pages[30:45], pages[45:]], [0, 256, 0]
    assert np.isnan(ours.step([Feed(range(64), 0, [3] * WINDOW)])[0]).all()
    with torch.compiler.set_stance("fail_on_recompile"):
        for counts in [(300, 0, 0), (1, 0, 0), (13, 7, 1), (0, 1, 0), (1, 40, 16), (5, 1, 0), (16, 16, 2), (16, 0, 0)]:
            feeds = []
            for at, count in enumerate(counts):
                if count:
                    feeds.append(Feed(tables[at], lengths[at], rng.choices(range(4, 20), k=count), count))
                    lengths[at] += count - (count > 4)  # A draft's last token is taken back.
            for found, expected in zip(ours.step(feeds), plain.step(feeds), strict=True):
                np.testing.assert_allclose(found, expected, atol=0.02, equal_nan=False)
    assert calls
    assert ours.replays


def broken(queries, *_):
    raise OSError("no C compiler")


@pytest.mark.parametrize(("kernel", "reason"), [(broken, "no C compiler"), (lambda queries, *_: queries, "is wrong")])
def test_a_kernel_that_fails_its_trial_is_not_used(kernel, reason, monkeypatch, caplog):
    monkeypatch.setattr(in_place_attention.torch, "compile", lambda *_, **__: kernel)
    runner, feed = runner_on("cpu", True), Feed(range(64), 300, [5])
    assert (runner.attends_in_place, reason in caplog.text) == (False, True)
    assert np.isfinite(runner.step([feed])[0]).all()
    assert runner.replays
