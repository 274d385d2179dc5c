"""What the editor's other language servers say, through the real language server. The test plays those servers."""

import re

import pytest

from support.commands import wait_until
from support.editor import LATER, ObservedEditor, position_after, replaced
from support.next_edits import ask, retype, set_text
from support.repositories import repository

ASK = "foretype/ask"
OPTIONS = {"finishesRefactors": True, "editsOtherFiles": True, "showsPlans": True, "warmOnOpen": False}
BOX = "class Box:\n    def §size(self):\n        return 1\n\n\ndef own(box):\n    return box.size()\n"
USE = "def total(things):\n    return '😀', things[0].size(), other.size\n"


@pytest.fixture(scope="module")
def shared_editor(shared_server):
    options = {"initializationOptions": OPTIONS}
    with shared_server.scripted():
        client = ObservedEditor("--server", shared_server.listener.url, "--no-index", initialize=options)
        with client:
            client.wait_ready()
            yield client


@pytest.fixture
def box(editor):
    """A buffer with the cursor on a method. Only another language server can tell that `use.py` calls it."""
    repository(editor.root, {"box.py": BOX.replace("§", ""), "use.py": USE})
    editor.answers[ASK] = lambda _: LATER
    return editor.open(BOX, "box.py")


def span_of(text, found):
    return {"start": position_after(text[: found.start()]), "end": position_after(text[: found.end()])}


def references(root, *names):
    """Lists each `size(` in these files, as they are on disk."""
    texts = {name: (root / name).read_bytes().decode("utf-8-sig") for name in ("box.py", *names)}
    found = ((name, one) for name, text in texts.items() for one in re.finditer(r"size(?=\()", text))
    return {"locations": [{"uri": (root / name).as_uri(), "range": span_of(texts[name], one)} for name, one in found]}


def question(editor, count=1):
    """Gives the id of a question of the language server's, once it has been asked."""
    wait_until(lambda: len(editor.said(ASK)) >= count)
    return [message["id"] for message in editor.heard if message["method"] == ASK][count - 1]


def rest(buffer):
    buffer.editor.notify("foretype/cursor", buffer.at_cursor)
    return question(buffer.editor)


def answer(editor, question_id, result):
    editor.reply(question_id, result=result)
    editor.wait_idle()


def places(buffer):
    return ask(buffer).result(60)["result"].get("plan", {}).get("remaining", [])


def changed_lines(buffer):
    """Gives the line of each place as it would read, beside its file's name."""
    found = []
    for place in places(buffer):
        name = place["textDocument"]["uri"].removeprefix(buffer.editor.root.as_uri() + "/")
        text = buffer.text if "lines" not in place else (buffer.editor.root / name).read_bytes().decode("utf-8-sig")
        line = replaced(text, place["range"], place["text"]).splitlines()[place["range"]["start"]["line"]]
        found.append((name, line.strip()))
    return found


RENAMED = [("box.py", "return box.weight()"), ("use.py", "return '😀', things[0].weight(), other.size")]


@pytest.mark.parametrize("saved", [USE, USE.replace("\n", "\r\n"), "\ufeff" + USE.replace("\n    ", " ")], ids=repr)
def test_a_rename_reaches_the_references_in_a_closed_file_and_leaves_the_disk_alone(saved, box, editor):
    (editor.root / "use.py").write_bytes(saved.encode())
    answer(editor, rest(box), references(editor.root, "use.py"))
    retype(box, "def «size→weight»")
    assert [(name, line[line.index("return") :]) for name, line in changed_lines(box)] == RENAMED
    assert (editor.root / "use.py").read_bytes() == saved.encode()


def test_columns_in_bytes_are_understood(box, editor):
    found = references(editor.root, "use.py")
    for position in found["locations"][-1]["range"].values():
        position["character"] += 2
    answer(editor, rest(box), found | {"encoding": "utf-8"})
    retype(box, "def «size→weight»")
    assert changed_lines(box) == RENAMED


def test_a_late_answer_is_moved_along_with_the_edits_since_and_is_announced(box, editor):
    asked = rest(box)
    retype(box, "«→import os\n\n»class Box", "def «size→weight»")
    assert changed_lines(box) == []
    answer(editor, asked, references(editor.root, "use.py"))
    assert editor.said("foretype/planChanged")
    assert changed_lines(box) == RENAMED


def test_a_reference_that_the_user_has_rewritten_since_is_dropped(box, editor):
    asked = rest(box)
    retype(box, "return «box→path»", "def «size→weight»")
    answer(editor, asked, references(editor.root, "use.py"))
    assert changed_lines(box) == RENAMED[1:]


def test_while_a_question_hangs_there_are_suggestions_and_plans(script, box, editor):
    script.reply = "_of"
    rest(box)
    other = editor.open("def area(w):\n    return w\ntotal = area§\n", "area.py")
    assert other.texts(kind=1)[0] == "_of"
    retype(other, "(«w→width»")
    assert changed_lines(other) == [("area.py", "return width")]


@pytest.mark.parametrize(
    "outcome",
    [
        {"error": {"code": -32603, "message": "The server has crashed."}},
        {"result": None},
        {"result": {"locations": "none"}},
        {"result": {"locations": [{"uri": "file:///", "range": {}}]}},
    ],
)
def test_a_failed_or_garbled_answer_changes_nothing(outcome, box, editor):
    editor.reply(rest(box), **outcome)
    editor.wait_idle()
    retype(box, "def «size→weight»")
    assert changed_lines(box) == []


@pytest.mark.parametrize("is_before_answer", [True, False])
@pytest.mark.parametrize("text", ["# new\n" + USE, USE.replace("things[0]", "all_things[0]"), ""], ids=repr)
def test_an_answer_for_an_older_version_of_a_file_gives_no_place_in_it(text, is_before_answer, box, editor):
    found = references(editor.root, "use.py")
    if is_before_answer:
        (editor.root / "use.py").write_text(text)
    answer(editor, rest(box), found)
    (editor.root / "use.py").write_text(text)
    retype(box, "def «size→weight»")
    assert changed_lines(box) == RENAMED[:1]


def test_a_plan_drops_a_file_that_changes_on_disk(box, editor):
    answer(editor, rest(box), references(editor.root, "use.py"))
    retype(box, "def «size→weight»")
    assert changed_lines(box) == RENAMED
    (editor.root / "use.py").write_text("# new\n" + USE)
    assert changed_lines(box) == RENAMED[:1]


def test_excluded_generated_and_linked_files_are_never_changed(box, editor):
    others = {"ignored.py": USE, "private.py": USE, "stubs.py": "# @generated\n" + USE}
    repository(editor.root, others | {".gitignore": "ignored.py", ".foretypeignore": "private.py"})
    (editor.root / "link.py").symlink_to("private.py")
    answer(editor, rest(box), references(editor.root, "use.py", "link.py", *others))
    retype(box, "def «size→weight»")
    assert changed_lines(box) == RENAMED


def test_a_name_that_a_dependency_shares_is_not_renamed_on_that_servers_word(box, editor):
    repository(editor.root, {"node_modules/tool/base.py": USE})
    answer(editor, rest(box), references(editor.root, "use.py", "node_modules/tool/base.py"))
    retype(box, "def «size→weight»")
    assert changed_lines(box) == []


def test_an_added_parameter_leads_to_a_blank_at_which_ghost_text_shows(script, box, editor):
    answer(editor, rest(box), references(editor.root))
    retype(box, "(self«→, unit»)")
    reply = ask(box).result(60)["result"]
    [place] = reply["plan"]["remaining"]
    assert (place["kind"], place["title"], place["text"]) == ("blank", "unit", "")
    editor.call("workspace/executeCommand", reply["edits"][0]["command"])
    box.before, box.after, script.reply = box.text[:-2], box.text[-2:], "metres)\n"
    assert (places(box), box.texts(kind=1)[0].rstrip(")")) == ([], "metres")


@pytest.mark.parametrize(("call", "typed"), [("size(\n1,\n)", "2,"), ("size(1)", ", 2")])
def test_the_plan_goes_on_once_the_argument_is_written(call, typed, editor):
    buffer = editor.open(f"def size(a):\n    pass\n{call}\nsize(3)\n")
    retype(buffer, "(a«→, b»)")
    first = places(buffer)[0]
    buffer.before, buffer.after = (part := replaced(buffer.text, first["range"], "§").partition("§"))[0], part[2]
    buffer.type(first["text"])
    assert places(buffer) == []
    buffer.type(typed.removeprefix(first["text"]))
    assert [place["title"] for place in places(buffer)] == ["b"]


def report(buffer, word, version=None):
    problem = {"range": span_of(buffer.text, re.search(word, buffer.text)), "severity": 1, "message": f"No {word}"}
    document = {"uri": buffer.uri, "version": version or buffer.version}
    buffer.editor.notify("foretype/problems", {"textDocument": document, "problems": [problem]})


def fix(buffer, old, new, **more):
    edit = {"range": span_of(buffer.text, re.search(old, buffer.text)), "newText": new}
    return {"kind": "quickfix", "isPreferred": True, "edit": {"changes": {buffer.uri: [edit]}}} | more


@pytest.fixture
def typed(editor):
    """A buffer in which the user has just typed a line that has a problem."""
    editor.answers[ASK] = lambda _: LATER
    buffer = editor.open("const colour = 1;\n", "app.ts")
    retype(buffer, ";\n«→paint(color);»")
    return buffer


def test_the_one_preferred_fix_is_offered(typed, editor):
    report(typed, "color")
    actions = [fix(typed, "color", "colour"), fix(typed, "^", "// @ts-nocheck\n", isPreferred=False)]
    answer(editor, question(editor), {"actions": actions})
    assert changed_lines(typed) == [("app.ts", "paint(colour);")]


@pytest.mark.parametrize("case", ["two", "unpreferred", "command", "other file", "deletion", "syntax", "cut word"])
def test_any_other_fix_is_left_to_the_user(case, typed, editor):
    good = fix(typed, "color", "colour")
    elsewhere = {"changes": good["edit"]["changes"] | {typed.uri + "x": good["edit"]["changes"][typed.uri]}}
    actions = {
        "two": [good, fix(typed, "color", "colon")],
        "unpreferred": [good | {"isPreferred": False}],
        "command": [good | {"command": {"command": "install.package"}}],
        "other file": [good | {"edit": elsewhere}],
        "deletion": [fix(typed, r"paint\(color\);", "")],
        "syntax": [fix(typed, "color", "colour(")],
        "cut word": [fix(typed, r"nt\(co", "colour")],
    }
    report(typed, "color")
    answer(editor, question(editor), {"actions": actions[case]})
    assert changed_lines(typed) == []


def test_a_fix_that_a_keystroke_overtakes_is_dropped(typed, editor):
    report(typed, "color")
    asked, action = question(editor), fix(typed, "color", "colour")
    set_text(typed, typed.text.replace("paint", "a.b.c"), len(typed.text))
    editor.answers[ASK] = lambda _: None
    answer(editor, asked, {"actions": [action]})
    assert changed_lines(typed) == []


def test_problems_of_an_older_version_ask_nothing(typed, editor):
    report(typed, "color", version=typed.version - 1)
    editor.call("checkStatus")
    editor.call("test/cancelAll")
    assert editor.said(ASK) == []


@pytest.mark.parametrize(("modules", "titles"), [(["art"], ["import { paint } from 'art'"]), (["art", "walls"], [])])
def test_another_servers_import_is_offered_if_it_is_the_only_one(modules, titles, typed, editor):
    report(typed, "paint")
    actions = [fix(typed, "^", f"import {{ paint }} from '{module}';\n", isPreferred=False) for module in modules]
    answer(editor, question(editor), {"actions": actions})
    assert [place["title"] for place in places(typed)] == titles
