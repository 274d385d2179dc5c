"""SmolLM2-135M-Instruct, a model that chats."""

import openai
import pytest
import torch
import transformers

from support.engines import load, served

QUESTIONS = ["My name is Ada and I like Python.", "Write a function that adds two numbers.", "What is my name?"]


@pytest.fixture(scope="module")
def server(instruct_folder):
    with served(load(instruct_folder, context=1024), max_tokens=40) as server:
        yield server


@pytest.fixture(scope="module")
def expected(instruct_folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(instruct_folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(instruct_folder)
    messages, turns = [], []
    for question in QUESTIONS:
        messages.append({"role": "user", "content": question})
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        length = inputs.input_ids.shape[1]
        ids = model.generate(**inputs, max_new_tokens=40, do_sample=False)[0, length:]
        messages.append({"role": "assistant", "content": tokenizer.decode(ids, skip_special_tokens=True)})
        turns.append((messages[-1]["content"], length, len(ids)))
    return turns


def test_three_turns_through_the_openai_package_equal_transformers(server, expected):
    messages, known = [], 0
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none") as client:
        for question, turn in zip(QUESTIONS, expected, strict=True):
            messages.append({"role": "user", "content": [{"type": "text", "text": question}]})
            reply = client.chat.completions.create(model="any", messages=messages, max_completion_tokens=40)
            chunks = client.chat.completions.create(model="any", messages=messages, stream=True)
            assert (reply.choices[0].message.content, reply.usage.prompt_tokens, reply.usage.completion_tokens) == turn
            assert "".join(chunk.choices[0].delta.content for chunk in chunks) == turn[0]
            assert reply.usage.prompt_tokens_details.cached_tokens >= known
            messages.append(reply.choices[0].message)
            known = reply.usage.total_tokens - 2


def test_the_plugin_route_holds_the_same_conversation(server, expected):
    messages = []
    with openai.OpenAI(base_url=f"{server.url}/codegeex/v1", api_key="none") as client:
        for question, (answer, _, _) in zip(QUESTIONS, expected, strict=True):
            messages.append({"role": "user", "content": question})
            chunks = client.chat.completions.create(
                model="codegeex4", messages=messages, stream=True, presence_penalty=1
            )
            assert "".join(chunk.choices[0].delta.content for chunk in chunks) == answer
            messages.append({"role": "assistant", "content": answer})


def test_the_moss_route_holds_the_same_conversation(server, expected):
    reply = {"uid": None}
    for question in QUESTIONS:
        reply = server.http.post("/", json={"prompt": question, "uid": reply["uid"], "temperature": 0}).json()
    assert reply["history"] == [
        [question, answer] for question, (answer, _, _) in zip(QUESTIONS, expected, strict=True)
    ]
