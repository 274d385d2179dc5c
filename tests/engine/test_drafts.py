"""Drafts change how many steps an answer takes, and nothing else."""

import random
from collections import Counter

import numpy as np
import pytest

from foretype.engine import step_loop
from foretype.engine.backend import Sampling
from foretype.engine.decoding.drafting import AcceptanceModel, StepCostModel
from foretype.engine.decoding.proposer import DraftToken, NgramProposer
from foretype.engine.job import Job
from foretype.models.prompts.prompt import Document
from foretype.models.runners.runner import Feed

from support.engines import PAGES, Stepped, load
from support.tiny_models import random_model, save, some_ids, stdlib

CODE = stdlib("shutil.py")


@pytest.fixture
def eager(monkeypatch):
    """Every guess is checked, however unlikely, and whatever the steps take."""
    monkeypatch.setattr(StepCostModel, "line", lambda self: (1.0, 0.0))
    monkeypatch.setattr(StepCostModel, "needs_baseline", False)


def drafted(engine):
    return [list(feed.tokens[1 - feed.outputs :]) for [feed] in engine.runner.steps if feed.outputs > 1]


def told(output):
    scores = [score for piece in output.items for score in piece.scores]
    ending = output.finish.reason, output.last.completion_tokens
    return output.ids, output.text, ending, [score.label for score in scores], [s.logprob for s in scores]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["llama", "codegen", "gpt2"])
def test_drafts_change_no_token_greedy_or_sampled_while_a_user_types(kind, eager, tmp_path):
    folder = save(random_model(kind, **{"rotary_dim": 4} if kind == "codegen" else {}), tmp_path)
    fast, slow = (Stepped(load(folder, context=160), drafts=drafts) for drafts in (True, False))
    rng, end = random.Random(0), 5300
    for seed in range(40):
        end += rng.randint(-3, 9)
        options = {"max_tokens": rng.choice([1, 2, 9, 40]), "logprobs": 1, "seed": seed} | rng.choice(
            [
                {},
                {"temperature": 0.3, "top_k": 3},
                {"temperature": 1.0, "top_p": 0.3},
                {"repetition_penalty": 0.6, "min_tokens": 3},
                {"frequency_penalty": -1.0, "stop": ("e", "\n")},
            ]
        )
        *ours, our_scores = told(fast.run(CODE[5000:end], **options))
        *theirs, their_scores = told(slow.run(CODE[5000:end], **options))
        assert ours == theirs
        np.testing.assert_allclose(our_scores, their_scores, atol=1e-3)
    assert len(fast.runner.steps) < len(slow.runner.steps) - 20  # some guesses were right
    assert fast.runner.tokens_fed > slow.runner.tokens_fed + 20  # and some wrong
    assert max(feed.end for [feed] in fast.runner.steps) <= 160


@pytest.mark.slow
def test_sampling_with_drafts_has_the_models_own_distribution(tiny_model, eager):
    """The prompt makes the proposer back one of the likely tokens, which a biased check would favour."""
    runner, ids = tiny_model.runner, some_ids(6)
    first = Stepped(tiny_model).run([*ids, *ids], max_tokens=1).ids
    prompt, counts = [*ids, *first, 7, *ids], Counter()
    for seed in range(600):
        engine = Stepped(tiny_model, drafts=True)
        counts[tuple(engine.run(prompt, max_tokens=2, min_tokens=2, temperature=1.0, top_k=2, seed=seed).ids)] += 1
        assert drafted(engine) == [first]

    def chances(tokens):
        [[logits]] = runner.step([Feed(PAGES, 0, tokens)])
        top = np.argsort(-logits[1:])[:2] + 1
        return dict(zip(top.tolist(), np.exp(logits[top]) / np.exp(logits[top]).sum(), strict=True))

    expected = {(a, b): p * q for a, p in chances(prompt).items() for b, q in chances([*prompt, a]).items()}
    assert first[0] in chances(prompt)
    assert sum((counts[pair] - 600 * p) ** 2 / (600 * p) for pair, p in expected.items()) < 16.3  # chi-squared, 0.1%


def test_the_real_model_writes_the_same_in_fewer_steps(real_model, eager):
    text = "def scale(point, factor):\n    x = round(point.x * factor, 2)\n    y = round(point.y * factor, 2)\n    z"
    slow = Stepped(real_model)
    expected = slow.run(text, max_tokens=20, stop=("\n",)).text
    fast = Stepped(real_model, drafts=True)
    assert fast.run(text, max_tokens=20, stop=("\n",)).text == expected == " = round(point.z * factor, 2)"
    assert 2 * len(fast.runner.steps) <= len(slow.runner.steps)


@pytest.mark.parametrize(
    ("tokens", "following", "suggested", "allowed", "expected"),
    [
        ([1, 2, 3, 9, 2, 4, 1, 2], [], [], None, 3),  # the longer match beats the nearer
        ([2, 3, *[0] * 200, 2, 4, 2], [], [], None, 4),
        ([5, 1, 2], [1, 2, 6], [], None, 6),
        ([5, 1, 2], [], [[1, 2, 7]], None, 7),
        ([1, 2, 3, 1, 2], [], [[1, 2, 7]], None, 7),
        ([1, 2, 3, 8, 1, 2], [], [], [8, 9], 8),
        ([5, 2], [2], [[3], [2], [4]], None, None),  # one text's end does not lead into the next
        ([1, 2, 3], [], [], None, None),
    ],
)
def test_a_guess_comes_from_the_best_match_in_any_source(tokens, following, suggested, allowed, expected):
    proposer = NgramProposer(following, suggested)
    guess = proposer.propose(proposer.text(tokens), allowed and np.array(allowed))
    assert (guess and guess.token) == expected


def test_the_text_after_the_cursor_is_drafted_from(tiny_model, eager):
    engine, prompt_format = Stepped(tiny_model, drafts=True), tiny_model.prompt_format
    prompt = prompt_format.document_prompt(Document("x.", "\ny.copy_function)"), 12, heal=False)
    engine.scheduler.add(Job(prompt, Sampling(12), prompt_format, lambda _: None))
    engine.finish()
    assert prompt_format.tokenizer.decode(drafted(engine)[0]) == "copy_function)"


@pytest.mark.parametrize(("owner", "is_used"), [("alice", True), ("bob", False)])
def test_an_earlier_suggestion_is_drafted_from_only_for_its_owner(owner, is_used, tiny_model, eager):
    engine, ids = Stepped(tiny_model, slots=1, drafts=True), list(range(300, 340))
    earlier = engine.run(ids, owner="alice", max_tokens=4).ids
    engine.runner.steps.clear()
    engine.run([*ids[:-2], 299, ids[-1]], owner=owner, max_tokens=2)
    assert drafted(engine) == [earlier[:1]] * is_used


def test_a_guess_that_overflows_costs_no_request(tiny_model, eager):
    engine, ids = Stepped(tiny_model, drafts=True), some_ids(4) * 5
    engine.runner.after_step = lambda results: results[0][1:].fill(np.nan)
    assert engine.run(ids).ids == Stepped(tiny_model).run(ids).ids
    assert len(drafted(engine)) == 1


def test_each_job_of_a_batch_gets_its_own_draft_and_writes_what_it_would_alone(tiny_model, eager):
    options = {"max_tokens": 30, "min_tokens": 30, "repetition_penalty": 0.2}
    prompts = [some_ids(4, seed) * 5 for seed in range(3)]
    expected = [Stepped(tiny_model).run(prompt, **options).ids for prompt in prompts]
    engine = Stepped(tiny_model, drafts=True)
    outputs = [engine.start(prompt, **options) for prompt in prompts]
    engine.finish()
    assert [output.ids for output in outputs] == expected
    assert any(len(feeds) == 3 and all(feed.outputs > 1 for feed in feeds) for feeds in engine.runner.steps)


def test_a_model_that_cannot_go_back_gets_no_drafts(tmp_path):
    assert load(save(random_model("mamba"), tmp_path), draft_tokens=5).runner.draft_tokens == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step_s", "least", "most"),
    [
        (lambda tokens: 1 + 0.01 * tokens, 8, 12),  # bound by memory
        (lambda tokens: tokens, 0, 0.5),  # by arithmetic
        (lambda tokens: 1 if tokens == 1 else 25, 0, 0.5),  # only single tokens are replayed
    ],
)
def test_a_drafts_length_follows_what_steps_cost(step_s, least, most, tiny_model, monkeypatch):
    engine, now = Stepped(tiny_model, drafts=True), [0.0]
    monkeypatch.setattr(step_loop, "perf_counter", lambda: now[0])

    def repeat_the_prompt(results):
        [feed] = engine.runner.steps[-1]
        now[0] += step_s(len(feed.tokens))
        for row, token in zip(results[0][::-1], feed.tokens[::-1], strict=False):
            row[300 + (token - 299) % 5] = 100

    engine.runner.after_step = repeat_the_prompt
    for _ in range(3):
        engine.run([1, 2, 3, 4], max_tokens=1)
        engine.run([*range(300, 305)] * 4, max_tokens=400, owner=str(now[0]))
    assert least <= np.mean([feed.outputs - 1 for [feed] in engine.runner.steps[-25:]]) <= most


def test_guesses_that_keep_failing_come_to_be_doubted_and_a_slow_spell_is_forgotten():
    odds, guess = AcceptanceModel(), DraftToken(1, (2.0, 1.0, 1.0, 0.0, 0.0))
    assert odds.chance(guess, 0) > 0.8
    for _ in range(100):
        odds.learn(guess, 0, False)
    assert odds.chance(guess, 0) < 0.3

    costs = StepCostModel()
    before = costs.line()
    for tokens, elapsed_s in [(1, 1), *[(4, 20)] * 5]:
        costs.record(tokens, elapsed_s)
    assert costs.line()[0] + 4 * costs.line()[1] > 10
    for _ in range(1000):
        costs.record(1, 1)
    assert costs.line() == pytest.approx(before, abs=0.05)
