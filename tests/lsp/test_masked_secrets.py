"""Secrets in ordinary source, through the real language server: none is sent, and no mask reaches a file.

These tests know nothing of a mask's form. They learn it from what is sent.
"""

import json
import random
import re

import pytest

from support.commands import foretype, wait_until
from support.editor import Editor, ObservedEditor, position_after, replaced
from support.made_up_secrets import FILES, leaked, nameless, samples, token
from support.repositories import write
from support.scripted_model import scripted
from support.seeds import seeds
from support.slots import slot_with
from support.tiny_models import save_with_controls
from support.upstream import forwarding, stream

TOKEN, VALUE = token(), nameless()


def recording(bodies):
    """The server masks too, so only the bodies that it receives show what the language server did."""

    def guard(app):
        async def recorded(scope, receive, send):
            async def heard():
                message = await receive()
                bodies.append(message.get("body", b"").decode(errors="replace"))
                return message

            await app(scope, heard, send)

        return recorded

    return guard


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, bodies = save_with_controls(tmp_path_factory.mktemp("model"), ["<|file_sep|>"]), []
    with scripted(folder, guard=recording(bodies), chat_template="chatml") as script:
        script.service.edit, script.bodies, script.chars = slot_with(script.service.code.model), bodies, 4
        with ObservedEditor("--server", script.url, "--menu") as script.editor:
            script.editor.wait_ready()
            yield script


@pytest.fixture
def model(server, tmp_path):
    server.every_call.clear()
    server.bodies.clear()
    server.reply = ""
    with server.editor.workspace(tmp_path):
        yield server


def sent(model):
    return "".join(model.bodies)


def mask_in(prompt, lead='TOKEN = "'):
    return re.findall(rf'{re.escape(lead)}([^"]+)"', prompt)[-1]


def chat(buffer, task, instruction="Tidy it", rows=None, **more):
    start, end = ({"line": row, "character": 0} for row in rows or (0, buffer.text.count("\n")))
    params = {"task": task, "instruction": instruction, "textDocument": {"uri": buffer.uri}}
    return buffer.editor.send("foretype/chat", params | {"range": {"start": start, "end": end}} | more).result(60)


def code_in(call):
    """A suggestion that is fetched in the background may arrive among a chat's calls. Its prompt has no such block."""
    blocks = re.findall(r"(?s)```python\n(.*?)```", call.prompt)
    return blocks[-1] if blocks else ""


def edit_and_ask(buffer, old, new):
    buffer.before, _, buffer.after = buffer.text.partition(old)
    buffer.before += old
    buffer.type(new, erase=len(old))
    return buffer.editor.call("textDocument/copilotInlineEdit", buffer.at_cursor)["edits"]


def region_in(call):
    return re.findall(r"(?s)current/[\w.]+\n(.*)updated/", call.prompt)[-1]


def test_no_secret_of_any_kind_in_any_language_reaches_the_upstream(tiny_folder, tmp_path):
    drawn = samples(seed=1)
    assert (len(drawn) >= 50, len(FILES) >= 10) == (True, True)
    with forwarding(tiny_folder) as upstream, Editor("--server", str(upstream.http.base_url), root=tmp_path) as editor:
        upstream.answer = lambda body: stream("")
        editor.wait_ready()
        for number, sample in enumerate(drawn):
            editor.open(f"{sample.text}\nmarker_{number} §", f"{number}/{sample.name}").items(kind=1)
        prompts = "\n".join(str(body["prompt"]) for body in upstream.asked)
    assert all(f"marker_{number}" in prompts for number in range(len(drawn)))
    assert leaked([secret for sample in drawn for secret in sample.secrets], prompts) == []


@pytest.mark.parametrize("layout", ["{}\n§", "\ufeff§\r\n{}\r\n"], ids=["prefix", "suffix with CRLF"])
def test_no_secret_leaves_the_language_server_but_the_code_around_it_does(layout, model):
    drawn = samples(seed=2)
    for number, sample in enumerate(drawn):
        text = sample.text.replace("\n", "\r\n") if "\r" in layout else sample.text
        model.editor.open(layout.format(text), f"{number}/{sample.name}").items(kind=1)
    assert leaked([secret for sample in drawn for secret in sample.secrets], sent(model)) == []
    assert "@db.internal:5432/shop" in sent(model)


def test_a_secret_is_masked_while_it_is_typed_and_where_the_cursor_splits_it(model):
    model.reply = '"'
    buffer = model.editor.open('remote = connect("§')
    for key in TOKEN:
        buffer.type(key)
        buffer.items(kind=1)
    assert TOKEN[:10] not in sent(model)
    split = model.editor.open(f'api_key = "{VALUE[:20]}§{VALUE[20:]}"\n', "split.py")
    assert split.items(kind=1) == []
    assert leaked([VALUE], sent(model)) == []


def test_a_secret_is_masked_where_its_name_is_out_of_view(model, tmp_path):
    far = nameless(1)
    lines = "".join(f"step_{number} = {number}\n" for number in range(9000))
    model.editor.open(f'api_key = "{far}"\n{lines}send("{far}")\n§', "long.py").items(kind=1)
    body = "    session = open_session(order.shop)\n    session.add(order)\n"
    write(tmp_path, {"store.py": f'API_KEY = "{VALUE}"\n{lines[:900]}\ndef save(order):\n{body}    sign("{VALUE}")\n'})
    buffer = model.editor.open(f"def save(order):\n{body}    §")
    wait_until(lambda: buffer.items(kind=1) == [] and "sign(" in sent(model))
    assert "send(" in sent(model)
    assert leaked([far, VALUE], sent(model)) == []


def test_another_files_secret_is_masked_and_the_prompt_only_grows_as_the_user_types(model, tmp_path):
    model.editor.open(f'TOKEN = "{TOKEN}"\n§', "settings.py").type("DEBUG = 1")
    buffer = model.editor.open(f'from settings import TOKEN\npassword = "{VALUE}"\n§')
    for key in "print(":
        buffer.type(key)
        buffer.items()
    first, *_, last = (call.prompt for call in model.calls)
    assert last.startswith(first)
    assert leaked([TOKEN, VALUE], sent(model)) == []
    assert mask_in(first.partition("from settings")[0])


def test_a_suggestion_keeps_its_whole_lines_before_a_mask(model):
    model.reply = lambda call: f'retries = 3\n    other = "{mask_in(call.prompt)}"\n    return other\n'
    assert model.editor.open(f'TOKEN = "{TOKEN}"\ndef main():\n    §').texts(kind=1) == ["retries = 3"]
    model.reply = lambda call: f'options = {{\n        "token": "{mask_in(call.prompt)}",\n    }}\n'
    assert model.editor.open(f'TOKEN = "{TOKEN}"\ndef main():\n    §', "b.py").texts(kind=1) == []


def test_a_file_may_itself_have_what_looks_like_a_mask(model):
    model.editor.open(f'TOKEN = "{TOKEN}"\nx = §').items(kind=1)
    mask = mask_in(model.calls[-1].prompt)
    text = f'TOKEN = "{TOKEN}"\nlabel = "{mask}"\n'
    model.reply = f'"{mask}"\n'
    assert model.editor.open(f"{text}x = §", "b.py").texts(kind=1) == [f'"{mask}"']
    model.reply = lambda call: f"```python\n{code_in(call)}x = 1\n```"
    assert chat(model.editor.open(text, "c.py"), "rewrite")["result"]["change"]["text"] == f"{text}x = 1"
    assert TOKEN not in sent(model)


def test_a_rewrite_keeps_each_secret_and_is_refused_if_one_is_lost_or_mangled(model):
    buffer = model.editor.open(f'TOKEN = "{TOKEN}"\napi_key = (\n    "{VALUE}"\n)\n')
    model.reply = lambda call: f"```python\n{code_in(call).replace('api_key', 'key')}```"
    result = chat(buffer, "rewrite", partialResultToken="t")["result"]
    assert result["change"]["text"] == buffer.text.replace("api_key", "key").rstrip()
    shown = "".join(one["value"]["text"] for one in model.editor.said("$/progress") if one["token"] == "t")
    assert shown == result["text"] == f"```python\n{result['change']['text']}\n```"
    for mangled in (lambda mask: "", str.lower, lambda mask: mask[:-1], lambda mask: f"{mask}x"):
        model.reply = lambda call, change=mangled: code_in(call).replace(mask := mask_in(call.prompt), change(mask))
        assert "holds a secret" in chat(buffer, "rewrite")["error"]["message"]
    assert leaked([TOKEN, VALUE], sent(model)) == []


def test_a_rewrite_that_swaps_two_secrets_is_refused_and_one_that_reorders_their_lines_is_not(model):
    lines = [f'TOKEN = "{TOKEN}"', f'OTHER = "{token(1)}"']
    buffer = model.editor.open("\n".join(lines) + "\n")

    def masks(call):
        return mask_in(call.prompt), mask_in(call.prompt, 'OTHER = "')

    model.reply = lambda call: 'TOKEN = "{1}"\nOTHER = "{0}"'.format(*masks(call))
    assert "holds a secret" in chat(buffer, "rewrite")["error"]["message"]
    model.reply = lambda call: 'OTHER = "{1}"\nTOKEN = "{0}"'.format(*masks(call))
    assert chat(buffer, "rewrite")["result"]["change"]["text"] == "\n".join(reversed(lines))


def test_a_rewrite_copies_no_secret_from_an_earlier_turn_into_the_file(model):
    history = [{"role": "user", "text": f'What is TOKEN = "{TOKEN}"?'}, {"role": "assistant", "text": "A token."}]
    model.reply = lambda call: f'```python\nlabel = "{mask_in(call.prompt)}"\n```'
    assert "copy a secret" in chat(model.editor.open('label = ""\n'), "rewrite", history=history)["error"]["message"]


def test_chat_masks_the_question_named_files_and_earlier_turns(model, tmp_path):
    named, asked = token(3), token(4)
    write(tmp_path, {"other.py": f'remote = "{named}"\n'})
    buffer = model.editor.open(f'api_key = (\n    "{VALUE}"\n)\n')
    model.reply = lambda call: f"It is {code_in(call)}"
    answer = chat(buffer, "ask", f"Is this like {asked} or @other.py?", rows=(1, 2))["result"]
    assert VALUE in answer["text"]
    model.editor.notify("textDocument/didClose", {"textDocument": {"uri": buffer.uri}})
    history = [{"role": "user", "text": answer["question"]}, {"role": "assistant", "text": answer["text"]}]
    model.editor.call("foretype/chat", {"task": "ask", "instruction": "Why?", "history": history})
    assert "It is" in model.calls[-1].prompt
    assert leaked([named, asked, VALUE], sent(model)) == []


def test_a_written_test_has_neither_the_secret_nor_its_mask(model):
    model.reply = lambda call: f'```python\nassert TOKEN == "{mask_in(call.prompt)}"\n```'
    answer = chat(model.editor.open(f'TOKEN = "{TOKEN}"\n'), "test")["result"]
    assert answer["text"] == 'assert TOKEN == "changeme"\n'


def test_a_next_edit_sees_no_secret_old_or_new_and_leaves_it_as_it_is(model):
    buffer = model.editor.open(f'api_key = (\n    "{VALUE}"\n)\nsend("{TOKEN}", 1)\n')
    model.reply = lambda call: region_in(call).replace("send(", "post(").replace(", 1)", ", 2)")
    [edit] = edit_and_ask(buffer, VALUE, new := nameless(5))
    assert replaced(buffer.text, edit["range"], edit["text"]) == f'api_key = (\n    "{new}"\n)\npost("{TOKEN}", 2)\n'
    assert leaked([TOKEN, VALUE, new], sent(model)) == []


def test_the_chat_command_masks_piped_text_and_prints_no_mask(model):
    model.reply = lambda call: f"Remove {mask_in(call.prompt)} now."
    done = foretype("chat", "Review this", "--server", model.url, stdin=f'+TOKEN = "{TOKEN}"\n'.encode())
    assert done.stdout.decode().strip() == f"Remove {TOKEN} now."
    assert TOKEN not in sent(model)


def test_eval_sends_another_server_no_secret(model, tmp_path):
    write(tmp_path, {"app.py": f'TOKEN = "{TOKEN}"\n' + "total = sum(map(len, items))\n" * 5})
    assert foretype("eval", tmp_path / "app.py", "--url", model.url, "--places", 4, cwd=tmp_path).returncode == 0
    assert "TOKEN = " in sent(model)
    assert leaked([TOKEN], sent(model)) == []


@pytest.mark.parametrize("seed", seeds(3, quick=1))
def test_no_mask_ever_reaches_a_file(seed, model):
    """The model copies a mask, whole or in part, to random places. We take every offer, and what would follow it."""
    rng, masks, files = random.Random(seed), set(), []

    def copied(call):
        masks.add(mask := mask_in(call.prompt))
        part = rng.choice([mask, mask, mask[: rng.randint(4, len(mask))], f"my_{mask}", mask.lower(), "plain"])
        return rng.choice(['send("{}")', 'a = 1\nb = "{}"', "b = {}", "c = 2  # {}", 'd = [\n    "{}",\n]']).format(
            part
        )

    for number in range(36):
        route, text = number % 3, f'TOKEN = "{token(number)}"\nlimit = 1\n'
        if route == 0:
            model.reply = copied
            cursor = rng.choice(["§", "if limit:\n    §", "print(§)", f'print(§, "{token(number)}")'])
            buffer = model.editor.open(text + cursor, f"{number}.py")
            for _ in range(3):  # Each later request may be answered by the cache, or by a prefetch.
                items = buffer.items(kind=rng.choice([1, 2]))
                files += [replaced(buffer.text, item["range"], item["insertText"]) for item in items]
                doc = {"uri": buffer.uri, "position": position_after(buffer.before)}
                files.append(json.dumps(model.editor.call("getCompletions", {"doc": doc})))
                files.append(json.dumps(model.editor.call("textDocument/completion", buffer.at_cursor)))
                buffer.type(items[0]["insertText"][: rng.randint(1, 30)] if items else "\n")
        elif route == 1:
            model.reply = lambda call: f"```python\n{code_in(call)}{copied(call)}\n```"
            answer = chat(model.editor.open(text, f"{number}.py"), rng.choice(["rewrite", "fix", "test"]))
            files += [(result["change"] or result)["text"] for result in filter(None, [answer.get("result")])]
        else:
            model.reply = lambda call: f"{region_in(call)}{copied(call)}\n"
            buffer = model.editor.open(text, f"{number}.py")
            files += [edit["text"] for edit in edit_and_ask(buffer, "limit = 1", "limit = max(1, 2)")]
    assert any("plain" in file or "a = 1" in file for file in files)
    starts = {mask[:4].lower() for mask in masks}
    assert [file for file in files if any(start in file.lower() for start in starts)] == []
