"""The secrets in other files that HTTP plugins send reach neither the model nor a reply."""

import json
import re

import pytest

from support.client_requests import COPILOT_PATH, request, streamed_texts
from support.made_up_secrets import leaked, nameless, token

TOKEN = token()
OTHER = f'REMOTE = "{TOKEN}"\n'
CODE = "def total(items):\n    "
INFILL = f"<fim_prefix>{CODE}<fim_suffix>\n<fim_middle>"
GLM = f"###PATH:a.py\n###LANGUAGE:Python\n###MODE:BLOCK\n<|code_suffix|>\n<|code_prefix|>{CODE}<|code_middle|>"
QUOTED = f"# Path: a.py\n# Compare this snippet from b.py:\n# {OTHER}{CODE}"
REFERENCES = {"language": "python", "references": [{"path": "b.py", "text": OTHER}]}
SNIPPETS = [{"filepath": "b.py", "body": OTHER}]

BODIES = {
    "copilot": (COPILOT_PATH, request("copilot-python-block", prompt=QUOTED)),
    "copilot, split": (
        COPILOT_PATH,
        {"prompt": CODE, "extra": {"language": "python", "context": [f"Compare this snippet from b.py:\n{OTHER}"]}},
    ),
    "copilot, early": (COPILOT_PATH, {"prompt": QUOTED, "logprobs": 0}),
    "references": ("/v1/completions", {"prompt": CODE, "extra": REFERENCES}),
    "llama.vim": ("/infill", {"input_prefix": CODE, "input_extra": [{"filename": "b.py", "text": OTHER}]}),
    "tabby": (
        "/v1/completions",
        {"language": "python", "segments": {"prefix": CODE, "declarations": SNIPPETS, "clipboard": TOKEN}},
    ),
    "continue": ("/v1/completions", {"prompt": INFILL.replace(CODE, f"# Path: b.py\n# {OTHER}{CODE}")}),
    "continue, repository": (
        "/v1/completions",
        {"prompt": f"<repo_name>r<file_sep>b.py\n{OTHER}<file_sep>a.py\n{INFILL}"},
    ),
    "continue, mistral": ("/v1/fim/completions", {"prompt": f"+++++ b.py\n{OTHER}\n+++++ a.py\n{CODE}"}),
    "twinny": ("/v1/completions", {"prompt": f"<PRE> \n# {OTHER}{CODE} <SUF> \n <MID>", "keep_alive": "5m"}),
    "codegeex": (
        "/codegeex/v1/chat/completions",
        {"messages": [{"role": "user", "content": f"###REFERENCE:\n###PATH:b.py\n{OTHER}{GLM}"}]},
    ),
    "page": ("/foretype/v1/suggest", {"prefix": OTHER + CODE, "language": "python"}),
}


def mask_in(call):
    return re.findall(r'REMOTE = "([^"]+)"', call.prompt)[0]


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("client", BODIES)
def test_another_files_secret_is_masked_and_the_reply_ends_before_the_mask(client, is_streamed, script):
    path, body = BODIES[client]
    script.reply = lambda call: f'count = 1\n    remote = "{mask_in(call)}"\n    return count\n'
    reply = script.http.post(path, json=body | {"stream": is_streamed})
    assert leaked([TOKEN], script.calls[0].prompt) == []
    assert "count = 1" in reply.text
    assert "remote" not in reply.text
    assert mask_in(script.calls[0])[:3] not in reply.text


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize("client", ["copilot", "copilot, early", "llama.vim"])
def test_a_mask_that_the_model_changes_splits_or_cuts_short_ends_the_reply_too(client, is_streamed, script):
    path, body = BODIES[client]
    script.chars = 1
    for mangled in (
        str.lower,
        lambda mask: mask[2:].lower(),
        lambda mask: f'{mask[:2]}" + "{mask[2:]}',
        lambda mask: mask[:2],
    ):
        script.reply = lambda call, change=mangled: f'count = 1\n    remote = "{change(mask_in(call))}"\n'
        reply = script.http.post(path, json=body | {"stream": is_streamed, "max_tokens": 100})
        assert ("count = 1" in reply.text, "remote" in reply.text) == (True, False)


def renamed(body, name, text):
    """Gives the body with another name and text for its other file."""
    old_text, new_text, new_name = (json.dumps(part)[1:-1] for part in (OTHER, text, name))
    return json.loads(json.dumps(body).replace("b.py", new_name).replace(old_text, new_text))


@pytest.mark.parametrize("name", [".env", "C:\\Users\\ann\\.ssh\\config", "file:///shop/prod%20secrets.yaml", "b.py"])
@pytest.mark.parametrize("client", [client for client in BODIES if client not in ("twinny", "page")])
def test_a_chunk_of_a_secret_file_is_left_out(client, name, script):
    path, body = BODIES[client]
    assert script.http.post(path, json=renamed(body, name, "REGION=far-north\n")).status_code == 200
    assert ("far-north" in script.calls[0].prompt) == (name == "b.py")
    assert "def total(items):" in script.calls[0].prompt


def test_only_the_secret_file_is_left_out_of_the_files_that_are_pasted_as_comments(script):
    kept = f"# Compare this snippet from b.py:\n# limit = 1\n{CODE}"
    prompt = f"# Compare this snippet from .env:\n# A=1\n#\n# B=2\n{kept}"
    script.http.post("/v1/completions", json={"prompt": prompt, "suffix": ""})
    assert script.calls[0].prompt == kept


def test_a_chunk_with_a_private_key_is_left_out_and_a_left_out_secret_is_masked_elsewhere(script):
    key = "Comment: ann's laptop\n-----BEGIN OPENSSH PRIV" + "ATE KEY-----\n"
    chunks = [{"filename": "notes.txt", "text": key}, {"filename": ".env", "text": f"API_KEY={nameless()}\n"}]
    script.http.post("/infill", json={"input_prefix": f'x = "{nameless()}"\n', "input_extra": chunks})
    assert leaked(["ann's laptop", nameless()], script.calls[0].prompt) == []


@pytest.mark.parametrize("is_streamed", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        {"segments": {"prefix": "A=", "filepath": "shop/.env"}},
        {"prompt": "A=", "n": 2, "extra": {"language": "dotenv"}},
        {"prompt": "A=", "extra": {"context": ["Path: id_rsa\n"]}},
    ],
    ids=["tabby", "language", "copilot"],
)
def test_a_request_that_says_it_edits_a_secret_file_gets_nothing_and_the_model_is_not_asked(body, is_streamed, script):
    reply = script.http.post("/v1/completions", json=body | {"stream": is_streamed})
    assert (reply.status_code, '"secret"' in reply.text, script.every_call) == (200, True, [])


def test_a_reply_with_no_mask_still_comes_whole_and_line_by_line(script):
    script.reply = "a = 1\n    b = 2\n    c = 3\n    return a"
    reply = script.http.post("/v1/completions", json={"prompt": OTHER + CODE, "suffix": "", "stream": True})
    assert streamed_texts(reply) == [script.reply]
    assert json.loads(reply.text.partition("\n")[0].removeprefix("data: "))["choices"][0]["text"] == "a = 1"


def test_a_plain_prompt_is_completed_as_it_is(script):
    script.reply = f'"{TOKEN}"'
    reply = script.http.post("/v1/completions", json={"prompt": f"{OTHER}copy = "})
    assert (script.calls[0].prompt, reply.json()["choices"][0]["text"]) == (f"{OTHER}copy = ", script.reply)
