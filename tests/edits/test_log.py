import random

from foretype.edits.log import MAX_EDITS, Edit, EditLog

from support.typist import Typist

TEXT = "one = 1\ntwo = 2\nthree = 3\n"


def logged(typist):
    return [(edit.row, edit.before, edit.after) for edit in typist.log.edits]


def test_keystrokes_merge_into_one_edit_for_each_place_and_follow_their_lines():
    typist = Typist({"a.py": TEXT}).type("«three→drei»", "«two→zwei»", "«→a = 0\nb = 0\n»one")
    assert logged(typist) == [
        (4, ("three = 3",), ("drei = 3",)),
        (3, ("two = 2",), ("zwei = 2",)),
        (0, (), ("a = 0", "b = 0")),
    ]


def test_going_back_into_new_code_begins_another_edit():
    typist = Typist({"a.py": ""}).type("«→a = 0\nb = a\nc = a\n»", "«a→z» = 0")
    assert logged(typist)[-1] == (0, ("a = 0",), ("z = 0",))


def test_changing_a_pasted_line_begins_another_edit():
    typist = Typist({"a.py": ""})
    typist.set(TEXT)
    assert logged(typist.type("«one→1»"))[-1] == (0, ("one = 1",), ("1 = 1",))


def test_each_of_several_cursors_has_its_own_edit():
    log = EditLog()
    for old, new in (("a", "ab"), ("ab", "abc")):
        log.begin_keystroke()
        for row in (7, 2):
            log.add(Edit("f", row, (old,), (new,)))
    assert [(edit.row, edit.before, edit.after) for edit in log.edits] == [(7, ("a",), ("abc",)), (2, ("a",), ("abc",))]


def test_undoing_takes_the_edits_out_one_by_one():
    typist, versions = Typist({"a.py": TEXT}), []
    for change in ("«one→eins»", "«three→drei»", "two = 2\n«→new = 0\n»"):
        versions.append(typist.text)
        typist.type(change)
    for left in (2, 1, 0):
        typist.set(versions.pop())
        assert len(typist.log.edits) == left


def test_the_log_is_bounded_and_leaves_out_a_long_paste():
    log = EditLog()
    for row in range(3 * MAX_EDITS):
        log.add(Edit("f", row, ("a",), ("b",)))
    log.add(Edit("f", 0, (), ("pasted",) * 1000))
    assert [edit.row for edit in log.edits] == list(range(1000 + 2 * MAX_EDITS, 1000 + 3 * MAX_EDITS))


def test_the_latest_edit_always_describes_the_text():
    rng = random.Random(0)
    for _ in range(300):
        typist = Typist({"a.py": "".join(f"line {number}\n" for number in range(6))})
        at = 0
        for _ in range(20):
            at = rng.randint(0, len(typist.text)) if rng.random() < 0.3 else min(at, len(typist.text))
            key, earlier = rng.choice(["x", "y", "\n", "", "p\nq"]), typist.log.edits
            typist.set(typist.text[:at] + key + typist.text[at + rng.choice([0, 0, 1, 9]) :])
            at += len(key)
            if len(typist.log.edits) >= len(earlier) and typist.log.edits != earlier:
                assert typist.log.edits[-1].is_intact(tuple(typist.text.split("\n")))
