"""The C kernels, in every build that this machine can run or emulate, against the float32 decoder."""

import gc
import random
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from foretype.models.errors import ModelError
from foretype.models.runners.native import library
from foretype.models.runners.native.library import instruction_sets, load_kernels
from foretype.models.runners.runner import Feed
from foretype.models.spec import Rotary, rotary_frequencies

from support.commands import wait_until
from support.kernels import BUILD, built, float32_runner, native_runner, random_decoder, redirected
from support.seeds import seeds

# Rounding to 8 bits moves these logits by about 2% of their size. `test_the_bound_...` shows that a mistake does more.
MAX_ERROR = 0.04


def mixed_steps(spec, seed):
    """Three sequences on scattered pages get chunks, single tokens, drafts and rollbacks. One passes two spans."""
    rng, lengths = random.Random(seed), [0, 0, 0]
    pages = rng.sample(range(64), 64)
    tables = pages[:40], pages[40:52], pages[52:]
    for counts in [(250, 1, 17), (9, 70, 1), (1, 1, 1), (260, 5, 2), (1, 13, 3), (7, 0, 0), (0, 1, 0)]:
        feeds = []
        for at, count in enumerate(counts):
            if count:
                start = max(0, lengths[at] - rng.choice([0, 0, 2]))
                tokens = rng.choices(range(spec.vocab_size), k=count)
                feeds.append(Feed(tables[at], start, tokens, rng.choice([0, 1, count, count])))
                lengths[at] = start + count
        yield feeds


def all_logits(runner, spec, seed):
    return np.concatenate([logits for feeds in mixed_steps(spec, seed) for logits in runner.step(feeds)])


def worst_error(runner, spec, weights, seed):
    ours, exact = all_logits(runner, spec, seed), all_logits(float32_runner(spec, weights), spec, seed)
    return (np.linalg.norm(ours - exact, axis=1) / np.linalg.norm(exact, axis=1)).max()


@pytest.mark.parametrize("seed", seeds(24, quick=4))
def test_each_build_for_this_processor_agrees_with_float32(seed):
    spec, weights = random_decoder(seed)
    for name in instruction_sets():
        runner = native_runner(spec, weights)
        runner._kernels = load_kernels(name)
        assert worst_error(runner, spec, weights, seed) < MAX_ERROR, name


@pytest.mark.slow
@pytest.mark.parametrize(
    "build", ["arm dotprod", "arm baseline", "address sanitizer", "address sanitizer, 16 lanes", "thread sanitizer"]
)
def test_the_emulated_and_the_sanitized_builds_agree_with_float32(build, tmp_path):
    command = built(build, tmp_path)
    for seed in range(8):
        spec, weights = random_decoder(seed)
        with redirected(native_runner(spec, weights), command) as runner:
            assert worst_error(runner, spec, weights, seed) < MAX_ERROR, seed


@pytest.mark.parametrize("mistake", ["norm", "pairs", "frequencies", "ALiBi"])
def test_the_bound_would_catch_a_mistake(mistake):
    spec, weights = random_decoder(0)
    spec = replace(spec, rotary=(rotary := Rotary(rotary_frequencies(spec.head_size, 100), interleaved=False)))
    changes = {
        "norm": {"norm": "rms" if spec.norm == "layer" else "layer"},
        "pairs": {"rotary": replace(rotary, interleaved=True)},
        "frequencies": {"rotary": replace(rotary, frequencies=tuple(1.01 * one for one in rotary.frequencies))},
        "ALiBi": {"rotary": None},
    }
    assert worst_error(native_runner(replace(spec, **changes[mistake]), weights), spec, weights, 0) > 2 * MAX_ERROR


@pytest.mark.parametrize("seed", range(4))
def test_a_tokens_logits_do_not_depend_on_the_batch_the_pages_or_the_threads(seed):
    spec, weights = random_decoder(seed)
    rng = random.Random(seed)
    tokens = rng.choices(range(spec.vocab_size), k=600)
    [expected] = native_runner(spec, weights, threads=1).step([Feed(range(38), 0, tokens, len(tokens))])
    runner, pages, rows = native_runner(spec, weights, threads=5), rng.sample(range(2, 64), 38), []
    while len(rows) < len(tokens):
        own = tokens[len(rows) : len(rows) + rng.choice([1, 1, 2, 5, 13, 64])]
        rejected = [0] * rng.randrange(4)
        other = Feed([0, 1], 0, tokens[: rng.randint(1, 20)])
        rows += list(runner.step([other, Feed(pages, len(rows), own + rejected, len(own + rejected))])[1][: len(own)])
    np.testing.assert_array_equal(rows, expected)


@pytest.mark.parametrize("name", instruction_sets())
def test_a_nan_reaches_the_logits_and_does_not_outlive_its_sequence(name):
    spec, weights = random_decoder(0)
    weights.embedding()[7, 3] = np.nan
    runner = native_runner(spec, weights)
    runner._kernels = load_kernels(name)
    [expected] = runner.step([Feed([0], 0, [1, 2])])
    assert np.isnan(runner.step([Feed([0], 0, [1, 2, 3, 7, 4])])[0]).all()
    np.testing.assert_array_equal(runner.step([Feed([0], 0, [1, 2])])[0], expected)
    assert np.isfinite(expected).all()


@pytest.mark.parametrize("feed", [Feed([64], 0, [1]), Feed([-1], 0, [1]), Feed([0], 16, [1]), Feed([0], -1, [1])])
def test_a_feed_outside_the_pool_never_reaches_the_kernels(feed):
    with pytest.raises(ValueError, match="page"):
        native_runner(*random_decoder(0)).step([feed])


def test_a_feed_with_more_outputs_than_tokens_never_reaches_the_kernels():
    with pytest.raises(ValueError, match="more outputs"):
        native_runner(*random_decoder(0)).step([Feed([0], 0, [1], 2)])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' states as Linux gives them")
def test_the_threads_sleep_when_idle_and_end_with_the_runner():
    def threads():
        return {thread.id for thread in psutil.Process().threads()}

    decoder = random_decoder(0)
    native_runner(*decoder)  # numpy starts threads of its own
    before, runner = threads(), native_runner(*decoder, threads=4)
    own = threads() - before
    runner.step([Feed(range(7), 0, [1] * 100)])
    assert len(own) == 3
    wait_until(lambda: all(psutil.Process(thread).status() == psutil.STATUS_SLEEPING for thread in own))
    del runner
    gc.collect()
    wait_until(lambda: not own & threads())


@pytest.mark.slow
@pytest.mark.parametrize("target", ["x86_64-windows-gnu", "aarch64-macos.11.0"])
def test_the_kernels_compile_for_other_systems(target, tmp_path):
    best = list(BUILD["INSTRUCTION_SETS"][target.partition("-")[0]])[-1]
    BUILD["compile_kernels"](target, best, tmp_path / "kernels.dll", "-shared", "-Wall", "-Werror", cache=tmp_path)
    assert b"run_step" in (tmp_path / "kernels.dll").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_chosen_build_matches_what_linux_says_of_the_processor():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    best = {"avx512_vnni": "avx512vnni", "avx_vnni": "avxvnni", "avx2": "avx2", "asimddp": "dotprod"}
    assert instruction_sets()[0] == next((name for flag, name in best.items() if flag in flags), "baseline")


def test_kernels_that_are_missing_or_outdated_get_a_cure(monkeypatch):
    with pytest.raises(ModelError, match=r"do not load.*Install Foretype again"):
        load_kernels("absent")
    monkeypatch.setattr(library, "FORMAT_VERSION", 0)
    with pytest.raises(ModelError, match=r"another version.*Install Foretype again"):
        load_kernels.__wrapped__("baseline")
