"""Many jobs in one engine: batching, priorities, owners, and running out of memory."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from foretype.engine.backend import OutOfMemoryError, Priority, Sampling
from foretype.engine.local import LocalEngine
from foretype.engine.scheduler import BACKGROUND_STEP_S, FAIR_EVERY, STARVATION_STEPS
from foretype.models.runners.runner import DeviceFaultError, pages_for

from support.engines import Stepped, Watched, load, served
from support.tiny_models import some_ids, stdlib


def steps_until(engine, condition, limit=2000):
    for count in range(limit):
        if condition():
            return count
        engine.step()
    return pytest.fail("it never happened")


def test_eight_requests_at_once_get_the_greedy_text_that_each_gets_alone(real_model):
    text = stdlib("shutil.py")
    bodies = [{"prompt": text[at * 3000 :][: 60 + 70 * at], "max_tokens": 16, "min_tokens": 16} for at in range(8)]

    def texts(workers):
        with served(real_model) as server, ThreadPoolExecutor(workers) as pool:
            replies = pool.map(lambda body: server.http.post("/v1/completions", json=body).json(), bodies)
            return [reply["choices"][0]["text"] for reply in replies], max(map(len, server.runner.steps))

    (alone, one), (together, many) = texts(1), texts(8)
    assert (together, one, many > 4) == (alone, 1, True)


def test_inline_goes_before_chat_and_chat_before_prefetch(tiny_model):
    engine = Stepped(tiny_model, slots=1)
    outputs = {rank: engine.start(some_ids(70, rank), priority=rank) for rank in reversed(Priority)}
    for rank in Priority:
        steps_until(engine, lambda rank=rank: outputs[rank].job.is_over)
        assert [bool(output.items) for output in outputs.values()] == [other <= rank for other in outputs]


def test_an_inline_request_takes_a_chats_slot_and_the_chat_goes_on_unchanged(tiny_model):
    options = {"max_tokens": 40, "min_tokens": 40, "priority": Priority.CHAT, "temperature": 1, "seed": 1}
    expected = Stepped(tiny_model).run(some_ids(30), **options).ids
    engine = Stepped(tiny_model, slots=1)
    chat = engine.start(some_ids(30), **options)
    steps_until(engine, lambda: len(chat.ids) == 5)
    inline = engine.start(some_ids(10, seed=1))
    steps_until(engine, lambda: inline.job.is_over)
    assert len(chat.ids) == 5
    engine.finish()
    assert chat.ids == expected


def test_a_chats_long_prompt_seldom_interrupts_inline_decoding(tiny_model):
    engine = Stepped(tiny_model)
    inline = engine.start([1, 2], max_tokens=16, min_tokens=16)
    engine.start(some_ids(500), priority=Priority.CHAT)
    steps_until(engine, lambda: inline.job.is_over)
    assert sum(len(feeds) > 1 for feeds in engine.runner.steps) == 16 // FAIR_EVERY


@pytest.mark.parametrize(("token_s", "tokens"), [(1e-5, 64), (BACKGROUND_STEP_S / 32, 32), (1.0, 16)])
def test_a_prompt_that_nobody_waits_for_is_read_in_steps_that_end_soon(token_s, tokens, tiny_model):
    def run(priority):
        engine = Stepped(tiny_model)
        engine.scheduler.speed.token_s = token_s
        ids = engine.run(some_ids(200), priority=priority).ids
        return len(engine.runner.steps[0][0].tokens), ids

    awaited, ids = run(Priority.INLINE)
    assert (awaited, run(Priority.BACKGROUND)) == (64, (tokens, ids))


@pytest.mark.parametrize("slots", [1, 16])
@pytest.mark.parametrize("priority", Priority)
def test_nobody_starves_behind_an_endless_stream_of_short_requests(priority, slots, tiny_model):
    engine = Stepped(tiny_model, slots=slots)
    long, short = engine.start(some_ids(400), priority=priority, max_tokens=2), []

    def keep_busy():
        while sum(not output.job.is_over for output in short) < 3:
            short.append(engine.start(some_ids(8, len(short) + 1), max_tokens=1))
        return long.job.is_over

    assert steps_until(engine, keep_busy) <= (priority + 1) * STARVATION_STEPS


def test_one_owners_many_choices_do_not_hold_another_up(tiny_model):
    engine = Stepped(tiny_model, slots=2)
    many = [engine.start([seed + 1] * 2, owner="a", min_tokens=12) for seed in range(20)]
    steps_until(engine, lambda: all(output.ids for output in many[:2]))
    other = engine.start([99, 98], owner="b")
    assert steps_until(engine, lambda: other.ids) == 1
    engine.finish()
    assert [output.last.completion_tokens for output in many] == [12] * 20


def test_waiting_chats_never_come_to_hold_every_slot(tiny_model):
    engine = Stepped(tiny_model, slots=2)
    chats = [engine.start([at + 1], priority=Priority.CHAT, max_tokens=300, min_tokens=300) for at in range(4)]
    waits = []
    while not all(chat.job.is_over for chat in chats):
        for _ in range(45):
            engine.step()
        inline = engine.start(some_ids(5, len(waits)), max_tokens=1)
        waits.append(steps_until(engine, lambda inline=inline: inline.job.is_over))
    assert max(waits) <= 2


@pytest.mark.parametrize("slots", [1, 4])
def test_nothing_that_one_owner_has_cached_serves_another(slots, tiny_model):
    engine, prompt = Stepped(tiny_model, slots=slots), some_ids(100)
    assert [engine.run(prompt, owner=owner).last.cached_tokens for owner in "aab"] == [0, 100, 0]
    assert engine.runner.tokens_fed >= 200
    assert engine.run(prompt, owner="a").last.cached_tokens == 100


def failing(engine, error, at_steps):
    def fail(_):
        if len(engine.runner.steps) in at_steps:
            raise error

    engine.runner.after_step = fail


@pytest.mark.parametrize("options", [{}, {"score_prompt": True, "logprobs": 1}])
@pytest.mark.parametrize("step", [2, 6])
def test_out_of_memory_evicts_and_tries_once_more(options, step, tiny_model):
    def outcome(output):
        scored = [score.label for piece in output.items for score in piece.prompt_scores]
        return output.text, scored, output.last.completion_tokens

    expected = Stepped(tiny_model).run(some_ids(150), min_tokens=12, **options)
    engine = Stepped(tiny_model)
    engine.run(some_ids(20, seed=9), max_tokens=1)
    failing(engine, MemoryError(), {1 + step})
    assert outcome(engine.run(some_ids(150), min_tokens=12, **options)) == outcome(expected)
    assert engine.cache.used_pages == pages_for(150 + 11)


def test_a_prompt_that_does_not_fit_fails_alone(tiny_model):
    def fail(_):
        if any(feed.end > 200 for feed in engine.runner.steps[-1]):
            raise MemoryError

    options = {"max_tokens": 40, "min_tokens": 40}
    expected = [Stepped(tiny_model).run(some_ids(10, seed), **options).ids for seed in range(3)]
    engine = Stepped(tiny_model)
    engine.runner.after_step = fail
    *others, large = (engine.start(some_ids(length, seed), **options) for seed, length in enumerate((10, 10, 10, 400)))
    engine.finish()
    assert ([output.ids for output in others], type(large.error)) == (expected, OutOfMemoryError)


def test_out_of_memory_twice_is_a_503_and_the_next_request_succeeds(tiny_model):
    with served(tiny_model) as server:
        failing(server, MemoryError(), {1, 2})
        refused, served_next = (server.http.post("/v1/completions", json={"prompt": "a b"}) for _ in range(2))
    assert (refused.status_code, refused.headers["retry-after"], served_next.status_code) == (503, "1", 200)


def test_a_device_fault_is_not_survived(tiny_model):
    engine = Stepped(tiny_model)
    failing(engine, DeviceFaultError("CUDA error: an illegal memory access was encountered"), {1})
    output = engine.start([1, 2])
    with pytest.raises(DeviceFaultError, match="illegal"):
        engine.finish()
    assert engine.scheduler.jobs == [output.job]  # for the engine to fail


def test_a_second_engine_takes_no_step_while_the_first_makes_a_suggestion(tiny_folder):
    steps, models = [], {name: load(tiny_folder) for name in ("code", "chat")}
    engines = {}
    for name, model in models.items():
        runner = Watched(model.runner)
        runner.after_step = lambda _, name=name: steps.append(name)
        engines[name] = LocalEngine(runner, model.prompt_format, 1 << 24)
    engines["chat"].yields_to = engines["code"]

    def pieces(name, count, priority):
        prompt = models[name].prompt_format.exact_prompt(some_ids(5), count)
        return engines[name].generate(prompt, Sampling(max_tokens=count, min_tokens=count, priority=priority))

    async def both():
        await anext(chat := pieces("chat", 400, Priority.CHAT))
        for stream in (pieces("code", 30, Priority.INLINE), chat):
            async for _ in stream:
                pass

    asyncio.run(both())
    for engine in engines.values():
        engine.close()
    first, last = steps.index("code"), len(steps) - steps[::-1].index("code")
    assert steps[first:last].count("chat") <= 1
    assert "chat" in steps[last:]
