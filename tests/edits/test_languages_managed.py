"""Next edits in Java, C# and Kotlin, written as in `test_languages.py`."""

import pytest

from support.typist import check_offers

JAVA = {
    "order": "class A { int «n→m»; void f() { g(⟦n→m⟧); int n = 1; g(n, this.⟦n→m⟧); } }",
    "constructor": "class «A→B» { ⟦A→B⟧() {} ⟦A→B⟧(int A) { ⟦A→B⟧.this.f(new ⟦A→B⟧(), ⟦A→B⟧::new, A); } }",
    "inherited": "class A { int «n→m»; }\nclass B extends A { int f(A a, C c) { return ⟦n→m⟧ + a.⟦n→m⟧ + c.n; } }",
    "hidden": "class A { int «n→m»; int f() { return ⟦n→m⟧; } }\nclass B extends A { int n; int f() { return n; } }",
    "override": "interface I { void «f→g»(); }\nclass A implements I { public void ⟦f→g⟧() { h(this::⟦f→g⟧); } }",
    "overload": "class A { void «f→g»(int a) {} void f(char a) { f(1); } }",
    "inherited overload": "class A extends B { void «f→g»(int a) { f(a, 1); f(a); } }",
    "pattern": "class A { int «s→t»; void f() { if (a && o instanceof S s && s.b) g(s); else g(⟦s→t⟧); g(⟦s→t⟧); } }",
    "negated pattern": "class A { void f() { if (!(o instanceof S «s→t»)) return; g(⟦s→t⟧); } }",
    "negated pattern and field": "class A { int «s→t»; void f() { if (!(o instanceof S s)) g(s); } int n = s; }",
    "record pattern": "class A { int f() { return switch (o) { case P(int «x→y») -> ⟦x→y⟧; case Q x -> x; }; } }",
    "record": "record R(int «x→y») { R { g(⟦x→y⟧); } int f(R r) { return ⟦x→y⟧() + r.⟦x→y⟧(); } }",
    "resource": "class A { R «r→s»; void f() { try (R r = g()) { h(r); } finally { h(⟦r→s⟧); } } }",
    "label": "class A { void f(int «n→m») { n: for (;;) { g(⟦n→m⟧); break n; } } }",
    "anonymous class": "class A { void f(int «n→m») { g(new B(⟦n→m⟧) { int n; int h() { return n; } }); } }",
    "case": "class A { static final int «K→L» = 1; void f() { switch (e) { case K: g(K); } } }",
}
CSHARP = {
    "constructor": "class «A→B» { ⟦A→B⟧() {} ~⟦A→B⟧() {} ⟦A→B⟧ F() => new ⟦A→B⟧(); }",
    "named argument": "class A { int n; A(int «n→m») { this.n = ⟦n→m⟧; }\nA() : this(⟦n→m⟧: 1) {}\n"
    "void F() { G(new A(⟦n→m⟧: 1), n: n); } }",
    "field and named argument": "class A { int «n→m»; A(int n) { this.⟦n→m⟧ = n; } A F() => new A(n: ⟦n→m⟧); }",
    "record": "record R(int «X→Y»);\nclass A { R F(R r) => r.⟦X→Y⟧ > 0 ? new R(⟦X→Y⟧: 1) : r with { ⟦X→Y⟧ = 2 }; }",
    "primary constructor": "class A(int «n→m») : B(⟦n→m⟧) { int F() => ⟦n→m⟧; }",
    "anonymous object": "class A { object F(int «n→m») => G(new { ⟦n→n = m⟧, k = ⟦n→m⟧ }, new { n = 1 }); }",
    "anonymous property": "class A { int «N→M»; object F(A a) => new { ⟦a.N→N = a.M⟧ }; }",
    "tuple": "class A { void F(int «n→m») { var t = (⟦n→n: m⟧, 1); G(t.n, (n: ⟦n→m⟧, 2)); } }",
    "initialiser": "class A { void F(int «n→m») { G(new B { n = ⟦n→m⟧ }, o is B { n: 1 }, o?.n); } }",
    "interpolation": 'class A { string F(int «n→m») => $"{⟦n→m⟧:n} {{n}} n" + nameof(⟦n→m⟧); }',
    "pattern": "class A { void F() { if (o is not B «b→c») return; G(⟦b→c⟧); } }",
    "sections": "class A { void F() { switch (o) { case B «b→c»: G(⟦b→c⟧); break; case C b: G(b); break; } } }",
    "query": "class A { object F(L «x→y») => G(from x in ⟦x→y⟧ where x.B select x, ⟦x→y⟧); }",
    "await": "class A {\n  async Task F() {\n    «→await »Save(a);\n    «→await »Save(b);\n"
    "    ⟦→await ⟧Save(c);\n  }\n  void G() {\n    Save(d);\n  }\n}",
    "setter": "class A { int «value→n»; int P { get => value; set => this.value = value; } }",
    "type's name": "class A { Color «Color→Tint» { get; } void F() { G(Color.Red); } }",
    "conditional code": "class A { void F(int «n→m») {\n#if X\nG(n);\n#else\nH(n);\n#endif\n} }",
}
KOTLIN = {
    "shadowing": "fun f(«x→y»: Int) {\n  val x = ⟦x→y⟧ + 1\n  g(x)\n}",
    "template": 'fun f(«n→m»: Int) = "$⟦n→m⟧.n ${⟦n→m⟧ + 1} \\$n n $nn" + """$⟦n→m⟧"""',
    "function and value": "fun size() = 1\nfun f() {\n  val «size→n» = size()\n  g(⟦size→n⟧, size())\n}",
    "called value": "fun f(«g→h»: () -> Int) = ⟦g→h⟧()",
    "value that may be called": "fun f(«g→h»: Handler) = k(g, g())",
    "named argument": "fun f(«n→m»: Int) = ⟦n→m⟧\nval a = f(⟦n→m⟧ = 1) + g(n = 2)",
    "property": "data class A(val «n→m»: Int) {\n  fun f() = ⟦n→m⟧ + this.⟦n→m⟧\n}\n"
    "fun g(a: A, b: B) = h(A(⟦n→m⟧ = 1), a.copy(⟦n→m⟧ = a.⟦n→m⟧), b.n)",
    "constructor's parameter": "class A(«n→m»: Int) : B(⟦n→m⟧) {\n  val n = ⟦n→m⟧\n"
    "  init { g(⟦n→m⟧) }\n  fun f() = n\n}",
    "inherited property": "class A(«n→m»: Int) : B(⟦n→m⟧) {\n  fun f() = n\n}",
    "receiver": "class A(val «n→m»: Int) {\n  fun f() = B().apply { g(n) }\n}",
    "local in a receiver": "fun f(«n→m»: Int) = B().apply { this.n = ⟦n→m⟧ }",
    "binders": "fun f(«x→y»: L) {\n  for ((x, k) in ⟦x→y⟧) g(x)\n  ⟦x→y⟧.map { x -> x }\n  when (val x = ⟦x→y⟧) {\n"
    "    1 -> x\n  }\n}",
    "loop without braces": "fun f(«x→y»: L) {\n  for (x in x)\n    g(x)\n}",
    "calls in operators": "fun «f→g»() = 1\n"
    "fun h(f: Int) = k(!⟦f→g⟧(), f + ⟦f→g⟧(), a && !⟦f→g⟧(), f < ⟦f→g⟧(), a ?: ⟦f→g⟧())",
    "assigned again": "fun f() {\n  «var→val» a = 1\n  «var→val» b = 2\n  var c = 3\n  c++\n  ⟦var→val⟧ d = 4\n}",
    "it": "fun f() = a.map { «it→b» -> it.map { it } }",
}


@pytest.mark.parametrize("case", JAVA.values(), ids=JAVA)
def test_exactly_the_marked_edits_are_offered_in_java(case):
    check_offers("A.java", case + "\n")


@pytest.mark.parametrize("case", CSHARP.values(), ids=CSHARP)
def test_exactly_the_marked_edits_are_offered_in_csharp(case):
    check_offers("A.cs", case + "\n")


@pytest.mark.parametrize("case", KOTLIN.values(), ids=KOTLIN)
def test_exactly_the_marked_edits_are_offered_in_kotlin(case):
    check_offers("a.kt", case + "\n")
