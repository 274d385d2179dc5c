"""Text that has only moved is not read again, and the prompts that must be exact never see it."""

import random
from dataclasses import replace

import numpy as np
import pytest

from foretype.engine.cache.moves import FIRST_TOKENS, LAST_TOKENS, MIN_MOVED_TOKENS, find_moves
from foretype.models.runners.native.library import instruction_sets, load_kernels
from foretype.models.runners.runner import Feed, PageMove

from support.engines import PAGES, Stepped, served
from support.kernels import native_runner, random_decoder
from support.tiny_models import some_ids, stdlib


def edited(rng, tokens):
    start, end = sorted(rng.sample(range(len(tokens) + 1), 2))
    piece = tuple(rng.choices(range(9), k=rng.choice([0, 1, 40])))
    return rng.choice([tokens[:start] + piece + tokens[start:], tokens[start:] + piece, tokens[end:] + tokens[:end]])


@pytest.mark.parametrize("seed", range(20))
def test_moves_are_true_in_order_and_keep_clear_of_both_ends(seed):
    rng = random.Random(seed)
    recent = [tuple(rng.choices(range(rng.choice([1, 2, 500])), k=400))]
    for _ in range(10):
        tokens, done = edited(rng, rng.choice(recent)), rng.choice([0, 0, 77])
        for move in find_moves(tokens, done, recent):
            assert tokens[move.start : move.end] == move.source[move.source_start :][: move.length]
            assert max(done, FIRST_TOKENS) <= move.start <= move.end - MIN_MOVED_TOKENS
            assert move.source_start >= FIRST_TOKENS
            assert move.end <= len(tokens) - LAST_TOKENS
            done = move.end
        recent.append(tokens)


def test_all_that_follows_an_edit_is_moved_from_the_newest_prompt_that_has_it():
    old = tuple(range(1000, 1300))
    older, new = (1, 2, 3, 4, 5, *old), (*old[:100], 7, 7, 7, *old[105:])
    [move] = find_moves(new, 100, [old, older])
    assert (move.source, move.source_start, move.start, move.end) == (old, 105, 103, len(new) - LAST_TOKENS)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", instruction_sets())
def test_in_one_layer_moving_equals_reading_again(name, seed):
    """The first layer's keys and values do not depend on the text before them, so there moving is exact."""
    spec, weights = random_decoder(seed)
    runner, rng = native_runner(replace(spec, layers=1), weights), random.Random(seed)
    runner._kernels = load_kernels(name)
    old, pages = rng.choices(range(spec.vocab_size), k=300), rng.sample(range(64), 64)
    source, target, fresh = pages[:20], pages[20:40], pages[40:]
    source_start, start, length = rng.randrange(100), rng.randrange(1, 100), rng.randrange(100, 200)
    new = [*old[-start:], *old[source_start : source_start + length], *old[:8]]
    runner.step([Feed(source, 0, old, 0), Feed(target, 0, new[:start], 0)])
    runner.move(PageMove(source, source_start, target, start, length))
    moved, read = runner.step([Feed(target, start + length, old[:8], 8), Feed(fresh, 0, new, 8)])
    assert np.linalg.norm(moved - read) < 0.015 * np.linalg.norm(read)


@pytest.mark.parametrize("move", [PageMove([0], 0, [64], 0, 4), PageMove([0], 10, [1], 0, 10)])
def test_a_move_outside_the_pool_never_reaches_the_kernels(move):
    with pytest.raises(ValueError, match="page"):
        native_runner(*random_decoder(0)).move(move)


def test_a_runner_that_cannot_move_shares_one_tree(tiny_model):
    engine, prompt = Stepped(tiny_model), some_ids(90)
    engine.run(prompt, may_move=True)
    assert engine.run(prompt).last.cached_tokens == 90
    assert engine.run(prompt[5:], may_move=True).last.cached_tokens == 0


@pytest.fixture
def file_ids(tuned_model):
    return tuned_model.prompt_format.tokenizer.encode(stdlib("tarfile.py")[10_000:14_000])


def test_the_real_model_is_nearly_as_sure_of_the_same_tokens_after_a_jump(tuned_model, file_ids):
    def log_chances(pages, start):
        [logits] = runner.step([Feed(pages, start, new[start:], LAST_TOKENS)])
        logits -= logits.max(axis=1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

    def divergence(source_start):
        runner.step([Feed(target, 0, new[: move.start], 0)])
        runner.move(PageMove(source, source_start, target, move.start, move.length))
        return (np.exp(exact) * (exact - log_chances(target, move.end))).sum(axis=1).mean()

    runner, old, new = tuned_model.runner, tuple(file_ids[:200]), tuple(file_ids[45:232])
    source, target, [move] = PAGES[:13], PAGES[13:], find_moves(new, 0, [old])
    exact = log_chances(target, 0)
    runner.step([Feed(source, 0, old, 0)])
    assert divergence(move.source_start) < min(0.1, divergence(move.source_start - 20) / 4)


def test_only_an_editors_prompt_is_moved_and_no_other_reuses_the_result(tuned_model):
    def ask(path, body):
        before = server.runner.tokens_fed
        server.http.post(path, json=body).raise_for_status()
        return server.runner.tokens_fed - before

    def from_editor(text):
        return ask("/foretype/v1/suggest", {"prefix": text, "count": 0})

    text = stdlib("tarfile.py")[10_000:10_900]
    texts = text, "import os\n" + text
    length = len(tuned_model.prompt_format.tokenizer.encode(text))
    with served(tuned_model) as server:
        assert from_editor(texts[0]) > length - 8
        assert from_editor(texts[1]) <= FIRST_TOKENS + LAST_TOKENS + 8 < length / 2
        assert all(ask("/v1/completions", {"prompt": one, "max_tokens": 0}) > length - 8 for one in texts)
