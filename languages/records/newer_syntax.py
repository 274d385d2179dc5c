"""Valid syntax that a grammar, or the oldest Python that we run on, rejects. Delete a rule once its parser knows it."""

from ..language import Respelling
from .parts import BRACED, PARENTHESISED, nested

_SQUARE = nested("[", "]")
_TYPE = rf"""(?:[\w.*|"' ]|{_SQUARE}|{PARENTHESISED})++"""
_TYPE_PARAMETER = rf"\s*+\*{{0,2}}\w++ *+(?::{_TYPE})?(?:={_TYPE})?\s*+"
_STRING = "|".join(rf"(?i:r?[ft]r?{q}(?:{BRACED}|\\.|[^{q}\n])*+|[rb]{{0,2}}{q}(?:\\.|[^{q}\n])*+){q}" for q in "\"'")


def _in_f_strings(part: str, older: str) -> tuple[Respelling, ...]:
    """Respells a part of the code between an f-string's braces."""
    code = rf"""({part})|[^{{}}"']"""
    field = rf"\{{(?|{code}|\{{(?:{code}){{0,400}}+\}}){{0,400}}+\}}"
    return tuple(
        Respelling(rf"\b(?i:r?fr?){quote}(?:\{{\{{|\\[^{{]|{field}|(?!{quote}){text})*+{quote}", older)
        for quote, text in (('"""', "[^{]"), ("'''", "[^{]"), ('"', r"[^{\n]"), ("'", r"[^{\n]"))
    )


PYTHON = (
    Respelling(rf"\b(?:class|def|type) +\w+ *(\[{_TYPE_PARAMETER}(?:,{_TYPE_PARAMETER})*+,?\s*\])"),  # def f[T = int]
    Respelling(r"(?:^|[:;])[ \t]*(type) +\w+ *=", "_ ="),  # type Row = dict
    Respelling(r"\bexcept\*? +[\w.]+(?:(,) *[\w.]+)+ *:", "|"),  # except A, B:
    Respelling(r"^[ \t]*(lazy) +(?:from|import)\b", "0;"),
    Respelling(r"[\[({]\s*(\*\*?)\w[^,\n]{0,200} for "),  # [*row for row in rows]
    Respelling(r"""\b[rR]?([tT])[rR]?["']""", "f"),  # t"{a}"
    *_in_f_strings(rf"(?:(?:{_STRING}) *)+", "_"),  # f"{row["name"]}"
    *_in_f_strings(r"\n", ""),
)
SCRIPT = (
    Respelling(r"\bexport +(type) +\*"),
    Respelling(rf"""\bfrom +['"][^'"\n]+['"] +(with +{BRACED})"""),
    Respelling(r"\bimport(?| +(defer) +\*| +(source) +\w+ +from\b|(\.defer|\.source)\()"),
    Respelling(r"\bfor +(?:await +)?\(((?:await +)?using) +\w+ +of\b", "const"),
    Respelling(r"\b(accessor) +[#\w]"),
    Respelling(r"[<,]\s*(in +out|in|out) +\w+ *(?=[,>=\n]|extends\b)"),  # interface A<in T>
    Respelling(r"""\b(import\(['"][^'"\n]+['"]\))\.""", "x"),  # import("a").B<C>
)
RUST = (Respelling(r"\b(?|(safe) +(?:fn|static)|(unsafe) +static)\b"),)  # in `unsafe extern`
GO = (
    Respelling(r"\b(new)\((?!(?:[\[*]|(?:chan|func|map)\b)[^{\n]*\)|(?:interface|struct)\b)", "x"),  # new(1 + 2)
    Respelling(rf"^func {PARENTHESISED} \w+({_SQUARE})\("),  # a generic method
)
JAVA = (
    Respelling(r"(?:\bcase|\binstanceof|[(,]) *((?:\w+\.)+)[A-Z]\w*\("),  # case Shape.Circle(var radius)
    Respelling(rf"\bcase +(final +|(?:[\w.]+(?: _|{PARENTHESISED}), *)+)"),  # case A _, B _
    Respelling(r"\bimport +(module) +\w"),
    Respelling(r"[;}]\s*(?://.*\s*)*(super|this)\(", "x"),  # after a constructor's first statement
)
KOTLIN = (
    Respelling(r"^[ \t]*(else if) [^{\n]*->"),
    Respelling(r"^[^={\n]{0,200}[\w>?] (if) [^{\n]{0,200}->", ","),  # is Cat if cat.isHungry ->
    Respelling(rf"\b(context(?=\(\s*\w+:){PARENTHESISED})"),
    Respelling(r'[\s(=,](\$\$+)"'),
    Respelling(r"^[ \t]*(field) *[:=]", "val x"),
    Respelling(r"@(all):", "get"),
    Respelling(r"(?:\bva[lr] +|\bfor \()(\[[\w, ]+\])", "x"),
)
C = (
    Respelling(rf"\b(?|(auto) +\w+ *=|((?:_BitInt|typeof|typeof_unqual) ?{PARENTHESISED}))", "int"),
    Respelling(r"\benum\b[\w ]*(:[\w ]+)[{\n]"),
    Respelling(r"\d(u?wb)\b"),
    Respelling(r"^[ \t]*(#embed\b.*)", "0"),
    Respelling(r"[;{}]\s*(\w+:)\s*\}"),  # a label at the end of a block
    Respelling(r"\((constexpr|static) [\w *\[\]]+\)\{"),
)
CPP = (
    Respelling(r'^((?:export +)?(?:import|module)\b *(?:[\w.:]*|<[\w./]+>|"[\w./]+");|export\b)'),
    Respelling(r"\(\s*(this) +\w"),  # void f(this A& self)
    Respelling(r"\bif +(!? ?consteval)\b", "(1)"),
    Respelling(r"(?|\] *(mutable|static)\b|\) *(static) *(?:\{|->))"),  # a lambda's specifiers
    Respelling(r"(?|\w(\.\.\.\[[^\]\n]+\])|[\[,] *(\.\.\.) ?\w+[,\]])"),  # T...[0] and auto [a, ...rest]
    Respelling(rf"(?:\)|\bconst|\bnoexcept)(?:\s+((?:post|pre) ?{PARENTHESISED}))+"),
    Respelling(r"(\^\^[\w:]+|\[:[^\[\n]{1,99}?:\])", "x"),  # reflection
    Respelling(r"\b(template) +for\b"),
)
PHP = (Respelling(r"[(,]\s*(final) +p"), Respelling(r"(\(void\)) *[$\w]"))
RUBY = (Respelling(r"(\n)[ \t]*(?:&&|\|\||and|or) "),)  # an operator that begins a line
