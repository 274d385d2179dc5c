"""Syntax that is newer than a parser is valid in suggestions and in edits, and broken code near it is still caught."""

import pytest

from foretype.languages.registry import language_of
from foretype.suggest.cursor.completeness import leaves_syntax_error
from foretype.suggest.cursor.cursor import Cursor
from foretype.syntax.snapshot import Snapshot

from support.cleanup import NEW_SYNTAX_CASES, document_after

VALID = {
    "python": [
        "def first[T](xs: list[T]) -> T: return xs[0]",
        "class A[T: (int, str), *Ts, **P](B): pass",
        "type Row = dict[str, int]",
        "type Row[T] = list[T]",
        "def f[T = int](a): pass",
        "class A[T: int = bool, *Ts = *tuple[int, ...], **P = [int, str]]: pass",
        "type Row[T = int] = list[T]",
        'x = f"{row["name"]} left"',
        "x = f'{a['b']:{w}} {\"\\n\".join(c)}'",
        'x = f"{f"{f"{a}"}"}"',
        'x = f"{a\n  + b}"',
        'x = t"a {b["c"]!r}"',
        "x = rt'a {b}'",
        "try:\n    a\nexcept A, B: pass",
        "try:\n    a\nexcept* A, b.B, C: pass",
        "lazy import json",
        "lazy from a import b",
        "x = [*a for a in b]",
        "x = {**a for a in b}",
        "class A[\n    T = int,\n    U: (int, str) = str,\n]:\n    pass",
        'x = f"é {a["é#("]} {{"',
    ],
    "typescript": [
        "export type * from './b';",
        "export type * as ns from './b';",
        "export { a } from './a.json' with { type: 'json' };",
        "export * from './a.json' with { type: 'json' };",
        "import defer * as a from 'a';",
        "import source a from 'a';",
        "for (using a of b) {}",
        "async function f() { for (await using a of b) {} }",
        "class A { static accessor #a = 1; }",
        "class A { override accessor a = 1; }",
        "interface A<in T, out U, in out V> {}",
        "class A<out T> {}",
        "type A = import('a').B<C>;",
        "type A = import('a').B[];",
    ],
    "javascript": [
        "export { a } from './a.json' with { type: 'json' };",
        "import defer * as a from 'a';",
        "import source a from 'a';",
        "class A { accessor a = 1; }",
        "class A { static accessor #a = 1; }",
        "const a = await import.source('a');",
    ],
    "rust": [
        'unsafe extern "C" { pub safe fn abs(n: i32) -> i32; }',
        'unsafe extern "C" { pub unsafe fn abs(n: i32) -> i32; pub safe static A: i32; pub unsafe static B: i32; }',
    ],
    "go": [
        "func f() { a := new(1 + 2) }",
        "func f() { a := new(g(b)) }",
        'func f() { a := new("x") }',
        "func f() { a := new(&b) }",
        "func (a A) F[T any](b T) {}",
    ],
    "java": [
        "class A { void f() { if (a instanceof B.C(var d)) g(); } }",
        "class A { void f() { switch (a) { case B.C(var d) -> g(); } } }",
        "class A { void f() { switch (a) { case B _, C _ -> g(); } } }",
        "class A { void f() { switch (a) { case final B b -> g(); } } }",
        "import module java.base;",
        "class A extends B { A(int a) { f(a); super(a); } }",
        "class A { A(int a) { int b = a; this(a, b); } }",
    ],
    "kotlin": [
        "fun f(a: A) = when (a) {\n is B if a.c -> 1\n else if d -> 3\n else -> 2\n}",
        "context(a: A) fun f() {}",
        "context(a: A, _: B<C>)\nfun f() {}",
        'val a = $$"b $c $$d"',
        'val a = $$"""b $c"""',
        "class A {\n val a: List<Int>\n  field = mutableListOf()\n}",
        "class A(@all:B val a: Int)",
        "fun f() {\n val [a, b] = c\n}",
    ],
    "c": [
        "void f() { auto a = 1; }",
        "void f() { typeof(a + 1) b; typeof(int *) c; }",
        "enum a : unsigned char { b };",
        "_BitInt(7) a = 3wb;",
        "unsigned _BitInt(7) a = 3uwb;",
        'int a[] = {\n#embed "a.bin"\n};',
        "void f() { int a[2] = {}; l: int b; m: }",
        "void f() { int *a = &(static int){1}; }",
    ],
    "cpp": [
        "export module a.b;",
        "export import :a;",
        "export int f() { return 1; }",
        "export namespace a { int b; }",
        "export { int a; }",
        "export template <class T> struct A {};",
        "struct A { void f(this A& self); };",
        "struct A { template <class S> auto f(this S&& self) { return 1; } };",
        "int f() { if consteval { return 1; } else { return 2; } }",
        "int f() { if !consteval { return 1; } }",
        "auto a = [] static (int b) { return b; };",
        "auto a = [](int b) static { return b; };",
        "auto a = [] mutable { return 1; };",
        "template <class... T> using A = T...[0];",
        "void f() { auto [a, ...b] = c; }",
        "int f(int a) pre(a > 0) post(r: r > 0);",
        "constexpr auto a = ^^int;",
        "void f() { template for (auto a : b) g(a); }",
    ],
    "php": ["class A { function __construct(public private(set) string $a, final public int $b) {} }", "(void) f();"],
    "ruby": ["a = b\n  || c"],
    "tsx": ["export type * from './b';"],
    "csharp": [
        'static class A { extension(string s) { public bool E => s == ""; } }',
        "class A<T> where T : allows ref struct { }",
    ],
    "swift": ["func f() throws(E) -> Int { 1 }", "let a: [3 of Int] = [1, 2, 3]"],
}
BROKEN = {
    "python": [
        "def f[T U](a): pass",
        "def f[T = = int](a): pass",
        "def f[T](a=1, b): pass",
        "def f[](a): pass",
        "type Row = = 1",
        'x = f"{row["a"] +} b"',
        'x = t"{a}" = = 1',
        "type Row = f(a=1, b)",
        "try:\n    a\nexcept A, B as e: pass",
    ],
    "typescript": ["export type * from;", "interface A<in T,,> {}", "class A { accessor a = ; }"],
    "rust": ['unsafe extern "C" { pub safe fn abs(n: ) -> ; }'],
    "go": ["func f() { a := new(1 +) }"],
    "java": ["class A { A() { f(); super(a b); } }"],
    "cpp": ["struct A { void f(this A& self,,); };"],
}


def each(table):
    return pytest.mark.parametrize(("language", "code"), [(name, code) for name in table for code in table[name]])


def adds_error(language, code, above=""):
    record = language_of(language)
    before = Snapshot(record, (record.grammar.preamble + above + "\n").split("\n"))
    return bool(list(before.with_lines([*before.lines, *code.split("\n"), ""]).new_errors(before)))


@pytest.mark.parametrize("kind", [1, 2], ids=["invoked", "automatic"])
def test_the_new_syntax_cases_hold_in_an_editor(kind, editor, script):
    for case in NEW_SYNTAX_CASES:
        script.reply = case["model_output"]
        buffer = editor.open(f"{case['prefix']}§{case['suffix']}", case["file"], case["language"])
        assert buffer.accepted(kind=kind) == case["expected_document"]


@each(VALID)
def test_new_syntax_is_no_error(language, code):
    assert not adds_error(language, code)
    preamble = language_of(language).grammar.preamble + "\n"
    assert not leaves_syntax_error(Cursor(preamble, "\n", language), code)


@each({name: [code for code in codes if "\n" not in code] for name, codes in VALID.items()})
def test_a_line_of_new_syntax_is_suggested_whole_from_any_word_on(language, code):
    preamble = language_of(language).grammar.preamble + "\n"
    for at in [0, *(at for at, character in enumerate(code) if character == " ")]:
        assert document_after((preamble + code[:at], "\n"), [code[at:] + "\n"], language) == f"{preamble}{code}\n"


@each(BROKEN)
def test_broken_code_is_caught_in_and_below_new_syntax(language, code):
    assert adds_error(language, code)
    assert adds_error(language, code, above=VALID[language][0])
    assert document_after("\n§\n", [code + "\n"], language) != f"\n{code}\n"


def test_new_syntax_at_two_distant_places_is_no_error():
    lines = ["def f(a): pass", *["x = 1"] * 400, "def g(a): pass"]
    before = Snapshot(language_of("python"), lines)
    assert not list(before.with_lines([line.replace("(a)", "[T = int](a)") for line in lines]).new_errors(before))
