"""The prefix cache and the scheduler, on a model whose logits are a checksum of what its pages hold."""

import random
import zlib
from dataclasses import replace

import numpy as np
import pytest

from foretype.engine.backend import Priority
from foretype.engine.cache.prefix_cache import MIN_LOGITS_ROWS, CacheAuditError
from foretype.engine.cache.sequence import CachedSequence
from foretype.engine.decoding.drafting import Draft, Drafter
from foretype.engine.decoding.proposer import DraftToken
from foretype.models.runners.runner import LOGITS_SHARE, PAGE_TOKENS, Feed, pages_for

from support.engines import Stepped, bytes_for
from support.seeds import seeds
from support.tiny_models import some_ids

LIKELY = 3  # the model writes only the first few tokens, so that sequences often agree by chance


def next_token(tokens):
    return 1 + zlib.crc32(repr(list(tokens)).encode()) % LIKELY


def continuation(prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(next_token(tokens))
    return tokens[len(prompt) :]


class ChecksumModel:
    """Any wrong, stale or shared position changes its output. It is its own runner."""

    vocab_size, window, pages, bytes_per_token, chunk_tokens, draft_tokens = 512, 160, 10_000, 1 << 16, 24, 5

    def __init__(self, prompt_format):
        self.runner, self.prompt_format, self.held, self.moved = self, prompt_format, {}, 0

    def step(self, feeds):
        written = [page for feed in feeds for page in feed.pages[feed.start // PAGE_TOKENS : pages_for(feed.end)]]
        assert all(sum(page in feed.pages for feed in feeds) == 1 for page in written)
        results = []
        for feed in feeds:
            for at, token in enumerate(feed.tokens, feed.start):
                self.held.setdefault(feed.pages[at // PAGE_TOKENS], [None] * PAGE_TOKENS)[at % PAGE_TOKENS] = token
            tokens = [token for page in feed.pages[: pages_for(feed.end)] for token in self.held[page]]
            results.append(np.zeros((feed.outputs, self.vocab_size), np.float32))
            for row, length in zip(results[-1], range(feed.end - feed.outputs + 1, feed.end + 1), strict=True):
                row[next_token(tokens[:length])] = 1
        return results

    def copy(self, source, target):
        self.held[target] = list(self.held[source])

    def move(self, move):
        """It goes a position at a time, so a move that overlaps its source shows."""
        for at, source in enumerate(range(move.source_start, move.source_start + move.length), move.start):
            token = self.held[move.source_pages[source // PAGE_TOKENS]][source % PAGE_TOKENS]
            self.held.setdefault(move.pages[at // PAGE_TOKENS], [None] * PAGE_TOKENS)[at % PAGE_TOKENS] = token
        self.moved += move.length

    def forget(self, pages):
        for page in pages:
            self.held.pop(page, None)


@pytest.fixture
def model(tiny_model):
    return ChecksumModel(tiny_model.prompt_format)


@pytest.mark.parametrize("pages", [10, 13, 25, 1000])
@pytest.mark.parametrize("seed", seeds(6, quick=1))
def test_no_history_changes_a_token_or_loses_a_page(seed, pages, model, monkeypatch):
    def guess(drafter, job, *_):
        count = rng.randint(0, min(5, job.tokens_left - 1)) if job.tokens_left else 0
        tokens = [rng.choice([token, token, 1]) for token in continuation(job.tokens, count)]
        return Draft(tuple(DraftToken(token, (0.0,) * 5) for token in tokens), count)

    def fail_at_times(results):
        if (luck := rng.random()) < 0.01:
            raise MemoryError
        if luck < 0.02:
            results[0].fill(np.nan)

    rng, engine = random.Random(seed), Stepped(model, bytes_for(model, pages), slots=5, drafts=True)
    monkeypatch.setattr(Drafter, "draft", guess)
    engine.runner.after_step = fail_at_times
    prompts, outputs = [[1]], []
    for _ in range(300):
        old = rng.choice(prompts[-8:])
        prompt = rng.choice([old, old + continuation(old, rng.randint(1, 9)), old[: rng.randint(1, len(old))]])
        if rng.random() < 0.3:
            prompt = [*prompt[: rng.randint(1, 30)], *prompt[rng.randint(0, 30) :]]
        prompts.append((prompt + rng.choices(range(1, 1 + LIKELY), k=rng.choice([0, 0, 1, 3, 50])))[:130])
        options = {"max_tokens": rng.choice([0, 1, 5, 30]), "score_prompt": rng.random() < 0.05}
        options["may_move"] = not options["score_prompt"] and rng.random() < 0.7
        outputs.append(engine.start(prompts[-1], owner=rng.choice("aaab"), priority=rng.choice([*Priority]), **options))
        for _ in range(rng.choice([0, 0, 1, 2, 9, 30])):
            engine.step()
            assert engine.cache.used_pages <= pages
        if rng.random() < 0.1:
            rng.choice(outputs[-4:]).job.cancel()
        if rng.random() < 0.1:
            engine.finish()  # It audits the cache.
    engine.finish()
    assert [output.ids for output in outputs] == [continuation(one.job.prompt.ids, len(one.ids)) for one in outputs]
    assert sum(bool(output.items and not output.error and output.finish) for output in outputs) > 200
    assert model.moved or pages < 25


def test_moved_tokens_count_as_cached_and_stay_with_their_owner(model):
    engine, prompt = Stepped(model), some_ids(140)
    engine.run(prompt, may_move=True)
    assert engine.run(prompt[3:], may_move=True, owner="other").last.cached_tokens == 0
    assert engine.run(prompt[3:], may_move=True).last.cached_tokens == model.moved > 80
    assert engine.run(prompt[3:]).last.cached_tokens == 0


def test_the_estimate_of_what_can_be_reused_leaves_out_what_was_evicted(model):
    engine, prompt = Stepped(model), some_ids(140)
    engine.run(prompt, may_move=True)
    moved = replace(model.prompt_format.exact_prompt(prompt[3:], 1), may_move=True)
    assert engine.cache.reusable_tokens(moved, "") > 80
    engine.cache.evict_idle()
    assert engine.cache.reusable_tokens(moved, "") == 0


def test_a_move_that_fails_is_retried_by_reading(model, monkeypatch):
    def fail(move):
        raise MemoryError

    engine, prompt = Stepped(model), some_ids(140)
    engine.run(prompt, may_move=True)
    monkeypatch.setattr(model, "move", fail)
    assert engine.run(prompt[3:], may_move=True).ids == continuation(prompt[3:], 12)


def test_the_page_of_a_rejected_draft_is_freed_when_the_job_moves_onto_cached_pages(model):
    engine, prompt = Stepped(model), [1] * 14
    cached = [*prompt, *continuation(prompt, 30)]
    sequence = CachedSequence(engine.cache, engine.cache.root(""), len(prompt))
    model.step([Feed(sequence.reserve(len(prompt) + 5)[0], 0, prompt, 0)])
    sequence.append(prompt, None)
    engine.start(cached, max_tokens=1)
    while not engine.scheduler.is_idle:
        engine.step()
    used = engine.cache.used_pages
    sequence.extend(cached)
    assert (len(sequence.path), engine.cache.used_pages) == (3, used - 1)


def test_files_share_the_pages_of_a_common_start(model):
    engine, header = Stepped(model), some_ids(4 * PAGE_TOKENS + 5)
    for seed in range(1, 11):
        engine.run(header + some_ids(2 * PAGE_TOKENS - 5, seed), max_tokens=1)
    assert engine.cache.used_pages == 4 + 10 * 2


def test_forty_typists_in_turn_each_keep_their_file(model):
    engine, files = Stepped(model, bytes_for(model, 40 * 9)), [some_ids(120, seed) for seed in range(40)]
    for end in range(100, 120, 4):
        cached = [engine.run(file[:end], owner=str(at % 2)).last.cached_tokens for at, file in enumerate(files)]
        assert min(cached) >= (end - 4 if end > 100 else 0)


def test_moving_up_a_file_costs_none_of_it(model):
    engine, file = Stepped(model), some_ids(140)
    for end in (140, 40, 48, 70):
        engine.run(file[:end])
    assert engine.run(file).last.cached_tokens == 140


def test_choices_that_share_a_prompt_are_charged_for_it_once(model):
    engine = Stepped(model, bytes_for(model, 8 + 4))
    for choice in range(4):
        engine.start(some_ids(8 * PAGE_TOKENS), temperature=1, seed=0, choice=choice, min_tokens=12)
    engine.finish()
    assert max(map(len, engine.runner.steps)) == 4


def test_remembered_logits_stay_within_their_share(model):
    model.bytes_per_token, row_bytes = 4, 4 * model.vocab_size
    rows = 2 * MIN_LOGITS_ROWS
    engine = Stepped(model, int(rows * row_bytes / LOGITS_SHARE))
    for seed in range(40):
        engine.run(some_ids(20, seed), max_tokens=30)
    assert engine.cache.used_bytes == engine.cache.used_pages * PAGE_TOKENS * 4 + rows * row_bytes


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda cache, node: cache.allocate(), "neither free nor in a tree"),
        (lambda cache, node: cache.free(node.page), "used twice"),
        (lambda cache, node: cache.acquire(node), "reference count"),
        (lambda cache, node: node.logits.clear(), "logits"),
    ],
)
def test_the_audit_finds_each_kind_of_damage(damage, message, model):
    engine = Stepped(model)
    engine.run([5, 6])
    damage(engine.cache, engine.cache.root("").children[0])
    with pytest.raises(CacheAuditError, match=message):
        engine.cache.audit()


def test_one_step_takes_several_prompts_within_the_budget_beside_the_decodes(model):
    engine = Stepped(model)
    engine.start([9], min_tokens=12)
    for seed, length in enumerate([100, 10, 6, 7]):
        engine.start(some_ids(length, seed))
    for _ in range(2):
        engine.step()
    assert [[len(feed.tokens) for feed in feeds] for feeds in engine.runner.steps] == [[1, 6, 7, 10], [1, 1, 1, 1, 24]]
