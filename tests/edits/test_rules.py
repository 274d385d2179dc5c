"""In each case, `«a→b»` is a change that the user types, and `⟦a→b⟧` is one that must then be offered."""

from dataclasses import replace

import pytest

from foretype.syntax.snapshot import Snapshot

from support.typist import Typist, check_offers

RENAMES = {
    "parameter.py": "def f(«n→count», m):\n    return ⟦n→count⟧ + g(⟦n→count⟧, n=m.n)  # n\n\n"
    "def g(n):\n    return n, 'n'\n",
    "above.py": "def f():\n    ⟦t→total⟧ = 0\n    ⟦t→total⟧ += 1\n    return «t→total»\nt = 3\n",
    "f-string.py": "def f(«n→name»):\n    '''Greets\n    n here.'''\n    return f'n {⟦n→name⟧}'\n",
    "shadowed.py": "«v→value» = 1\ndef f(v):\n    return v\ndef g():\n    return ⟦v→value⟧, [v for v in range(2)]\n",
    "global.py": "«v→value» = 1\ndef f():\n    global ⟦v→value⟧\n    ⟦v→value⟧ = 2\n",
    "keyword.py": "def f(«a→width»):\n    return ⟦a→width⟧\nf(⟦a→width⟧=1)\ng(a=1)\n",
    "function.py": "def «load→read»(p):\n    pass\n⟦load→read⟧(json.load(f))\n",
    "method.py": "class A:\n    def «get→take»(self):\n        return {}.get(1), self.⟦get→take⟧(), get\nclass B:\n"
    "    def get(self):\n        self.get()\n",
    "attribute.py": "class A:\n    def __init__(self, n):\n        self.«n→size» = n\n    def f(self):\n"
    "        return self.⟦n→size⟧\n",
    "import.py": "from a import «old→new»\n⟦old→new⟧(1)\n",
    "emoji.py": "def f(«é→ü»):\n    print('😀', ⟦é→ü⟧)\n",
    "block.js": "for (let «i→row» = 0; ⟦i→row⟧ < 3; ⟦i→row⟧++) { f(⟦i→row⟧); }\nfor (let i = 0; ; ) { f(i); }\n",
    "shorthand.ts": "function f(«a→b»: number) {\n  return { ⟦a→a: b⟧, c: `${⟦a→b⟧}`, d: { a: 1 } };\n}\n",
    "arrow.tsx": "const A = («p→props») => <b p={⟦p→props⟧}>p</b>;\nconst B = (p) => p;\n",
    "a.go": "package a\nfunc f(«n→count» int) int {\n\treturn ⟦n→count⟧ + x.n\n}\nfunc g(n int) int { return n }\n",
    "local.go": "package a\nfunc f() {\n\t«e→err» := g()\n\th(⟦e→err⟧)\n}\n",
    "a.rs": "fn f(«n→count»: u8) -> u8 {\n    let m = ⟦n→count⟧;\n    ⟦n→count⟧ + m\n}\nfn g(n: u8) -> u8 { n }\n",
    "a.c": "int f(int *«p→at») {\n  /* p\n  p */\n  return *⟦p→at⟧ + s->p;\n}\nint g(int p) { return p; }\n",
    "a.cpp": "int f() {\n  int «n→count» = 1;\n  return ⟦n→count⟧;\n}\nint g(int n) { return n; }\n",
    "A.java": "class A {\n  int «n→size»;\n  int f() { return ⟦n→size⟧ + this.⟦n→size⟧; }\n"
    "  int g(int n) { return n; }\n}\n",
    "A.cs": "class A {\n  int F(int «n→count») {\n    return ⟦n→count⟧;\n  }\n  int G(int n) { return n; }\n}\n",
    "a.rb": "def f(«n→count»)\n  ⟦n→count⟧ + 1\nend\ndef g(n)\n  n\nend\n",
    "a.php": "<?php\nfunction f($«n→count») {\n  return $⟦n→count⟧;\n}\nfunction g($n) { return $n; }\n",
    "a.kt": "fun f(«n→count»: Int): Int {\n  return ⟦n→count⟧\n}\nfun g(n: Int) = n\n",
    "two.py": "def f(«a→x», «b→y»):\n    return ⟦a→x⟧ + ⟦b→y⟧\n",
    "key.py": "def f(«n→count»):\n    return {⟦n→count⟧: 1}\n",
    "init.py": "class A:\n    def __init__(self, «n→size»): pass\nA(⟦n→size⟧=1)\n",
    "other-get.py": "class A:\n    def get(self, «n→count»): pass\nrequests.get(n=3)\n",
    "key.go": "package a\nfunc f(«name→id» string) { g(User{name: ⟦name→id⟧}) }\n",
    "label.kt": "fun f(«n→count»: Int) {\n  g(n = ⟦n→count⟧)\n}\n",
    "Method.java": "class A {\n  int «size→n»;\n  int size() { return ⟦size→n⟧; }\n}\n",
    "Lambda.java": "class A {\n  void f() { g(«n→item» -> h(⟦n→item⟧)); }\n}\n",
    "function.php": '<?php\nfunction f($«n→count») { return n($⟦n→count⟧, "$⟦n→count⟧"); }\n',
    "block.rb": "xs.each do |«n→count»|\n  p ⟦n→count⟧\nend\nys.each { |n| p n }\n",
    "field.rs": "struct A { «n→size»: u8 }\nimpl A { fn f(&self) -> u8 { self.⟦n→size⟧ } }\n",
    "match.rs": "fn f() {\n    if let Some(«n→count») = a { g(⟦n→count⟧); }\n    match b { Some(n) => n }\n}\n",
    "pattern.js": "const {k: «n→count»} = o;\nf(⟦n→count⟧);\n",
    "define.c": "#define «MAX→LIMIT» 3\nint a = ⟦MAX→LIMIT⟧;\n",
    "doc.ts": "/** Gives n. @param ⟦n→count⟧ n */\nexport function f(«n→count»: number) { return ⟦n→count⟧; }\n",
    "alias.js": "const { size«→: length» } = o;\nf(⟦size→length⟧);\n",
    "alias.py": "import numpy«→ as np»\n⟦numpy→np⟧.zeros(1)\n",
    "nonlocal.py": "def f():\n    «n→m» = 0\n    def g():\n        nonlocal ⟦n→m⟧\n        ⟦n→m⟧ = 1\n"
    "    def h():\n        n = 2\n",
    "override.ts": "class A { «go→run»() {} }\nclass B extends A { ⟦go→run⟧() { this.⟦go→run⟧(); } }\n",
    "field-type.py": "from datetime import date\nclass A:\n    «date→day»: date\ndef f(a: A): return a.⟦date→day⟧\n",
    "receiver.go": "package a\ntype T struct{ «n→size» int }\n"
    "func (t *T) f(u U) T { return T{⟦n→size⟧: t.⟦n→size⟧ + u.n} }\n",
    "label.js": "«a→outer»: for (const a of b) { break ⟦a→outer⟧; }\n",
    "namespaces.ts": "type «A→B» = 1;\nconst A: ⟦A→B⟧ = 1;\nf(A);\n",
    "component.tsx": "function «Row→Line»() {}\nconst a = <⟦Row→Line⟧>Row</⟦Row→Line⟧>;\n",
}
REPEATS = {
    "final.java": "class A {\n  void f() {\n    «→final »int a = 1;\n    «→final »int b = 1;\n    int c = 1;\n"
    "    ⟦→final ⟧int d = 1;\n    c++;\n  }\n}\n",
    "const.js": "«let→const» a = 1;\n«let→const» b = 1;\nlet c = 1;\nlet d;\nd = 1;\n⟦let→const⟧ e = 1;\n"
    "let f = 1;\n[c] = g(() => f++);\n",
    "hoisted.js": "«var→let» a = 1;\n«var→let» b = 1;\nif (a) {\n  var c = 1;\n}\nf(c);\n⟦var→let⟧ d = 1;\n"
    "var e = 1;\nvar e = 2;\n",
    "await.py": "async def f():\n    «→await »save(a)\n    «→await »save(b)\n    def g():\n        save(c)\n"
    "    ⟦→await ⟧save(d)\ndef h():\n    save(e)\nsave(f)\n",
    "await.ts": "async function f() {\n  «→await »save(a);\n  «→await »save(b);\n  xs.map(() => {\n"
    "    save(c);\n  });\n}\n",
    "scope.py": "def f(ctx):\n    send(a«→, ctx»)\n    send(b«→, ctx»)\ndef g():\n    send(c)\ndef h(ctx):\n"
    "    send(d⟦→, ctx⟧)\n",
    "later.py": "get('http://a')\nURL = 'http://a'\nget(«'http://a'→URL»)\nget(«'http://a'→URL»)\n"
    "get(⟦'http://a'→URL⟧)\n",
    "method.py": "class A:\n    def size(self):\n        return len(self.items)\n    def f(self):\n"
    "        g(«len(self.items)→self.size()»)\n        x = «len(self.items)→self.size()»\n"
    "        return ⟦len(self.items)→self.size()⟧\n",
    "helper.go": "package a\nfunc say(s string) {\n\tfmt.Println(s)\n}\nfunc f() {\n\t«fmt.Println→say»(a)\n"
    "\t«fmt.Println→say»(b)\n\t⟦fmt.Println→say⟧(c)\n}\n",
    "taken.py": "def f(«req→request»):\n    pass\ndef g(«req→request»):\n    pass\ndef h(req):\n"
    "    return request, req\n",
    "calls.py": "send(f(a)«→, ctx»)\nsend(g(b)«→, ctx»)\nif send(c⟦→, ctx⟧): pass  # c\nsend(\n    d⟦→, ctx⟧,\n)\n",
    "receiver-of.py": "http.get(a«→, wait=5»)\nhttp.get(b«→, wait=5»)\nenv.get(c)\nx = http.get(d, e⟦→, wait=5⟧)\n",
    "assigned.py": "x = «old→new»(a)\ny = «old→new»(b)\n⟦old→new⟧(d)\n",
    "precedence.js": "if («isNil(a)→a == null») {}\nx = «isNil(b)→b == null»;\n!isNil(c);\nf(⟦isNil(d)→d == null⟧);\n",
    "spacing.js": "{\n  x = «→await »save(a);\n  «→await »save(b);\n  g(⟦→await ⟧save(c));\n}\n",
    "indent.js": "{\n  «→await »save(a);\n  x = «→await »save(b);\n  ⟦→await ⟧save(c);\n}\n",
    "body.c": "void f() {\n«  trace();\n→»  a();\n«  trace();\n→»  b();\n  if (c)\n    trace();\n  d();\n}\n",
    "call.py": "log.«warn→warning»(a)\nlog.«warn→warning»(b)\n# log.warn(c)\nx = 'log.warn(c)'\n"
    "log.⟦warn→warning⟧(d)\n",
    "docstring.py": "log.«warn→warning»(a)\nlog.«warn→warning»(b)\n'''\nlog.warn(c)\n'''\n",
    "keyword.js": "«var→let» a = 1;\n«var→let» b = 2;\n⟦var→let⟧ c = 3;\n",
    "label.py": "f(«time→timeout»=1)\nf(a, «time→timeout»=2)\nf(b, ⟦time→timeout⟧=3)\nprint(time)\n",
    "argument.py": "def send(a):\n    pass\nsend(a«→, ctx»)\nx = send(g(b)«→, ctx»)\nother(c)\n"
    "send(c⟦→, ctx⟧)\nsend(d, ctx)\n",
    "first.go": "package a\nfunc f() {\n\tget(«→ctx, »a)\n\tx := get(«→ctx, »b)\n\treturn get(⟦→ctx, ⟧c.d)\n}\n",
    "lines.py": "send(\n    a,\n«→    ctx,\n»)\nsend(\n    b,\n«→    ctx,\n»)\nif a:\n    send(\n"
    "        c,\n⟦→        ctx,\n⟧    )\n",
    "removed.py": "f(a«, old=True→»)\nf(b«, old=True→»)\nf(c⟦, old=True→⟧)\n",
    "line.py": "def f():\n«    trace()\n→»    a\ndef g():\n«    trace()\n→»    b\ndef h():\n⟦    trace()\n→⟧    c\n",
    "carried.py": "def t(self):\n    «self.assertEqual(a, 1)→assert a == 1»\n"
    "    «self.assertEqual(f(b, c), [2])→assert f(b, c) == [2]»\n"
    "    ⟦self.assertEqual(x.y, 'a, b')→assert x.y == 'a, b'⟧\n    self.assertEqual(a or b, c)\n"
    "    self.assertEqual(a, b, 'why')\n",
    "swapped.py": "«eq(1, a)→eq(a, 1)»\n«eq(2, b.c)→eq(b.c, 2)»\n⟦eq(3, d)→eq(d, 3)⟧\n",
    "receiver.py": "if «d.has_key(k)→k in d»: pass\nx = «a.b.has_key(1)→1 in a.b»\ny = ⟦e.f().has_key(z)→z in e.f()⟧\n",
    "wrapped.py": "load(«a→Path(a)»)\nload(«b.c→Path(b.c)»)\nload(⟦d→Path(d)⟧)\nload(Path(e))\n",
    "await.js": "async function f() {\n  «→await »save(a);\n  «→await »save(b);\n"
    "  ⟦→await ⟧save(c);\n  await save(d);\n}\n",
    "far.py": "⟦old_api→new_api⟧(0)\n" + "x = 1\n" * 3000 + "«old_api→new_api»(1)\n«old_api→new_api»(2)\n",
    "scopes.py": "def f(«req→request»):\n    pass\ndef g(«req→request»):\n    pass\n"
    "def h(⟦req→request⟧):\n    return ⟦req→request⟧\n",
}
SILENCES = {
    "override.py": "class A:\n    def «go→run»(self): self.go()\nclass B(A):\n    def go(self): pass\n",
    "taken.py": "def f(«a→b», c):\n    b = 1\n    return a + b\n",
    "captured.js": "function f(«a→b») {\n  return xs.map((b) => a + b);\n}\n",
    "hides.py": "def f(«a→list»):\n    return list(a)\n",
    "half.py": "def f(a, items):\n    g(«a→it»)\n    g(a)\n",
    "blank.go": "package a\nfunc f() {\n\tfor «i→_», v := range xs {\n\t\tg(i, v)\n\t}\n}\n",
    "other-module.py": "import «os→pathlib»\nos.getcwd()\n",
    "imported.py": "from a import load_rows\n«load_rows→load_row»()\nload_rows()\n",
    "named-error.py": "try: pass\nexcept OSError«→ as error»: raise OSError\n",
    "no-query.lua": "local function f(«n→count»)\n  return n\nend\n",
    "builtin.py": "def helper(): pass\n«helper→print»(1)\nhelper(2)\n",
    "macro.c": "int f(int n) { g(«n→BUFSIZ»); g(n); }\n",
    "global.js": "window.a = 1;\nfunction f(x) { g(«x→window»); g(x); }\n",
    "flags.py": "f(a=«True→False»)\ng(b=«True→False»)\nh(verify=True)\n",
    "returns.py": "def f():\n    return «1→2»\ndef g():\n    return «1→2»\ndef h():\n    return 1\n",
    "number.py": "a = f(«1→2»)\nb = f(1)\n",
    "operator.py": "if a «<→<=» b: pass\nif a < b: pass\n",
    "numbers.py": "a = «1→2»\nb = «1→2»\nc = 1\n",
    "new.py": "a = 1\n«→print(a)\n»b = 2\n«→print(b)\n»c = 3\n",
    "comment.py": "a = 1  # «a→b»\n# «a→b»\n# a\nprint(a)\n",
    "string.py": "a = 1\nprint('«a→b»')\nprint('a', a)\n",
    "docstring.py": "a = 1\n'''\nuse «a→b» now\nuse «a→b» now\nuse a now\n'''\nprint(a)\n",
    "existing.py": "def f(a, b):\n    g(«a→b»)\n    g(a)\n",
    "existing-twice.py": "def f(a, b):\n    g(«a→b»)\n    g(«a→b»)\n    g(a)\n",
    "existing-outside.py": "LIMIT = 1\ndef f(a):\n    g(«a→LIMIT»)\n    g(a)\n",
    "constant.py": "def f(a):\n    g(«a→None»)\n    g(a)\n",
    "one-call.py": "log.«warn→warning»(a)\nlog.warn(b)\n«print→show»(a)\nprint(b)\n",
    "syntax.py": "send(a«→, ctx»)\nsend(b«→, ctx»)\nsend(key=1)\nsend()\n",
    "stale.py": "def f(«n→count»):\n    return n\n«→x = 1\n»",
    "prose.md": "«old→new» a\n«old→new» b\nold c\n",
}


@pytest.mark.parametrize(
    ("name", "case"),
    [
        pytest.param(*case, id=f"{at}-{case[0]}")
        for at, cases in enumerate((RENAMES, REPEATS, SILENCES))
        for case in cases.items()
    ],
)
def test_exactly_the_marked_edits_are_offered(name, case):
    check_offers(name, case)


def test_a_repeated_change_goes_on_in_other_files_of_the_language():
    typist = Typist({"a.py": "old(1)\nold(2)\nold(3)\n", "b.js": "old(4)\n", "c.py": "x = old(5)\nold(6)\n"})
    typist.type("«old→new»(1)", "«old→new»(2)").accept_all()
    assert typist.texts == {"a.py": "new(1)\nnew(2)\nnew(3)\n", "b.js": "old(4)\n", "c.py": "x = new(5)\nnew(6)\n"}


def test_a_top_level_name_is_renamed_where_another_file_imports_it():
    files = {"a.py": "def load_all(): pass\n", "b.py": "from a import load_all\nload_all()\n", "c.py": "load_all = 1\n"}
    files["d.py"] = "from lib import load_all\n"
    typist = Typist(files).type("«load_all→read»")
    typist.accept_all()
    assert list(typist.texts.values())[1:] == ["from a import read\nread()\n", files["c.py"], files["d.py"]]


def test_a_rejected_offer_never_returns_though_its_line_moves_and_changes():
    typist = Typist({"a.py": "old(1)\nold(2)\nold(3)\nold(4)\n"}).type("«old→new»(1)", "«old→new»(2)")
    typist.reject(typist.offer())
    typist.type("«→# top\n»new(1)", "old(«3→33»)", "«old→new»(4)")
    assert typist.offer() is None


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_offer_that_was_undone_is_not_made_again(by_hand):
    typist = Typist({"a.py": "def f(n):\n    g(n)\n    h(n)\n"}).type("f(«n→count»)")
    before = typist.text
    typist.accept(typist.offer())
    typist.type("g(«count→n»)") if by_hand else typist.set(before)
    assert typist.accept_all() == "def f(count):\n    g(n)\n    h(count)\n"


def test_an_edit_of_the_users_is_never_undone():
    typist = Typist({"a.py": "log.b(0)\nlog.a(1)\nlog.a(2)\n"}).type("«b→a»(0)", "«a→b»(1)", "«a→b»(2)")
    assert typist.offer() is None


def test_a_tree_is_built_only_when_an_edit_could_lead_somewhere(monkeypatch):
    monkeypatch.setattr(Snapshot, "tree", property(lambda _: pytest.fail("parsed")))
    typist = Typist({"a.py": "a = 1\n"}).type("«→b = compute(a)\n»")
    at_each_key = replace(typist.planner.predictor(typist.files), has_signatures=False)
    assert at_each_key.plan(typist.cursor).pending == ()
