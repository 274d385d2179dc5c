"""SmolLM2-135M, a model that writes code."""

import numpy as np
import openai
import pytest
import torch
import transformers

from foretype.models.runners.runner import Feed

from support.engines import PAGES, Stepped, served
from support.tiny_models import stdlib

PROMPTS = [
    "def fibonacci(n):\n",
    "import os\nimport sys\n\ndef main(argv):\n    for path in os.pa",
    "// 合計を返す\nfunction sum(items) {\r\n\tlet total = ",
    stdlib("textwrap.py")[3000:4500],
]


@pytest.fixture(scope="module")
def reference(real_folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(real_folder, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(real_folder)


@pytest.fixture
def client(real_model):
    with served(real_model) as server, openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
        yield client


@pytest.mark.slow
@pytest.mark.parametrize("penalty", [1.0, 1.3])
@pytest.mark.parametrize("prompt", PROMPTS, ids=range(len(PROMPTS)))
def test_unhealed_greedy_text_equals_transformers_generate(prompt, penalty, reference, client):
    model, tokenizer = reference
    inputs = tokenizer(prompt, return_tensors="pt")
    output = model.generate(**inputs, max_new_tokens=24, do_sample=False, repetition_penalty=penalty, pad_token_id=0)
    expected = output[0, inputs.input_ids.shape[1] :]
    extra = {"token_healing": False, "repetition_penalty": penalty}
    reply = client.completions.create(model="any", prompt=prompt, max_tokens=24, extra_body=extra)
    assert reply.choices[0].text == tokenizer.decode(expected, skip_special_tokens=True)
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (inputs.input_ids.shape[1], len(expected))


@pytest.mark.parametrize("heal", [True, False])
@pytest.mark.parametrize("prompt", PROMPTS[:3], ids=range(3))
def test_streamed_equals_unstreamed(prompt, heal, real_model):
    def ask(**options):
        with served(real_model) as server, openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
            extra = {"token_healing": heal}
            reply = client.completions.create(model="", prompt=prompt, max_tokens=20, extra_body=extra, **options)
            return [chunk.choices[0] for chunk in reply] if options else reply.choices[0]

    whole, chunks = ask(), ask(stream=True)
    assert len(chunks) > 10
    assert "".join(chunk.text for chunk in chunks) == whole.text
    assert [chunk.finish_reason for chunk in chunks] == [None] * (len(chunks) - 1) + [whole.finish_reason]


@pytest.mark.parametrize("heal", [True, False])
def test_a_warm_cache_equals_a_cold_one_while_typing(heal, real_model):
    text = "def mean(values):\n    total = sum(values)\n    return total / len(values)\n"
    prompts = [text[:end] for end in [*range(24, len(text), 4), 40, 30]]
    cold = [Stepped(real_model).run(prompt, heal=heal, max_tokens=8).text for prompt in prompts]
    engine = Stepped(real_model)
    warm = [engine.run(prompt, heal=heal, max_tokens=8) for prompt in prompts]
    assert [output.text for output in warm] == cold
    assert all(output.last.cached_tokens for output in warm[1:])


@pytest.mark.parametrize(
    ("prompt", "rest"), [("import os\nimport numpy a", "s np"), ("import sys\n\nif __name__ == '__ma", "in__':")]
)
def test_healing_finishes_a_word_that_the_raw_model_stumbles_on(prompt, rest, real_model):
    assert Stepped(real_model).run(prompt, stop=("\n",)).text == rest
    assert Stepped(real_model).run(prompt, stop=("\n",), heal=False).text != rest


@pytest.mark.slow
@pytest.mark.parametrize("model", ["real_model", "tuned_model"])
def test_typing_along_a_suggestion_needs_no_forward_step(model, request):
    engine, prompt = (
        Stepped(request.getfixturevalue(model)),
        "def fibonacci(n):\n    if n < 2:\n        return n\n    r",
    )
    suggestion = engine.run(prompt, stop=("\n",), max_tokens=24).text
    engine.runner.steps.clear()
    assert suggestion.startswith("eturn fibonacci(")
    for typed in range(len(suggestion) + 1):
        assert engine.run(prompt + suggestion[:typed], stop=("\n",), max_tokens=24).text == suggestion[typed:]
    assert engine.runner.steps == []


def test_int8_picks_the_top_token_of_float32_at_96_percent_of_positions(real_model, tuned_model):
    same = []
    for name in ("argparse.py", "tarfile.py", "http/client.py", "logging/handlers.py"):
        feed = Feed(
            PAGES, 0, real_model.prompt_format.tokenizer.encode(stdlib(name)[10_000:18_000])[:1000], outputs=1000
        )
        exact, tuned = (model.runner.step([feed])[0].argmax(-1) for model in (real_model, tuned_model))
        same.append(exact == tuned)
        print(f"{name}: the same top token at {same[-1].sum()} of {same[-1].size} positions")
    assert tuned_model.precision == "int8"
    assert np.mean(same) >= 0.96
