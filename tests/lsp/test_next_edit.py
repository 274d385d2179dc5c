"""Next edits through the real language server: the protocol, stale offers, and a scripted next-edit model."""

import random
import re
from dataclasses import replace

import pytest

from support.editor import Editor, ObservedEditor, offset_of, replaced
from support.next_edits import METHOD, accept, ask, offer, retype, set_text
from support.scripted_model import scripted
from support.seeds import seeds
from support.slots import slot_with
from support.tiny_models import save_with_controls
from support.typist import retyping

FUNCTION = "def area(w, h):\n    print('😀', w)\n    return w * h\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_accepting_brings_the_next_until_the_rename_is_done(newline, mark, editor):
    buffer = editor.open(mark + FUNCTION.replace("\n", newline))
    assert ask(buffer).result(60)["result"] == {"edits": []}
    retype(buffer, "(«w→width»")
    for _ in range(2):
        edit = offer(buffer)
        assert edit["command"]["command"] in editor.server["capabilities"]["executeCommandProvider"]["commands"]
        accept(buffer, edit)
    assert (offer(buffer), buffer.text) == (None, mark + re.sub(r"\bw\b", "width", FUNCTION).replace("\n", newline))


def test_an_added_line_has_the_files_line_ends(editor):
    buffer = editor.open("".join(f"def {name}():\r\n    lock()\r\n    {name}\r\n" for name in "abc"))
    retype(buffer, "lock()\r\n«→    check()\r\n»    a", "lock()\r\n«→    check()\r\n»    b")
    accept(buffer, offer(buffer))
    assert buffer.text.endswith("def c():\r\n    lock()\r\n    check()\r\n    c\r\n")


def test_a_client_that_sends_whole_texts_gets_the_same_offer(editor):
    buffer = editor.open(FUNCTION)
    for buffer.version, (text, _) in enumerate(retyping(FUNCTION, "(«w→width»"), 2):
        target = {"uri": buffer.uri, "version": buffer.version}
        editor.notify("textDocument/didChange", {"textDocument": target, "contentChanges": [{"text": text}]})
    assert offer(buffer)["range"] == {"start": {"line": 1, "character": 16}, "end": {"line": 1, "character": 17}}


def test_an_old_version_a_skipped_place_and_an_excluded_file_get_nothing(editor):
    buffer, secret = editor.open(FUNCTION), editor.open(FUNCTION, "secrets/.env.py")
    retype(buffer, "(«w→width»")
    assert offer(buffer, version=1) is None
    rejected = offer(buffer)
    editor.notify("workspace/executeCommand", {**rejected["command"], "command": "foretype.rejectedEdit"})
    assert offer(buffer)["range"]["start"]["line"] == 2
    retype(buffer, "return «w→width»")
    assert offer(buffer) is None
    retype(secret, "(«w→width»")
    assert offer(secret) is None


def test_only_a_client_that_says_so_is_sent_to_another_file(editor, script, tmp_path):
    options = {"initializationOptions": {"editsOtherFiles": True}}
    with Editor("--server", script.url, root=tmp_path, initialize=options) as ours:
        for client in (editor, ours):
            first, second = client.open("old(1)\nold(2)\n"), client.open("old(3)\n", "other.py")
            retype(first, "«old→new»(1)", "«old→new»(2)")
            assert offer(second)["text"] == "new"
            assert (offer(first) or {}).get("textDocument") == (
                {"uri": second.uri, "version": 1} if client is ours else None
            )


def test_only_a_client_that_shows_plans_gets_one_and_it_holds_ghost_text_back(editor, script, tmp_path):
    script.reply = "_of_box"
    with Editor(
        "--server", script.url, root=tmp_path, initialize={"initializationOptions": {"showsPlans": True}}
    ) as ours:
        ours.wait_ready()
        for client in (editor, ours):
            buffer = client.open(FUNCTION)
            retype(buffer, "(«w→width»")
            reply = ask(buffer).result(60)["result"]
            assert set(reply["edits"][0]) == {"textDocument", "range", "text", "command"}
            assert ("plan" in reply, bool(buffer.texts())) == (client is ours, client is not ours)
        assert buffer.texts(kind=1)
        accept(buffer, reply["edits"][0])
        plan = ask(buffer).result(60)["result"]["plan"]
        assert (plan["number"], plan["total"], len(plan["remaining"])) == (2, 2, 1)


def check_offer(edit, text):
    """In this text, the range must be a whole name in the code, and the offer must be its function's parameter."""
    data = text.encode("utf-16-le")
    start, end = (2 * offset_of(text, edit["range"][side]) for side in ("start", "end"))
    head, old, tail = (part.decode("utf-16-le") for part in (data[:start], data[start:end], data[end:]))
    assert re.fullmatch(r" p\w+[,)\r\n]", head[-1] + old + tail[0])
    assert "#" not in head.rpartition("\n")[2]
    assert old != edit["text"] == re.findall(r"def f\d\((\w+)", head)[-1]


@pytest.mark.parametrize("seed", seeds(6, quick=2))
def test_no_offer_is_applied_to_other_text_than_it_was_made_for(seed, editor):
    """Answers race with later edits. Whichever version an offer names, it must be right for that version's text."""
    rng, newline = random.Random(seed), "\r\n" if seed % 2 else "\n"
    function = "def f#(p#, q):\n    g('😀é#', p#, '👍🏽', p#)  % 😀 p#\n    return p#\n".replace("\n", newline)
    buffer = editor.open("".join(function.replace("#", str(at)).replace("%", "#") for at in range(9)))
    versions, undo, asked, applied = {1: buffer.text}, [], [], 0

    def change(new, *, is_undo=False):
        undo.extend([] if is_undo else [buffer.text])
        set_text(buffer, new, 0)
        versions[buffer.version] = new
        asked.append(ask(buffer))

    for step in range(100):
        text, action = buffer.text, rng.choice(["rename", "rename", "undo", "line", "emoji"])
        if action == "rename":
            name = rng.choice(list(re.finditer(r"(?<=\d\()p\w+", text)))
            change(text[: name.start()] + f"p{step}x" + text[name.end() :])
        elif action == "undo" and undo:
            change(undo.pop(), is_undo=True)
        else:
            at = rng.choice(list(re.finditer("def " if action == "line" else "😀", text))).start()
            change(text[:at] + (f"# 😀{newline}" if action == "line" else "👍🏽") + text[at:])
        while rng.random() < 0.9 and (edit := offer(buffer)):
            assert edit["textDocument"]["version"] == buffer.version
            check_offer(edit, buffer.text)
            change(replaced(buffer.text, edit["range"], edit["text"]))
            applied += 1
    for edit in (edit for answer in asked for edit in answer.result(60)["result"]["edits"]):
        check_offer(edit, versions[edit["textDocument"]["version"]])
    assert applied > 10


SEED = ["<[fim-suffix]>", "<[fim-prefix]>", "<[fim-middle]>"]
CONTROLS = {"sweep": ["<|file_sep|>"], "zeta1": ["<|file_sep|>"], "zeta2": SEED, "zeta2.1": SEED}
REPLIES = {
    "sweep": "{}",
    "zeta1": "```app.py\n<|editable_region_start|>\n{}<|editable_region_end|>\n```",
    "zeta2": "{}>>>>>>> UPDATED\n",
    "zeta2.1": "<|marker_1|>{}<|marker_2|>",
}
BEFORE = "def total(items):\n    amount = 0\n    for item in items:\n        amount += item\n    return amount\n"
AFTER = BEFORE.replace("(items)", "(items, tax)")


@pytest.fixture(scope="module", params=CONTROLS)
def edit_server(request, tmp_path_factory):
    with scripted(save_with_controls(tmp_path_factory.mktemp("edit"), CONTROLS[request.param])) as script:
        model = replace(script.service.code.model, edit_format=request.param if "1" in request.param else "")
        script.service.edit, script.format = slot_with(model), request.param
        with ObservedEditor("--server", script.url, "--no-index") as script.editor:
            script.editor.wait_ready()
            yield script


@pytest.fixture
def model(edit_server, tmp_path):
    edit_server.every_call.clear()
    with edit_server.editor.workspace(tmp_path):
        yield edit_server


def answered(model, reply, text=BEFORE, change="(items«→, tax»)"):
    model.reply = REPLIES[model.format].format(reply)
    buffer = model.editor.open(text)
    retype(buffer, change)
    return buffer, offer(buffer)


def test_the_model_sees_its_format_and_its_reply_becomes_the_smallest_edit(model):
    buffer, edit = answered(
        model, AFTER.replace("return amount", "return amount * tax").replace("\n    for", "<|user_cursor|>\n    for")
    )
    assert (edit["text"], edit["range"]["start"]) == (" * tax", {"line": 4, "character": 17})
    [call] = model.calls
    names = model.prompt_format.control_ids
    prompts = {
        "sweep": "app.py.diff\noriginal:\ndef total(items):\nupdated:\ndef total(items, tax):\n"
        f"original/app.py\n{BEFORE}current/app.py\n{AFTER}updated/app.py\n",
        "zeta2": "\n<filename>edit_history\n--- a/app.py\n+++ b/app.py\n@@ -1,1 +1,1 @@\n-def total(items):\n"
        f"+def total(items, tax):\n\n<filename>app.py\n<<<<<<< CURRENT\n"
        f"{AFTER.replace('tax', 'tax<|user_cursor|>')}=======\n",
        "zeta1": "### Instruction:\nYou are a code completion assistant and your task is to analyze user edits and "
        "then rewrite an excerpt that the user provides, suggesting the appropriate edits within the excerpt, taking "
        "into account the cursor location.\n\n### User Edits:\n\nUser edited app.py:\n```diff\n@@ -1,1 +1,1 @@\n"
        "-def total(items):\n+def total(items, tax):\n\n```\n\n### User Excerpt:\n\n```app.py\n"
        f"<|editable_region_start|>\n{AFTER.replace('tax', 'tax<|user_cursor_is_here|>')}<|editable_region_end|>\n"
        "```\n\n### Response:\n",
        "zeta2.1": "\n<filename>edit_history\n--- a/app.py\n+++ b/app.py\n@@ -1,1 +1,1 @@\n-def total(items):\n"
        "+def total(items, tax):\n\n<filename>app.py\n"
        f"<|marker_1|>{AFTER.replace('tax', 'tax<|user_cursor|>').rstrip()}<|marker_2|>\n",
    }
    assert call.prompt == prompts[model.format]
    controls = [id_ for id_ in call.built.ids if id_ in names.values()]
    assert controls == [names[name] for name in CONTROLS[model.format]] * {"sweep": 4, "zeta1": 0}.get(model.format, 1)
    assert model.prompt_format.tokenizer.decode(call.built.following) == buffer.text


@pytest.mark.parametrize(
    "reply",
    [
        AFTER,
        "",
        "NO_EDITS",
        "def total(items, tax):\n    pass\n",
        BEFORE,
        AFTER.replace("amount = 0", "amount = ("),
        AFTER + "# <|editable_region_start|>\n",
        AFTER + "# =======\n",
        AFTER + "x = 1\n" * 200,
    ],
    ids=["same", "empty", "no-edits", "deletes", "undoes", "broken", "marker", "conflict", "cut-off"],
)
def test_a_useless_or_harmful_reply_is_dropped(reply, model):
    assert answered(model, reply)[1] is None
    assert len(model.calls) == 1


def test_the_model_is_asked_only_if_the_rules_have_nothing_and_never_sees_a_secret(model):
    retype(model.editor.open("KEY=1\n", ".env"), "KEY=«1→hunter2»")
    key = "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----"
    retype(model.editor.open(f'KEY = """{key}"""\n', "tls.py"), f"«{key}→»")
    buffer, edit = answered(model, "", change="«amount→sum_» = 0")
    assert (edit["text"], model.calls) == ("sum_", [])
    model.editor.call("workspace/executeCommand", {"command": "foretype.dismissedPlan"})
    retype(buffer, "(items«→, tax»)")
    offer(buffer)
    assert "hunter2" not in model.calls[0].prompt


def test_a_key_that_is_waiting_does_not_wait_for_the_model(model):
    buffer = model.editor.open(BEFORE)
    retype(buffer, "(items«→, tax»)")
    assert model.editor.call(METHOD, buffer.at_cursor | {"rulesOnly": True}) == {"edits": []}
    assert model.calls == []
