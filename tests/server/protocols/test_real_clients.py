"""Other people's clients, unchanged, with just the settings that `foretype setup` prints."""

import ast
import json
import os
import re
import subprocess
from contextlib import contextmanager

import pytest
import torch
import transformers

from support import ROOT
from support.commands import wait_until
from support.editor import Editor, lacking, printed_setup, real_editor
from support.engines import served
from support.network import isolated
from support.scripted_model import scripted

pytestmark = pytest.mark.slow

LONG = "".join(f"def scale_{n}(value):\n    return value * {n} + {n % 7}\n\n\n" for n in range(900))
PLACES = {
    "line": "def total(items):\n    subtotal = §\n    return subtotal\n",
    "block": "import math\n\n\ndef circle_area(radius):\n    §\n\n\ndef main():\n    print(circle_area(2))\n",
    "brackets": "def show(name):\n    print(§)\n    return name\n",
    "long": f"{LONG}def scale_all(value):\n    result = §\n\n\n{LONG}",
}


def installed(path):
    return ROOT / path if (ROOT / path).exists() else lacking(f"{path}; see `make clients`")


def private(home):
    names = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "HF_HOME")
    return dict.fromkeys(names, str(home)) | {"no_proxy": "*", "NO_PROXY": "*", "HF_HUB_OFFLINE": "1"}


@contextmanager
def copilot(url, home, settings=(), key="foretype"):
    script = installed("tests/support/clients/node_modules/@github/copilot-language-server/dist/language-server.js")
    variables = dict(re.findall(r"export (\w+)=(.*)", printed_setup("copilot-language-server", "--server", url)))
    variables["GITHUB_COPILOT_TOKEN"] = key
    info = {"name": "tests", "version": "1"}
    options = {"initializationOptions": {"editorInfo": info, "editorPluginInfo": info}}
    with Editor(
        root=home, program=(real_editor("node"), script), initialize=options, **variables, **private(home)
    ) as own:
        assert own.server["serverInfo"]["version"] == "1.367.0"
        changed = {"telemetry": {"telemetryLevel": "off"}, "github": {"copilot": dict(settings)}}
        own.notify("workspace/didChangeConfiguration", {"settings": changed})
        yield own


def asked(editor, text, name, **options):
    buffer = editor.open(text, name, "python")
    document = {"textDocument": {"uri": buffer.uri, "version": 1}}
    return buffer, options | document | {"formattingOptions": {"tabSize": 4, "insertSpaces": True}}


@isolated
def test_copilots_language_server_offers_the_models_text_and_each_file_still_parses(tuned_model, tmp_path):
    with served(tuned_model, deadline_ms=100_000) as server, copilot(server.url, tmp_path) as editor:
        for name, text in PLACES.items():
            buffer, options = asked(editor, text, f"{name}.py")
            after = buffer.accepted(**options)
            print(name, repr(after and after[len(buffer.before) - 20 :][:200]))
            assert after.startswith(buffer.before)
            assert after.endswith(buffer.after)
            assert after[len(buffer.before) : -len(buffer.after)].strip()
            ast.parse(after)
            editor.notify("textDocument/didClose", {"textDocument": {"uri": buffer.uri}})


@pytest.mark.parametrize("is_split", [False, True])
@isolated
def test_copilots_language_server_applies_exactly_our_text(is_split, tiny_folder, tmp_path):
    written = {
        "line": ("sum(items)\n    return 0\n", "sum(items)"),
        "block": ("    area = radius**2\n    return area\n\nx = 1\n", "area = radius**2\n    return area"),
        "brackets": ("len(name),\n        2)\n", "len(name),"),
    }
    with (
        scripted(tiny_folder) as script,
        copilot(script.url, tmp_path, {"internal": {"useSplitContextPrompt": is_split}}) as editor,
    ):
        for name, (script.reply, expected) in written.items():
            buffer, options = asked(editor, PLACES[name], f"{name}.py")
            assert buffer.accepted(**options) == PLACES[name].replace("§", expected)
        script.reply = lambda call: "ab"[call.sampling.choice % 2] + " + 1"
        buffer, options = asked(editor, "def half(number):\n    return §", "invoked.py")
        assert sorted(buffer.texts(kind=1, **options)) == ["    return a + 1", "    return b + 1"]


@pytest.mark.parametrize("key", ["right", "wrong"])
@isolated
def test_copilots_language_server_signs_in_with_a_key(key, tiny_folder, tmp_path):
    with scripted(tiny_folder, api_key=("other", "right")) as script, copilot(script.url, tmp_path, key=key) as editor:
        script.reply = "sum(items)"
        buffer, options = asked(editor, PLACES["line"], "cart.py")
        answer = str(buffer.ask(**options).result(120))
        assert ("sum(items)" in answer, bool(script.calls)) == (key == "right",) * 2


@isolated
def test_typing_on_in_copilot_ends_the_requests_that_it_leaves_open(tiny_folder, tmp_path):
    with scripted(tiny_folder) as script, copilot(script.url, tmp_path) as editor:
        script.reply, script.delay_s = " + ".join(map(str, range(500))), 0.2
        buffer, options = asked(editor, "def total(items):\n    subtotal = §\n", "cart.py")
        for count, key in enumerate("abc", 1):
            buffer.type(key)
            buffer.ask(**options | {"textDocument": {"uri": buffer.uri, "version": buffer.version}})
            wait_until(lambda count=count: len(script.calls) == count)
        wait_until(lambda: [call.state for call in script.calls] == ["stopped", "stopped", "running"])
        assert max(len(call.written) for call in script.calls) < 1000
        script.hurry()


@isolated
def test_tabbys_agent_offers_our_text(tiny_folder, tmp_path):
    agent = installed("tests/support/clients/node_modules/tabby-agent/dist/cli.js")
    with scripted(tiny_folder) as script:
        script.reply = "sum(items)\n    return 0\n"
        (config := tmp_path / ".tabby-client/agent/config.toml").parent.mkdir(parents=True)
        config.write_text(printed_setup("tabby", "--server", script.url))
        with Editor("--lsp", root=tmp_path, program=(real_editor("node"), agent), **private(tmp_path)) as editor:
            buffer = editor.open(PLACES["line"], "cart.py", "python")
            [item] = editor.call("textDocument/completion", buffer.at_cursor)["items"]
    assert item["textEdit"]["newText"] == "sum(items)"


OLD_SDK = """
import json, openai
assert openai.__version__ == "0.28.1"
asked = {"prompt": "import numpy a", "max_tokens": 8, "stop": "\\n"}
texts = [openai.Completion.create(model="any", **asked).choices[0].text]
texts.append("".join(event.choices[0].text for event in openai.Completion.create(engine="any", stream=True, **asked)))
openai.api_base = openai.api_base.removesuffix("/v1")
texts.append(openai.Completion.create(engine="codegen", **asked).choices[0].text)
try:
    openai.Completion.create(model="any", prompt="a", top_p=2)
except openai.error.InvalidRequestError as error:
    texts.append(error.param)
print(json.dumps(texts))
"""


@isolated
def test_both_openai_sdks_complete_stream_and_show_errors(tuned_model, tmp_path):
    import openai

    python = installed(".clients/bin/python")
    with served(tuned_model, api_key=("unused",)) as server:
        variables = dict(re.findall(r"(\w+)=(.*)", printed_setup("openai", "--server", server.url)))
        old = os.environ | private(tmp_path) | variables | {"OPENAI_API_BASE": variables["OPENAI_BASE_URL"]}
        assert json.loads(subprocess.check_output([python, "-c", OLD_SDK], env=old)) == [*["s np"] * 3, "top_p"]
        with openai.OpenAI(base_url=variables["OPENAI_BASE_URL"], api_key="unused") as client:
            asked = {"model": "any", "prompt": "import numpy a", "max_tokens": 8, "stop": "\n"}
            assert client.completions.create(**asked).choices[0].text == "s np"
            assert "".join(event.choices[0].text for event in client.completions.create(stream=True, **asked)) == "s np"
            with pytest.raises(openai.BadRequestError, match="top_p must be"):
                client.completions.create(**asked, top_p=2)


QUESTIONS = [
    {"code": "import numpy as", "choices": ["np", "pd", "numpy as np"], "answer": 0},
    {"code": "def add(a, b):\n    return", "choices": ["b - 1", "a + b", "None"], "answer": 1},
    {"code": "# café ☕\nfor i in", "choices": ["'é☕'", "while", "range(10):"], "answer": 2},
]


@isolated
def test_the_harness_gets_the_log_likelihoods_that_transformers_does(real_model, real_folder, tmp_path):
    harness = installed(".clients/bin/lm_eval")
    (data := tmp_path / "code.jsonl").write_text("".join(json.dumps(question) + "\n" for question in QUESTIONS))
    task = {"task": "code", "dataset_path": "json", "dataset_kwargs": {"data_files": {"test": str(data)}}}
    task |= {"test_split": "test", "output_type": "multiple_choice", "metric_list": [{"metric": "acc"}]}
    task |= {"doc_to_text": "code", "doc_to_choice": "choices", "doc_to_target": "answer"}
    (tmp_path / "code.yaml").write_text(json.dumps(task))
    variables = {"MODEL": str(real_folder), "TASKS": "code", "PATH": f"{harness.parent}:{os.environ['PATH']}"}
    with served(real_model) as server:
        command = printed_setup("lm-eval", "--server", server.url).strip()
        command += " --include_path . --log_samples --output_path results"
        subprocess.run(["sh", "-c", command], cwd=tmp_path, env=os.environ | private(tmp_path) | variables, check=True)

    tokenizer = transformers.AutoTokenizer.from_pretrained(real_folder)
    reference = transformers.AutoModelForCausalLM.from_pretrained(real_folder, dtype=torch.float32)
    [samples] = tmp_path.glob("results/**/samples_*.jsonl")
    differences = []
    for sample in map(json.loads, samples.read_text().splitlines()):
        question = sample["doc"]
        for choice, (score, is_greedy) in zip(question["choices"], sample["filtered_resps"], strict=True):
            ids, start = tokenizer.encode(f"{question['code']} {choice}"), len(tokenizer.encode(question["code"]))
            with torch.no_grad():
                rows = reference(torch.tensor([ids])).logits[0, start - 1 : -1].log_softmax(-1)
            differences.append(abs(float(score) - rows[range(len(rows)), ids[start:]].sum().item()))
            assert str(is_greedy) == str(rows.argmax(-1).tolist() == ids[start:])
    print("largest difference", max(differences))
    assert (len(differences), max(differences) < 1e-3) == (9, True)
