"""Changed signatures, which are carried to calls and overrides."""

import inspect
import random

import pytest

from support.project_typist import ProjectTypist, check_project

CASES = {
    "a removed parameter": """
--- mail.py
def send(to«, retries→», body=""):
    pass
--- use.py
from mail import send
send(a⟦, 3→⟧)
send(a⟦, 3→⟧, "text")
send(a⟦, retries=3→⟧, body="text")
send(
    a,
⟦    3,
→⟧)
""",
    "reordered parameters, once each, also in nested calls": """
--- span.py
def span(«low, high→high, low»):
    pass
span(⟦1, 2→2, 1⟧)
span(⟦span(1, 2), 3→3, span(2, 1)⟧)
span(low=1, high=2)
span(⟦1, high=2→high=2, low=1⟧)
""",
    "a renamed parameter's keywords and overrides": """
--- base.py
class Base:
    def send(self, «to→address»):
        return ⟦to→address⟧
--- mail.py
from base import Base
class Mail(Base):
    def send(self, ⟦to→address⟧):
        return super().send(⟦to→address⟧=⟦to→address⟧)
Mail().send(⟦to→address⟧=1)
print(to=1)
""",
    "an added parameter takes a variable of its name, or else waits for the user": """
--- mail.py
def send(to«→, timeout»):
    pass
--- use.py
from mail import send
def first(timeout):
    send(1⟦→, timeout⟧)
def second():
    send(2⟦→, USER⟧)
    send(to=3⟦→, timeout=USER⟧)
""",
    "an optional parameter at the end changes no call": """
--- mail.py
def send(to«→, timeout=5»):
    pass
def use(timeout):
    send(1)
""",
    "a constructor and its subclasses": """
--- box.py
class Box:
    def __init__(self, size«, label→»):
        pass
--- use.py
from box import Box
class Plain(Box):
    pass
class Own(Box):
    def __init__(self, a, b):
        super().__init__(a⟦, b→⟧)
Box(1⟦, "a"→⟧), Plain(2⟦, "b"→⟧), Own(3, "c")
""",
    "overloaded constructors": """
--- a.ts
class A {
  constructor(a: string);
  constructor(a: number, b: number);
  constructor(«a: any, →»b?: number) {}
}
new A("x");
new A(1, 2);
""",
    "overloaded initialisers": """
--- a.py
from typing import overload
class A:
    @overload
    def __init__(self, «a: int, b: int→b: int, a: int»): ...
    @overload
    def __init__(self, x: str, y: str): ...
    def __init__(self, *a): pass
A("x", "y")
""",
    "a dataclass has a constructor of its own": """
--- a.py
from dataclasses import dataclass
class A:
    def __init__(self, «a, →»b=0): pass
@dataclass
class B(A):
    x: int
    y: int
B(1, 2)
""",
    "a call that has the new keyword already": """
--- a.py
def f(a, «b→c»=1, **kw): pass
--- b.py
from a import f
f(1, b=2, c=3)
""",
    "a variable that may have no value yet": """
--- a.py
def send(a«→, timeout»): ...
def use():
    try: ...
    except Error as timeout: ...
    send(1⟦→, USER⟧)
def loop():
    for timeout in send(2⟦→, USER⟧):
        send(3⟦→, timeout⟧)
def unpack():
    a, timeout = send(4⟦→, USER⟧)
    send(5⟦→, timeout⟧)
""",
    "a renamed receiver is the method's own affair": """
--- a.py
class Base:
    def send(«self→this»): ...
class Mail(Base):
    def send(self): ...
""",
    "TypeScript": """
--- span.ts
export function span(«low: number, high: string→high: string, low: number») {}
--- use.ts
import { span } from './span';
span(⟦1, 'a'→'a', 1⟧);
other.span(1, 'a');
""",
    "Go's shared type": """
--- span.go
package span

func Span(low«, high→» int) {}
--- use.go
package span

func use() { Span(1⟦, 2→⟧) }
""",
}


@pytest.mark.parametrize("case", CASES)
def test_a_signature_is_carried_to_its_calls(case, tmp_path):
    assert check_project(tmp_path, CASES[case]) == []


def test_what_only_the_user_can_change_is_visited_and_left_as_it_is(tmp_path):
    case = """
--- base.py
class Base:
    def send(self, to«, retries→»):
        pass
class Mail(Base):
    def send(self, to, retries):
        return retries
Base().send(*arguments)
"""
    assert check_project(tmp_path, case) == ["def send(self, to, retries):", "Base().send(*arguments)"]


@pytest.mark.parametrize(
    ("definition", "call"),
    [
        ("def f(«conn, →»«q→query», limit=10)", "f(db, 'select', 5)"),
        ("def f(«host, port→address»)", "f('h', 80)"),
        ("def f(a, «→*»items)", "f(1, [2, 3])"),
        ("def f(«a, b→b, a»)", "f(b, a)"),
        ("@with_session\ndef f(«session, →»uid, full=False)", "f(1, True)"),
        ("def f(a«, b→»)", "f(1, 2,  # retries\n)"),
    ],
)
def test_a_call_whose_change_is_in_doubt_is_only_visited(definition, call, tmp_path):
    assert check_project(tmp_path, f"--- a.py\n{definition}:\n    pass\n{call}\n") == call.split("\n")[:1]


@pytest.mark.parametrize("seed", range(12))
def test_python_binds_the_same_values_after_a_random_change(seed, tmp_path):
    rng, old = random.Random(seed), ["a", "b", "c", "d"]
    new = rng.sample(old, rng.randint(2, 4))
    calls = []
    for _ in range(6):
        count = rng.randint(0, 4)
        keywords = rng.sample(old[count:], 4 - count)
        calls.append(", ".join([*(f"'{name}'" for name in old[:count]), *(f"{name}='{name}'" for name in keywords)]))
    text = (
        "def f(a, b, c, d):\n    return locals()\nresults = [\n"
        + "".join(f"    f({call}),\n" for call in calls)
        + "]\n"
    )
    typist = ProjectTypist(tmp_path, {"app.py": text}).type(f"f(«a, b, c, d→{', '.join(new)}»)")
    exec(typist.accept_all(), names := {})
    assert list(inspect.signature(names["f"]).parameters) == new
    assert names["results"] == [{name: name for name in new}] * 6
