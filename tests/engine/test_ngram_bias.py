"""The engine's help for editors: the n-gram bias, weighed healing, and the stop at an unlikely output."""

import math
import random
from dataclasses import replace

import numpy as np
import pytest

from foretype.engine.backend import Sampling
from foretype.engine.decoding.ngram_bias import NgramBias
from foretype.engine.job import Job
from foretype.models.prompts.prompt import Document
from foretype.models.tokens.vocabulary import Vocabulary
from foretype.protocol import SUGGEST_PATH

from support.engines import Stepped, served

TEXTS = [b"a", b" a", b"A", b"b", b"c", b"\n", b"\n  ", b" ", b""]
SAME = [0, 0, 0, 3, 4, 5, 5, 7, 8]


@pytest.mark.parametrize("seed", range(20))
def test_the_bias_equals_a_plain_count_of_the_votes(seed):
    rng = random.Random(seed)
    unseen, tokens = (rng.choices(range(len(TEXTS)), k=rng.randint(*sizes)) for sizes in ((0, 200), (1, 9)))
    votes = [0.0] * len(TEXTS)
    for at, token in enumerate(unseen):
        pairs = zip(reversed(unseen[:at]), reversed(tokens[-5:]), strict=False)
        matches = [*(SAME[one] == SAME[other] for one, other in pairs), False]
        votes[SAME[token]] += 5 ** (matches.index(False) - 1) if matches[0] else 0
    logits = np.arange(len(TEXTS), dtype=np.float32)
    biased = NgramBias(Vocabulary(TEXTS, {}), np.array(unseen, np.intp), len(TEXTS)).applied(logits, tokens)
    assert biased - logits == pytest.approx([3.7 * votes[same] / (sum(votes) + 10) for same in SAME], abs=1e-5)
    assert logits.tolist() == list(range(len(TEXTS)))


def first_score(model, typed, logits_by_text, **sampling):
    """Gives each step the same logits."""
    prompt_format, pieces = model.prompt_format, []
    logits = np.full(prompt_format.vocab_size, -99, np.float32)
    for text, weight in logits_by_text.items():
        logits[prompt_format.tokenizer.vocabulary.spelling(text)] = math.log(weight)
    prompt = replace(prompt_format.document_prompt(Document("x\n"), 1, heal=False), forced=typed)
    job = Job(prompt, Sampling(max_tokens=1, logprobs=2, **sampling), prompt_format, pieces.append)
    while not job.is_over:
        job.advance(logits)
    [score] = pieces[-1].scores
    return score.text, pytest.approx(math.exp(score.logprob), abs=0.01)


def test_a_token_that_stops_short_of_the_typed_word_is_discounted(tuned_model):
    weights = {b" con": 0.6, b" config": 0.3, b"f": 0.05}
    assert first_score(tuned_model, b" conf", weights) == (b" con", 0.6 / 0.95)
    assert first_score(tuned_model, b" conf", weights, weighs_healing=True) == (b"ig", 0.3 / (0.3 + 0.6 / math.e**4))


def test_the_first_score_includes_the_doubt_whether_the_typed_word_goes_on(tuned_model):
    weights = {b" item": 0.4, b" items": 0.6}
    assert first_score(tuned_model, b" item", weights) == (b"s", 1)
    assert first_score(tuned_model, b" item", weights, weighs_healing=True) == (b"s", 0.6)


def test_the_engine_stops_at_the_token_that_makes_the_output_too_unlikely(tiny_model):
    whole = Stepped(tiny_model).run("def f():\n", logprobs=0)
    logprobs = [score.logprob for piece in whole.items for score in piece.scores]
    cut = Stepped(tiny_model).run("def f():\n", logprobs=0, min_probability=math.exp(sum(logprobs[:3]) + 1e-4))
    assert (cut.last.completion_tokens, cut.finish.reason, len(logprobs)) == (3, "length", 12)
    assert whole.text.startswith(cut.text)


USE = "def close(self):\n    self.channel.release_queue()\n"
FILLER = "".join(f"value_{n} = {n}\n" for n in range(150))
TYPED = "def stop(self):\n    self.channel.release_"


@pytest.mark.parametrize(
    "fields",
    [{"suffix": f"\n\n{USE}"}, {"expected": USE.replace("\n", "\r\n")}, {"prefix": USE + FILLER + TYPED}],
    ids=["below", "another file", "above the window"],
)
def test_a_real_model_copies_from_text_that_is_not_in_its_prompt(fields, tuned_model):
    def suggestion(**fields):
        body = {"prefix": FILLER + TYPED, "language": "python"} | fields
        return server.http.post(SUGGEST_PATH, json=body).json()["suggestions"][0]["text"]

    with served(tuned_model, context=256) as server:
        assert suggestion(**fields) == "queue()"
        assert "queue" not in suggestion()
        raw = server.http.post("/v1/completions", json={"prompt": FILLER + TYPED, "suffix": USE, "max_tokens": 8})
        assert "queue" not in raw.json()["choices"][0]["text"]
