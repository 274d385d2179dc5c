"""The three chat routes, on a tiny model."""

import json
import re

import pytest

from foretype.server.protocols import moss

from support.engines import favour, load, served
from support.scripted_model import scripted
from support.tiny_models import GLM_TOKENS, save_with_controls, shared

CHAT, PLUGIN = "/v1/chat/completions", "/codegeex/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load(save_with_controls(tmp_path_factory.mktemp("glm"), GLM_TOKENS), chat_template="codegeex4")


@pytest.fixture
def server(model):
    with served(model, max_tokens=10, chunk_tokens=512) as server:
        yield server


def ask(server, path=CHAT, **body):
    reply = server.http.post(path, json={"messages": HELLO, "stream": False} | body)
    assert reply.status_code == 200, reply.text
    return reply.json()


def said(reply):
    return reply["choices"][0]["message"]["content"]


def script(server, model, text, end="<|user|>"):
    favour(server.runner, *model.prompt_format.tokenizer.encode(text), model.prompt_format.control_ids[end])


def first_prompt(server, model):
    return model.prompt_format.tokenizer.decode(server.runner.steps[0][0].tokens)


def test_a_reply_ends_with_the_turn_and_drops_the_layouts_newline(server, model):
    script(server, model, "\nhi\n")
    reply = ask(
        server, messages=[{"role": "developer", "content": [{"type": "text", "text": text} for text in "ab"]}, *HELLO]
    )
    assert first_prompt(server, model) == "<|system|>\na\nb<|user|>\nhello<|assistant|>"
    assert reply["object"] == "chat.completion"
    assert reply["choices"] == [
        {"index": 0, "message": {"role": "assistant", "content": "hi\n"}, "logprobs": None, "finish_reason": "stop"}
    ]


@pytest.mark.parametrize("flag", [True, "true", "True"])
def test_a_stream_adds_up_to_the_plain_reply(flag, server):
    body = {"messages": HELLO, "temperature": 1, "seed": 3, "n": 2, "logprobs": True, "top_logprobs": 2}
    whole = ask(server, **body | {"stream": "false"})
    text = server.http.post(CHAT, json=body | {"stream": flag, "stream_options": {"include_usage": True}}).text
    *frames, done, rest = text.split("\n\n")
    *chunks, closing = (json.loads(frame.removeprefix("data: ")) for frame in frames)
    assert (done, rest, closing["choices"], closing["object"]) == ("data: [DONE]", "", [], "chat.completion.chunk")
    assert closing["usage"]["total_tokens"] == whole["usage"]["total_tokens"]
    for choice in whole["choices"]:
        parts = [chunk["choices"][0] for chunk in chunks if chunk["choices"][0]["index"] == choice["index"]]
        assert "".join(part["delta"]["content"] for part in parts) == choice["message"]["content"]
        assert [part["delta"].get("role") for part in parts] == ["assistant"] + [None] * (len(parts) - 1)
        assert parts[-1]["finish_reason"] == choice["finish_reason"]
        assert {len(entry["top_logprobs"]) for entry in choice["logprobs"]["content"]} == {2}


def test_each_way_to_limit_a_reply_works(server, model):
    length = ask(server)["usage"]["prompt_tokens"]
    limits = [
        {"max_tokens": 3},
        {"max_tokens": 9, "max_completion_tokens": 3},
        {"max_length": length + 3},
        {"max_length": 99, "max_tokens": 3},
    ]
    for limit in limits:
        reply = ask(server, min_tokens=3, **limit)
        assert (reply["usage"]["completion_tokens"], reply["choices"][0]["finish_reason"]) == (3, "length")
    script(server, model, "a, b")
    assert said(ask(server, messages=[{"role": "user", "content": "list"}], stop=", ")) == "a"


def test_a_follow_up_reuses_the_cache_through_the_last_reply(server, model):
    script(server, model, "\nsome text")
    first = ask(server)
    second = ask(server, messages=[*HELLO, first["choices"][0]["message"], *HELLO])
    assert second["usage"]["prompt_tokens_details"]["cached_tokens"] == first["usage"]["total_tokens"] - 1


def test_sampling_comes_from_the_model_unless_the_user_set_it(tmp_path):
    folder = save_with_controls(tmp_path, GLM_TOKENS)
    (folder / "generation_config.json").write_text('{"do_sample": true, "temperature": 1.9, "max_new_tokens": 20}')
    sampled = load(folder, chat_template="codegeex4")
    with served(sampled) as server:
        assert said(ask(server, min_tokens=9)) != said(ask(server, min_tokens=9))
        assert ask(server, temperature=0)["usage"]["completion_tokens"] == 20
        assert (
            len({server.http.post("/v1/completions", json={"prompt": "a"}).json()["choices"][0]["text"] for _ in "ab"})
            == 1
        )
    with served(sampled, temperature=0) as server:
        assert said(ask(server)) == said(ask(server))


BAD = [
    *(
        {"messages": value}
        for value in (None, [], "hi", ["hi"], [{"role": "user"}], [{"content": "a"}], [{"role": "user", "content": 5}])
    ),
    *({"messages": [{"role": role, "content": "a"}]} for role in ("robot", "tool", 5)),
    {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}]},
    {"messages": [{"role": "user", "content": "a " * 900}]},
    {"stream": "yes"},
    {"max_length": 0},
    {"max_completion_tokens": -1},
    {"tools": [{}]},
    {"response_format": {"type": "json_object"}},
]


@pytest.mark.parametrize("path", [CHAT, PLUGIN])
def test_a_bad_request_is_a_400_that_names_the_field(path, server):
    for fields in BAD:
        reply = server.http.post(path, json={"messages": HELLO} | fields)
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, next(iter(fields))), fields
    half = server.http.post(
        path, content=rb'{"stream": false, "messages": [{"role": "user", "content": "\ud83d", "name": null}]}'
    )
    assert said(half.json()) == said(ask(server, messages=[{"role": "user", "content": "\ufffd"}]))


def test_a_base_model_says_so_and_names_the_two_flags(tiny_model):
    with served(tiny_model) as server:
        for path in (CHAT, PLUGIN, "/"):
            reply = server.http.post(path, json={"messages": HELLO, "prompt": "hello"})
            assert reply.status_code == 400
            assert re.search("base model.*--chat-model.*--chat-template", reply.json()["error"]["message"])


def plugin_events(server, body):
    *frames, rest = server.http.post(PLUGIN, json=body).text.split("\n\n")
    assert rest == ""
    assert all(frame.startswith("event: message\ndata: {") for frame in frames)
    return [json.loads(frame.partition("data: ")[2])["choices"][0] for frame in frames]


def test_the_plugin_route_streams_named_events_unless_told_not_to(server, model):
    script(server, model, "\nhi there")
    choices = plugin_events(server, {"messages": HELLO})
    assert {choice["delta"]["role"] for choice in choices} == {"assistant"}
    assert "".join(choice["delta"]["content"] for choice in choices) == "hi there" == said(ask(server, PLUGIN))
    assert choices[-1]["finish_reason"] == "stop"


def test_the_plugins_presence_penalty_is_a_repetition_penalty(server):
    plain, penalised = (said(ask(server, max_tokens=40, repetition_penalty=penalty)) for penalty in (1, 3))
    assert plain != penalised
    assert [said(ask(server, PLUGIN, max_tokens=40, presence_penalty=penalty)) for penalty in (0, 1, 3)] == [
        plain,
        plain,
        penalised,
    ]


LAYOUT = "###PATH:a.py\n###LANGUAGE:Python\n###MODE:LINE\n<|code_suffix|>\nS<|code_prefix|>x = <|code_middle|>"


@pytest.mark.parametrize(
    ("sent", "others"),
    [
        (LAYOUT, ""),
        (LAYOUT.replace("LINE\n", "LINE\n\n"), ""),
        (f"<|user|>\n{LAYOUT}<|assistant|>\n", ""),
        (LAYOUT.replace("a.py\n", "a.py\n\n"), ""),
        (
            f"###REFERENCE:\n###PATH:b.py\nB\n###PATH:c.py\nC\n{LAYOUT}",
            "###REFERENCE:\n###PATH:b.py\nB\n###REFERENCE:\n###PATH:c.py\nC\n",
        ),
    ],
)
def test_an_infill_layout_in_the_users_turn_is_served_as_infill(sent, others, server, model):
    script(server, model, " 1")
    assert said(ask(server, PLUGIN, messages=[{"role": "user", "content": sent}])) == "1"
    assert first_prompt(server, model) == f"<|user|>\n{others}{LAYOUT}<|assistant|>\n".replace("x = ", "x =")
    assert model.prompt_format.control_ids["<|code_middle|>"] in server.runner.steps[0][0].tokens


@pytest.mark.parametrize(
    ("path", "text"), [(CHAT, LAYOUT), (PLUGIN, f"What does this mean? {LAYOUT}"), (PLUGIN, f"{LAYOUT}?")]
)
def test_a_message_that_only_mentions_the_layout_stays_text(path, text, server, model):
    ask(server, path, messages=[{"role": "user", "content": text}])
    assert first_prompt(server, model) == f"<|user|>\n{text}<|assistant|>"
    assert model.prompt_format.control_ids["<|code_middle|>"] not in server.runner.steps[0][0].tokens


def test_max_length_cuts_an_infill_prompt_and_leaves_room_for_a_reply(server):
    turn = {"role": "user", "content": LAYOUT.replace("x = ", "x = 1\n" * 80)}
    usage = ask(server, PLUGIN, messages=[turn], max_length=160, min_tokens=10)["usage"]
    assert (usage["total_tokens"] <= 160, usage["completion_tokens"]) == (True, 10)


def test_the_plugins_request_is_completed_by_a_base_model_from_its_prefix(tiny_model):
    body = json.loads(shared("clients/requests/unverified-codegeex-plugin.json").read_text()) | {
        "max_tokens": 5,
        "seed": 0,
    }
    with served(tiny_model) as server:
        favour(server.runner, *tiny_model.prompt_format.tokenizer.encode(" 1\n"))  # its own junk would be cleaned away
        assert "".join(choice["delta"]["content"] for choice in plugin_events(server, body)) == "1"
    assert first_prompt(server, tiny_model) == "def total(items):\n    subtotal ="


def test_moss_keeps_each_conversation_under_its_own_uid(server, model):
    def post(**body):
        return server.http.post("/", json={"temperature": 0} | body).json()

    first, stranger = post(prompt="one"), post(prompt="one", uid="made-up")
    second = post(prompt="two", uid=first["uid"])
    turns = [
        {"role": "user", "content": "one"},
        {"role": "assistant", "content": first["response"]},
        {"role": "user", "content": "two"},
    ]
    assert first.keys() == {"response", "history", "status", "time", "uid"}
    assert (second["uid"], second["status"], second["response"]) == (
        first["uid"],
        200,
        said(ask(server, messages=turns)),
    )
    assert second["history"] == [["one", first["response"]], ["two", second["response"]]]
    assert stranger["uid"] not in ("made-up", first["uid"])
    assert stranger["history"] == first["history"]
    assert post(prompt="three", uid=first["uid"], max_length=3)["error"]["param"] == "prompt"
    assert post(uid=first["uid"])["error"]["param"] == "prompt"
    assert len(post(prompt="three", uid=first["uid"], max_length=16)["history"]) == 3


def test_histories_are_bounded_in_number_and_size():
    kept = moss.Histories()
    for uid in [0, 1, 0, *range(2, moss.MAX_CONVERSATIONS + 1)]:
        kept.add(str(uid), "q", "a")
    assert ("0" in kept, "1" in kept) == (True, False)
    for index in range(1000):
        kept.add("empty", "", "")
        kept.add("long", f"{index:04}" * 256, "")
    assert len(kept.get("empty")) == moss.MAX_ROUNDS
    assert [int(asked[:4]) for asked, _ in kept.get("long")] == list(range(936, 1000))


def test_the_assistants_content_may_be_null(tiny_folder):
    messages = [{"role": role, "content": text} for role, text in (("user", "a"), ("assistant", None), ("user", "b"))]
    with scripted(tiny_folder, chat_template="chatml") as script:
        assert script.http.post("/v1/chat/completions", json={"messages": messages}).status_code == 200
    assert "assistant\n<|im_end|>" in script.calls[0].prompt
