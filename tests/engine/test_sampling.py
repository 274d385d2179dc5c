import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import RepetitionPenaltyLogitsProcessor, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from foretype.engine.backend import Sampling
from foretype.engine.decoding.sampler import Sampler
from foretype.engine.decoding.text_stream import TextStream


def row(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("spread", "temperature", "top_k", "top_p", "penalty"),
    [
        (3, 1, 0, 1, 1),
        (3, 0.5, 0, 1, 1),
        (3, 2, 5, 1, 1),
        (3, 1, 0, 0.6, 1),
        (3, 1.5, 20, 0.7, 1.5),
        (0.3, 1, 0, 0.8, 1),
    ],
)
def test_draws_follow_the_distribution_that_transformers_defines(spread, temperature, top_k, top_p, penalty):
    logits = np.random.default_rng(0).normal(0, spread, 600).astype(np.float32)
    prompt = [*np.argsort(logits)[-3:].tolist(), 0, 1]
    scores = torch.tensor(logits)[None]
    stages = [RepetitionPenaltyLogitsProcessor(float(penalty)), TemperatureLogitsWarper(float(temperature))]
    for stage in [*stages, TopKLogitsWarper(top_k or 600), TopPLogitsWarper(top_p)]:
        scores = stage(torch.tensor([prompt]), scores)
    expected = scores.softmax(-1)[0].numpy()
    sampling = Sampling(temperature=temperature, top_k=top_k, top_p=top_p, repetition_penalty=penalty, seed=0)
    sampler = Sampler(sampling, prompt)
    seen = np.bincount([sampler.choose(logits) for _ in range(8000)], minlength=600) / 8000
    assert not seen[expected == 0].any()
    assert seen[expected > 0.001].all()
    assert (np.abs(seen - expected) <= 5 * np.sqrt(expected / 8000) + 3e-4).all()


def written(count, logits, prompt=(), **sampling):
    sampler, tokens = Sampler(Sampling(**sampling), prompt), []
    for _ in range(count):
        tokens.append(sampler.choose(logits))
        sampler.record(tokens[-1], is_output=True)
    return tokens


def test_presence_counts_once_and_frequency_each_time_and_neither_counts_the_prompt():
    assert written(5, row(2.5, 1, 0), [0], presence_penalty=1) == [0, 0, 0, 0, 0]
    assert written(4, row(2.5, 1, 0), [0], presence_penalty=2) == [0, 1, 0, 0]
    assert written(5, row(2.5, 1, -1), [0], frequency_penalty=1) == [0, 0, 1, 0, 1]


def test_repetition_penalty_lowers_prompt_and_output_tokens_of_either_sign():
    assert written(3, row(3, 2, 1.6), [0], repetition_penalty=2) == [1, 2, 0]
    assert written(1, row(-1, -1.5), [0], repetition_penalty=2) == [1]


@pytest.mark.parametrize("penalty", [5e-324, 1e308])
def test_extreme_settings_still_choose_a_token(penalty):
    options = {"temperature": 0.001, "top_p": 1e-300, "top_k": 10**30, "repetition_penalty": penalty, "seed": -(10**30)}
    assert written(1, row(30, -30, 1), [0, 1], **options) == [0 if penalty < 1 else 2]


def test_a_seed_repeats_and_each_choice_draws_its_own():
    flat = row(*[0] * 100)
    assert written(9, flat, temperature=1, seed=0) == written(9, flat, temperature=1, seed=0)
    assert written(9, flat, temperature=1, seed=0) != written(9, flat, temperature=1, seed=0, choice=1)
    assert written(9, flat, temperature=1) != written(9, flat, temperature=1)


def test_choosing_leaves_the_logits_alone():
    logits = row(1, 2, 3)
    Sampler(Sampling(temperature=1, repetition_penalty=2), [2]).choose(logits, banned=[1])
    assert logits.tolist() == [1, 2, 3]


LETTERS = "ab\né😀"


@given(st.text(LETTERS), st.lists(st.text(LETTERS, max_size=4), max_size=3), st.lists(st.integers(0, 60)))
def test_however_the_bytes_are_split_the_text_ends_before_the_first_stop(text, stops, cuts):
    endings = ((end, stop) for end in range(len(text) + 1) for stop in sorted(filter(None, stops), key=len)[::-1])
    first = next((text[: end - len(stop)] for end, stop in endings if text[:end].endswith(stop)), None)
    stream, sent, data = TextStream(stops), "", text.encode()
    for start, end in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True):
        if not stream.stopped:
            sent += stream.push(data[start:end])
    assert sent + stream.flush() == (text if first is None else first)
    assert stream.stopped == (first is not None)


def test_only_what_could_become_a_stop_is_held_back():
    stream = TextStream(["\ndef "])
    assert [stream.push(data) for data in (b"x\n", b"de", b"l \xc3", b"\xa9\xc3")] == ["x", "", "\ndel ", "é"]
    assert stream.flush() == ""
