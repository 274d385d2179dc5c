import asyncio
import random
import threading
from contextlib import aclosing, closing

import numpy as np
import pytest

from foretype.engine.backend import EngineError, Sampling
from foretype.engine.cache.sequence import CachedSequence
from foretype.engine.local import LocalEngine
from foretype.engine.step_loop import StepLoop
from foretype.models.runners.runner import pages_for

from support.engines import Stepped, Watched, bytes_for, favour, load
from support.tiny_models import random_model, reference_logits, some_ids, stdlib

CODE = stdlib("shutil.py")


@pytest.fixture
def engine(tiny_model):
    return Stepped(tiny_model)


@pytest.fixture(scope="module")
def other_model(tiny_folder):
    return load(tiny_folder)


def ids_of(engine, *texts):
    return [token for text in texts for token in engine.prompt_format.tokenizer.encode(text)]


@pytest.mark.slow
@pytest.mark.parametrize(("slots", "cache_bytes"), [(16, 1 << 30), (1, 1 << 30), (3, 1 << 30), (16, 200_000), (16, 0)])
def test_no_history_of_requests_changes_a_token(slots, cache_bytes, tiny_model, other_model):
    warm, rng = Stepped(tiny_model, cache_bytes, slots), random.Random(slots + cache_bytes)
    files = [CODE[:200], CODE[:120] + CODE[5000:5100], CODE[9000:9030]]
    for _ in range(25):
        requests = []
        for _ in range(rng.choice([1, 1, 4])):
            options = rng.choice([{}, {}, {"heal": False}, {"temperature": 1, "seed": 1}, {"repetition_penalty": 1.3}])
            file = rng.randrange(3)
            requests.append((file, files[file], options, warm.start(files[file], **options)))
        for _ in range(rng.randrange(4)):
            warm.step()
        warm.start(rng.choice(files) + " never read").job.cancel()
        if rng.random() < 0.3:
            requests.pop()[-1].job.cancel()
        warm.finish()
        for file, prompt, options, output in requests:
            assert output.ids == Stepped(other_model).run(prompt, **options).ids
            typed = rng.choice([prompt + output.text[: rng.randrange(9)], prompt + "x = 1\n", prompt[:-3]])
            files[file] = typed
        assert warm.cache.used_bytes <= cache_bytes or warm.cache.used_pages <= pages_for(warm.runner.window)


def test_greedy_ids_are_the_argmax_of_the_reference(engine):
    prompt = some_ids(150)
    ids = engine.run(prompt, max_tokens=20).ids
    assert ids == reference_logits(random_model(), prompt + ids[:-1])[149:].argmax(-1).tolist()


def test_a_repeated_request_needs_no_step(engine):
    first = engine.run(CODE[:300])
    engine.runner.steps.clear()
    assert engine.run(CODE[:300]).text == first.text
    assert engine.runner.steps == []


def test_switching_between_files_with_the_same_header_starts_none_over(engine):
    files = [some_ids(100) + some_ids(60, seed) for seed in (1, 2, 3)] + [some_ids(6, seed) for seed in (4, 5)]
    assert [engine.run(file).last.cached_tokens for file in files] == [0, 100, 100, 0, 0]
    assert [engine.run([*file, 9]).last.cached_tokens for file in files] == list(map(len, files))


def test_typing_in_one_file_keeps_the_pages_of_one_sequence(engine):
    for end in range(300, 400, 3):
        tokens = engine.run(CODE[:end]).job.tokens
    assert engine.cache.used_pages == pages_for(len(tokens) - 1)


def test_the_least_recently_used_file_goes_first_and_from_its_end(tiny_model):
    engine = Stepped(tiny_model, bytes_for(tiny_model, 32))
    one, two, three = (some_ids(15 * 16, seed) for seed in (1, 2, 3))
    cached = [engine.run(file, max_tokens=1).last.cached_tokens for file in (one, two, one, three, one, two)]
    assert cached == [0, 0, 240, 0, 240, 2 * 16]


def test_choices_read_their_prompt_once_and_decode_together(engine):
    outputs = [engine.start(some_ids(200), temperature=1, seed=0, choice=choice, min_tokens=12) for choice in range(4)]
    engine.finish()
    assert len({tuple(output.ids) for output in outputs}) == 4
    assert engine.runner.tokens_fed == 200 + 4 * 11
    assert max(map(len, engine.runner.steps)) == 4


def test_cancelling_stops_prefill_within_a_chunk_and_keeps_what_was_done(engine):
    prompt, chunk = some_ids(400), engine.runner.chunk_tokens
    output = engine.start(prompt)
    engine.step()
    engine.step()
    output.job.cancel()
    engine.finish()
    assert (engine.runner.tokens_fed, output.items) == (2 * chunk, [])
    assert engine.run(prompt).last.cached_tokens == 2 * chunk


def test_a_short_request_does_not_wait_for_a_long_prefill(engine):
    long, short = engine.start(some_ids(480)), engine.start(some_ids(9, seed=1), max_tokens=2)
    for _ in range(2):
        engine.step()
    assert (short.job.is_over, long.items) == (True, [])


def test_the_end_token_stops_and_is_counted_but_not_shown(engine):
    favour(engine.runner, *ids_of(engine, "a", "b"), 0)
    output = engine.run([5, 6])
    assert (output.text, output.finish.reason, output.last.completion_tokens) == ("ab", "stop", 3)


def test_a_stop_string_across_tokens_is_never_sent(engine):
    favour(engine.runner, *ids_of(engine, "a", "\n", "#", "!"))
    output = engine.run([5, 6], stop=("\n#!",))
    assert (output.text, output.finish.reason, output.last.completion_tokens) == ("a", "stop", 4)


def test_half_a_stop_string_is_sent_when_the_length_runs_out(engine):
    favour(engine.runner, *ids_of(engine, "a", "\n"))
    output = engine.run([5, 6], stop=("\n#!",), max_tokens=2)
    assert (output.text, output.finish.reason) == ("a\n", "length")


def test_min_tokens_holds_off_the_end_token_and_stop_strings(engine):
    favour(engine.runner, *[0] * 9)
    assert [token == 0 for token in engine.run([5, 6], min_tokens=3).ids] == [False, False, False, True]
    favour(engine.runner, *ids_of(engine, *"\na\nb"))
    assert engine.run([7, 8], min_tokens=2, stop=("\n",)).text == "\na"
    favour(engine.runner, *ids_of(engine, *"a+-b"))
    assert engine.run([9, 9], min_tokens=2, stop=("+-",)).text == "a"


def test_output_ends_where_the_window_does(engine):
    output = engine.run(some_ids(500), max_tokens=100, min_tokens=100)
    assert (output.finish.reason, output.last.completion_tokens) == ("length", 12)


def test_healing_in_many_small_tokens_cannot_overrun_the_window(tiny_folder):
    engine = Stepped(load(tiny_folder, context=16))
    favour(engine.runner, *ids_of(engine, *" return"))
    output = engine.run("1 2 3 4 5 6 7 return", max_tokens=2)
    assert (output.text, output.finish.reason) == ("", "length")
    assert max(feed.end for feeds in engine.runner.steps for feed in feeds) == 16


def test_healed_output_never_contradicts_or_repeats_what_was_typed(engine):
    vocabulary = engine.prompt_format.tokenizer.vocabulary
    for seed, prompt in enumerate([CODE[1000:end] for end in range(1001, 1060)] + ["x = '漢", "# 😀"]):
        output = engine.run(prompt, temperature=2, seed=seed, max_tokens=3, min_tokens=3, logprobs=2)
        new = b"".join(score.text for piece in output.items for score in piece.scores)
        assert vocabulary.join(output.job.tokens) == prompt.encode() + new
        assert output.last.completion_tokens == 3


def test_zero_tokens_warms_the_cache(engine):
    output = engine.run(some_ids(100), max_tokens=0)
    assert (output.text, output.finish.reason, output.last.completion_tokens) == ("", "length", 0)
    assert engine.run(some_ids(100)).last.cached_tokens == 100


def test_non_finite_logits_fail_that_request_alone(engine, other_model):
    one, two = engine.start(some_ids(5, 1)), engine.start(some_ids(5, 2))
    engine.runner.after_step = lambda logits: len(logits) == 2 and logits[0].fill(np.nan)
    engine.finish()
    assert "not finite" in str(one.error)
    assert two.ids == Stepped(other_model).run(some_ids(5, 2)).ids
    assert engine.run(some_ids(5, 1)).last.cached_tokens == 0


def test_a_failed_step_is_not_cached_and_the_next_request_works(engine, other_model):
    def run_out(logits):
        raise MemoryError

    engine.runner.after_step = run_out
    assert "out of memory" in str(engine.run(some_ids(20)).error)
    engine.runner.after_step = lambda logits: None
    again = engine.run(some_ids(20))
    assert (again.ids, again.last.cached_tokens) == (Stepped(other_model).run(some_ids(20)).ids, 0)


async def read(engine, prompt_format, pieces=None, **sampling):
    async with aclosing(engine.generate(prompt_format.exact_prompt([5, 6], 1), Sampling(**sampling))) as stream:
        return [await anext(stream) for _ in range(pieces)] if pieces else [piece async for piece in stream]


def test_closing_the_stream_stops_the_work(tiny_model):
    runner, closed = Watched(tiny_model.runner), threading.Event()
    runner.after_step = lambda logits: len(runner.steps) < 2 or closed.wait(60)
    with closing(LocalEngine(runner, tiny_model.prompt_format, 1 << 30)) as engine:
        asyncio.run(read(engine, tiny_model.prompt_format, pieces=1, max_tokens=400, min_tokens=400, logprobs=0))
        closed.set()
        asyncio.run(read(engine, tiny_model.prompt_format, max_tokens=30, min_tokens=30))
    assert runner.tokens_fed <= 2 + 30


def test_an_idle_engine_audits_its_cache(tiny_model, monkeypatch, caplog):
    monkeypatch.setattr(CachedSequence, "release", lambda self: None)
    crashed = threading.Event()
    with closing(LocalEngine(tiny_model.runner, tiny_model.prompt_format, 1 << 30, crashed.set)) as engine:
        asyncio.run(read(engine, tiny_model.prompt_format))
        assert crashed.wait(60)
    assert "reference count" in caplog.text


def test_a_crashed_engine_fails_every_waiter_and_says_so(tiny_model, monkeypatch):
    monkeypatch.setattr(StepLoop, "step", lambda self: 1 / 0)
    crashed = threading.Event()
    with closing(LocalEngine(tiny_model.runner, tiny_model.prompt_format, 1 << 30, crashed.set)) as engine:
        for _ in range(2):
            with pytest.raises(EngineError, match="has stopped"):
                asyncio.run(read(engine, tiny_model.prompt_format))
    assert crashed.is_set()
