"""Steering with real models, and what the pipeline does when it fails."""

import random
import re
from dataclasses import replace

import pytest

from foretype.engine.backend import Sampling
from foretype.engine.job import Job
from foretype.models.prompts.prompt import Document
from foretype.models.tokens.steering import Steering
from foretype.protocol import SUGGEST_PATH

from support.engines import Stepped, served

CLASS = "class Cart:\n    def total(self):\n        return sum(item.price for item in self."


def ask(http, names, prefix=CLASS, **fields):
    sets = [{"kind": "member", "owner": "self", "names": names}] if names else []
    body = {"prefix": prefix, "language": "python", "name_sets": sets, **fields}
    return http.post(SUGGEST_PATH, json=body).raise_for_status().json()["suggestions"][0]


@pytest.mark.parametrize("seed", range(12))
def test_a_random_model_writes_the_lead_and_then_exactly_one_of_the_names(seed, tiny_model):
    rng, engine, items = random.Random(seed), Stepped(tiny_model, drafts=bool(seed % 2)), []
    lead, names = rng.choice(["", "x = self.", "é" * 40]), rng.sample(["a", "ab", "ab_c", "größe", "return", "z9"], 3)
    prompt = tiny_model.prompt_format.document_prompt(Document("def f():\n    ret"), 100)
    prompt = replace(prompt, steering=Steering(lead.encode(), tuple(map(str.encode, names))))
    sampling = Sampling(max_tokens=100, temperature=seed % 3, seed=seed, logprobs=0)
    engine.scheduler.add(Job(prompt, sampling, tiny_model.prompt_format, items.append))
    engine.finish()
    assert re.match(f"{lead}(\\w*)", "".join(piece.text for piece in items))[1] in names


def test_a_real_model_takes_the_real_name_and_goes_on(tuned_model):
    with served(tuned_model) as server:
        assert ask(server.http, [])["text"] == "cart)"
        assert ask(server.http, ["line_items"])["text"] == "line_items)"
        assert ask(server.http, ["total", "cart"]) == ask(server.http, [])


@pytest.mark.parametrize(("typed", "calls"), [("", 2), ("it", 1)])
def test_an_invented_name_that_cannot_be_steered_is_shown_only_when_asked_for(typed, calls, script):
    script.reply = "items)".removeprefix(typed)  # Like an upstream server, the script ignores steering.
    assert ask(script.http, ["total"], CLASS + typed, is_automatic=True)["reason"] == "invented"
    assert len(script.calls) == calls
    assert ask(script.http, ["total"], CLASS + typed)["text"] == script.reply
