"""Renames in Ruby and PHP, written as in `test_languages.py`."""

import pytest

from support.typist import check_offers

RUBY = {
    "order": "def f\n  p n\n  «n→m» = n()\n  ⟦n→m⟧ += 1\nend",
    "block": "def f\n  «n→m» = 0\n  a.each { |x| ⟦n→m⟧ = x }\n  a.each { |x; n| n = x }\n  ⟦n→m⟧\nend",
    "method hides locals": "«n→m» = 1\ndef f\n  n\nend\np ⟦n→m⟧",
    "shorthand": 'def f(«n→m»)\n  g({⟦n:→n: m⟧}, "#{⟦n→m⟧}", :n, ⟦n:→n: m⟧)\nend',
    "keyword": "def f(«n→m»:)\n  ⟦n→m⟧\nend\nn = 1\nf(⟦n→m⟧: 2)\nf(⟦n:→m: n⟧)\ng(n: 3)",
    "constructor": "class A\n  def initialize(«n→m»: 1)\n    @n = ⟦n→m⟧\n  end\nend\nA.new(⟦n→m⟧: 2)",
    "keyword passed on": "def f(«n→m»:)\n  p n\n  super\nend",
    "pattern": "def f\n  case a\n  in [«n→m», *] if ⟦n→m⟧ then g(⟦n→m⟧)\n  in {n: ^⟦n→m⟧} then 1\n  end\nend",
    "instance variable": 'class A\n  def f(n)\n    @«n→m» = n\n  end\n  def g = "#@⟦n→m⟧" + @⟦n→m⟧\nend\n'
    "class B\n  def g = @n\nend",
    "reader": "class A\n  attr_reader :n\n  def f\n    @«n→m» = 1\n    @n\n  end\nend",
    "method": "class A\n  def «f→g»; end\n  def h(b)\n    ⟦f→g⟧\n    self.⟦f→g⟧\n    b.f\n  end\nend",
    "method as a symbol": "class A\n  def «f→g»; end\n  private :f\n  def h = f\nend",
    "method's subscript": "class A\n  def «f→g»; end\n  def h\n    ⟦f→g⟧[1] = 2\n    ⟦f→g⟧.a = 1\n  end\nend",
    "constant": "module M\n  «K→L» = 1\n  def f = ⟦K→L⟧ + N::K\nend\nM::⟦K→L⟧",
    "binding": "def f(«n→m»)\n  p n\n  page.result(binding)\nend",
}
PHP = {
    "closure": "function f($«n→m») { g(function () use (&$⟦n→m⟧) { $⟦n→m⟧ = 1; }, function () { $n = 1; }); }",
    "arrow": "function f($«n→m») { g(fn($a) => $⟦n→m⟧, fn($n) => $n); }",
    "global": "$«n→m» = 1;\nfunction f() { global $⟦n→m⟧; $⟦n→m⟧ = 2; }\nfunction g() { return $n; }",
    "strings": "function f($«n→m») { return \"$⟦n→m⟧ {$⟦n→m⟧->n} ${⟦n→m⟧} $a[n] \\$n\" . '$n'; }",
    "compact": "function f($«n→m») { g($n); return compact('n'); }",
    "computed name": "function f($«n→m», $a) { return $n + $$a; }",
    "included file": "function f($«n→m») { g($n); include 'page.php'; }",
    "word in a string": "function f($«n→m») { g($⟦n→m⟧, 'require'); }",
    "promoted": "class A { function __construct(private int $«n→m») { g($⟦n→m⟧); }\n"
    "function f($n) { return $this->⟦n→m⟧ + $n->n + $this->n(); } }\nnew A(⟦n→m⟧: 1);",
    "static": "class A { static $«n→m»; function f($n) { return self::$⟦n→m⟧ + A::$⟦n→m⟧ + $this->$n; } }",
    "named argument": "function f($«n→m») { return $⟦n→m⟧; }\nf(⟦n→m⟧: 1); g(n: 1);",
    "class": "class «A→B» { function f(⟦A→B⟧ $a): ?⟦A→B⟧ { return $a instanceof ⟦A→B⟧ ? new ⟦A→B⟧() : A(); } }",
    "callable": "class A { function «f→g»() { $this->f(); h([$this, 'f']); } }",
}


@pytest.mark.parametrize("case", RUBY.values(), ids=RUBY)
def test_exactly_the_marked_edits_are_offered_in_ruby(case):
    check_offers("a.rb", case + "\n")


@pytest.mark.parametrize("case", PHP.values(), ids=PHP)
def test_exactly_the_marked_edits_are_offered_in_php(case):
    check_offers("a.php", f"<?php\n{case}\n")
