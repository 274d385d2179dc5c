"""Changes that are right in one place and would damage the code in another. `check_offers` explains the marks."""

import pytest

from support.typist import Typist, check_offers

CASES = {
    "wrapper.py": "def get(u): pass\ndef retry(u):\n    return get(u)\ndef f():\n    «get→retry»(1)\n"
    "    «get→retry»(2)\n    ⟦get→retry⟧(3)\n",
    "indirect.py": "def emit(m):\n    print(m)\ndef log(m):\n    emit(m)\ndef f():\n    «print→log»(1)\n"
    "    «print→log»(2)\n    ⟦print→log⟧(3)\n",
    "object.js": "const api = { get(u) { return fetch(u); } };\n«fetch→api.get»(1);\n«fetch→api.get»(2);\n",
    "no-value.js": "«let→const» a = 1;\n«let→const» b = 1;\nlet c;\n⟦let→const⟧ d = 1;\n",
    "used-above.js": "«var→let» a = 1;\n«var→let» b = 1;\ng(c);\nvar c = 3;\n",
    "const.go": "package a\nfunc f() {\n\t«var→const» a = 1\n\t«var→const» b = 2\n\tvar c = 1\n\tc++\n\tvar d = g()\n"
    "\t⟦var→const⟧ e = 3\n}\n",
    "readonly.ts": "class A {\n  private «→readonly »a = 1;\n  private «→readonly »b = 1;\n  private c = 1;\n"
    "  private ⟦→readonly ⟧d = 1;\n  f() { this.c = 2; }\n}\n",
    "mut.rs": "fn f() {\n    let «mut →»a = 1;\n    let «mut →»b = 1;\n    let mut v = Vec::new();\n"
    "    v.push(1);\n}\n",
    "async-with.py": "async def f():\n    «→async »with lock: a\n    «→async »with lock: b\n"
    "    ⟦→async ⟧with lock: c\ndef g():\n    with lock: d\n",
    "awaited.py": "async def f():\n    a = «→await »load(1)\n    b = «→await »load(2)\n    c = load(3).name\n",
    "loop.js": "function f() {\n  for (;;) {\n    if (done) «return→continue»;\n    if (done) «return→continue»;\n"
    "    if (done) ⟦return→continue⟧;\n  }\n  if (done) return;\n}\n",
    "result.rs": "fn f() -> Result<A> {\n    a()«.unwrap()→?»;\n    b()«.unwrap()→?»;\n}\n"
    "fn g() -> Result<B> {\n    c()⟦.unwrap()→?⟧;\n}\nfn main() {\n    d().unwrap();\n}\n",
    "return.go": "package a\nfunc f() error {\n\t«panic(err)→return err»\n\t«panic(err)→return err»\n}\n"
    "func main() {\n\tpanic(err)\n}\n",
    "Static.java": "class A {\n  void f() {\n    «→this.»log(a);\n    «→this.»log(b);\n  }\n"
    "  void g() {\n    ⟦→this.⟧log(c);\n  }\n  static void h() {\n    log(d);\n  }\n}\n",
    "Var.java": "class A {\n  void f() {\n    «String→var» a = g();\n    «String→var» b = g();\n"
    "    String c = null;\n    ⟦String→var⟧ d = g();\n  }\n}\n",
    "keyword-twice.py": "f(«wait→timeout»=1)\nf(«wait→timeout»=2)\nf(wait=3, timeout=4)\nf(⟦wait→timeout⟧=5)\n",
    "reserved.rs": "fn f(«kind→type»: u8) -> u8 { kind + 1 }\n",
    "reserved.rb": "def f(«last→end»)\n  g(last)\nend\n",
    "soft.ts": "function f(«kind→type») { return ⟦kind→type⟧; }\n",
    "inherited.java": "class A extends B { void f(int n) { g(«n→limit»); h(n); } }\n",
    "unwritten.js": "function getUser() {}\n«getUser→getUsers»();\ngetUser();\n",
    "tag.tsx": "function «Row→row»() {}\nconst a = <Row />;\n",
    "positional.py": "def f(«a→x», /, **rest):\n    return ⟦a→x⟧\nf(1, a=2)\n",
    "default-import.js": "import «axios→http» from 'axios';\n⟦axios→http⟧.get(u);\n",
    "strings.py": "__all__ = ['⟦Node→Item⟧']\nclass «Node→Item»:\n"
    "    def f(self, a: '⟦Node→Item⟧', b: Literal['Node']) -> list['⟦Node→Item⟧']: g('Node')\n",
    "slots.py": "class A:\n    __slots__ = ('⟦n→size⟧',)\n    def __init__(self):\n        self.«n→size» = 1\n",
}


@pytest.mark.parametrize("name", CASES)
def test_a_change_is_offered_only_where_it_can_stand(name):
    check_offers(name, CASES[name])


def test_a_rename_stays_in_its_package_though_another_shares_the_folder():
    files = {"a.go": "package a\nfunc load() {}\n", "a_test.go": "package a_test\nvar f = load\n"}
    assert Typist(files).type("«load→read»").offer() is None
