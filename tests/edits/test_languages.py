"""Next edits in Rust, C and C++. `«a→b»` is a change that the user types, and `⟦a→b⟧` is one that must then be offered.

A case with nothing to offer is one where the rename cannot be known to be right.
"""

import pytest

from support.typist import check_offers

RUST = {
    "shadowing": "fn f(«x→y»: u8) { let x = ⟦x→y⟧ + 1; g(x); }",
    "later let": "fn f(x: u8) { let «x→y» = x + 1; g(⟦x→y⟧); let x = ⟦x→y⟧; g(x); }",
    "same line twice": "fn f() {\n    let «x→y» = 1;\n    g(⟦x→y⟧);\n    let x = 1;\n    g(x);\n}",
    "conditional let": "fn f() { #[cfg(a)] let x = 1; #[cfg(b)] let «x→y» = 2; g(x) }",
    "if let": "fn f(«x→y»: O) { if let Some(x) = ⟦x→y⟧ { g(x) } else { g(⟦x→y⟧) } }",
    "let else": "fn f(«x→y»: O) { let Some(x) = ⟦x→y⟧ else { return g(⟦x→y⟧) }; g(x) }",
    "alternatives": "fn f() { match a { A(«x→y») | B([⟦x→y⟧, ..]) if ⟦x→y⟧ > 0 => ⟦x→y⟧, x => x } }",
    "loop": "fn f(«x→y»: V) { for x in ⟦x→y⟧ { g(x) } g(⟦x→y⟧) }",
    "closure": "fn f(«x→y»: u8) { g(|x| x, move |a| a + ⟦x→y⟧) }",
    "constant pattern": "const «K→L»: u8 = 1;\nfn f() { match a { ⟦K→L⟧ => 1, k => k } }",
    "label": "fn f(A: u8) { '«A→B»: loop { break '⟦A→B⟧ A; } }",
    "lifetime": "fn f<'«a→b»>(a: &'⟦a→b⟧ u8) -> &'⟦a→b⟧ u8 { a }",
    "mutable shorthand": "struct P { «x→y»: u8 }\nfn f(p: P) { let P { ⟦mut x→y: mut x⟧ } = p; g(x, p.⟦x→y⟧) }",
    "mutable shorthand's use": "fn f(p: P) { let P { ⟦ref mut x→x: ref mut y⟧ } = p; g(«x→y») }",
    "method and field": "struct A { n: u8 }\nimpl A { fn «n→m»(&self) -> u8 { self.n } fn g(&self) { self.⟦n→m⟧(); "
    "Self::⟦n→m⟧(self); n(); assert!(self.⟦n→m⟧() > self.n); } }",
    "constructor": "struct A { «n→m»: u8 }\nimpl A { fn new() -> Self { Self { ⟦n→m⟧: 1 } } }\n"
    "fn f(b: B) { let a = A::new(); g(a.⟦n→m⟧, b.n) }",
    "trait": "trait T { fn «f→g»(&self); }\nstruct A;\nimpl T for A { fn ⟦f→g⟧(&self) {} }",
    "variant": "enum E { «A→B»(u8) }\nfn f() { if let E::⟦A→B⟧(_) = F::A {} g!(E::⟦A→B⟧(1)) }",
    "format": 'fn f(«n→m»: u8) { println!("{⟦n→m⟧} {⟦n→m⟧:?} {:⟦n→m⟧$} {:0⟦n→m⟧$} {{n}} {{{⟦n→m⟧}}} n", 1, 2); }',
    "format's place": 'fn f(«n→m»: u8) { write!(a.b, "{⟦n→m⟧} {}", "{n}"); assert_eq!(s, "{n}", "{⟦n→m⟧}"); }',
    "nested format": 'fn f(«n→m»: u8) { vec![format!("{⟦n→m⟧}"), "{n}"]; g("{n}"); }',
    "unknown format": 'fn f(«n→m»: u8) { say!("{n}"); g(n); }',
    "tokens": "fn f(«n→m»: u8) { assert!(⟦n→m⟧ > a.n && !⟦n→m⟧, n::b(&⟦n→m⟧), n!(1), P { n: ⟦n→m⟧ }, 0..⟦n→m⟧); }",
    "closure in tokens": "fn f(«n→m»: u8) { assert!(a.all(|n| n > 0)); g(n); }",
    "pattern in tokens": "fn f(«n→m»: u8) { assert!(matches!(a, Some(n) if n > 0)); g(n); }",
    "block in tokens": "fn f(«n→m»: u8) { vec![if a == None { n } else { 0 }]; }",
    "move closure in tokens": "fn f(«n→m»: u8) { vec![move |n| n]; g(n); }",
    "assigned again": "fn f() {\n    let «mut →»a = 1;\n    let «mut →»b = 2;\n    let mut c = 3;\n    c += 1;\n"
    "    let ⟦mut →⟧d = 4;\n}",
    "attribute": "fn f(«test→t»: u8) { #[cfg(all(test))] g(⟦test→t⟧, cfg!(test)); }",
    "import from outside": "fn «f→g»() {}\nmod tests { use super::f; fn t() { f() } }",
}
C = {
    "order": "int f(int «n→m») { { g(⟦n→m⟧); int n = 1; g(n); } for (int n = 0; n;) g(n); return ⟦n→m⟧; }",
    "prototype": "int ⟦f→g⟧(int f);\nint «f→g»(int n) { return ⟦f→g⟧(n); }",
    "prototype's parameter": "void f(int «n→m», int (*g)(int n), int a[⟦n→m⟧]) { g(⟦n→m⟧); }",
    "namespaces": "struct «a→b» { int a; };\nvoid f(struct ⟦a→b⟧ *a) { a: a->a = sizeof(struct ⟦a→b⟧); goto a; }",
    "typedef": "typedef int «T→U»;\nvoid f(⟦T→U⟧ *T) { g(T); }\nint n = sizeof(⟦T→U⟧);",
    "field": "typedef struct { union { int «n→m»; }; } S;\n"
    "void f(S *s, O *o, S a[]) { S t = { .⟦n→m⟧ = 1 }; g(s->⟦n→m⟧, o->n, a[0].⟦n→m⟧, offsetof(S, ⟦n→m⟧)); }",
    "enumerator in a struct": "struct s { enum { «A→B» } kind; };\nint n = ⟦A→B⟧;",
    "macro's parameter": '#define F(«a→b») (⟦a→b⟧ + g(⟦a→b⟧, "a"))\nint a;',
    "macro in a macro": "#define «A→C» 1\n#define B (⟦A→C⟧ + 1)\n#ifdef ⟦A→C⟧\n#undef ⟦A→C⟧\n#endif",
    "global in a macro": "int «n→m»;\n#define N (n + 1)\nint f() { return n; }",
    "local in a macro": "#define N (n + 1)\n#define M N\nint f(int «n→m») { return M + n; }",
    "unused macro": "#define N (n + 1)\n#define F(n) n\nint f(int «n→m») { return F(⟦n→m⟧); }",
    "member as an argument": "#define GET(f) s.f\nint f(int «n→m») { return GET(n) + n; }",
    "macro with a block": "void f(int «n→m») { locked(⟦n→m⟧) { g(⟦n→m⟧); } g(⟦n→m⟧); }",
    "container": "void f(L *«node→at») { g(container_of(node, T, node)); }",
    "extern": "int «n→m»;\nvoid f() { extern int ⟦n→m⟧; g(⟦n→m⟧); }",
}
CPP = {
    "initialiser": "struct A { int n; A(int «n→m») : n(⟦n→m⟧) {} };",
    "member": "struct A { int «n→m»; A(int n) : ⟦n→m⟧(n) {} int f() const; };\n"
    "int A::f() const { return ⟦n→m⟧ + this->⟦n→m⟧; }\nint g(A &a, B b) { return a.⟦n→m⟧ + b.n; }",
    "class": "struct «A→B» { ⟦A→B⟧(); ~⟦A→B⟧(); };\n⟦A→B⟧::⟦A→B⟧() {}\n⟦A→B⟧::~⟦A→B⟧() {}\n"
    "struct C : ⟦A→B⟧ { C() : ⟦A→B⟧() {} };\nauto a = ⟦A→B⟧();",
    "method": "struct A { void «f→g»(); void h() { ⟦f→g⟧(); } };\nvoid A::⟦f→g⟧() {}\nvoid k() { f(); }",
    "overload": "void «f→g»(int) {}\nvoid f(char) {}\nvoid h() { f(1); }",
    "unseen overload": "void «f→g»(int a) {}\nvoid h() { f(1); f(1, 2); }",
    "lambda": "void f(int «n→m») { g([⟦n→m⟧] { return ⟦n→m⟧; }, [n = ⟦n→m⟧] { return n; }, [](int n) { return n; }); }",
    "arguments like parameters": "void f(int «n→m») { T a(⟦n→m⟧); T b(k * ⟦n→m⟧); std::array<int, ⟦n→m⟧> c; }",
    "path": "void f(int «max→top») { std::max(⟦max→top⟧, max::a); }",
    "global path": "int «n→m»;\nint f(int n) { return ::n; }\nint k = n;",
    "range": "void f(V «n→m») { for (auto &[n, k] : ⟦n→m⟧) g(n); }",
    "template": "template <class «T→U»> ⟦T→U⟧ f(typename ⟦T→U⟧::a x);\nT g();",
    "namespace": "namespace a { int «n→m»; }\nnamespace a { int k = ⟦n→m⟧; }\nint j = a::⟦n→m⟧ + b::n;",
}


@pytest.mark.parametrize("case", RUST.values(), ids=RUST)
def test_exactly_the_marked_edits_are_offered_in_rust(case):
    check_offers("a.rs", case + "\n")


@pytest.mark.parametrize("case", C.values(), ids=C)
def test_exactly_the_marked_edits_are_offered_in_c(case):
    check_offers("a.c", case + "\n")


@pytest.mark.parametrize("case", CPP.values(), ids=CPP)
def test_exactly_the_marked_edits_are_offered_in_cpp(case):
    check_offers("a.cpp", case + "\n")
