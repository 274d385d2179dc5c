"""C, and the languages that end statements with semicolons as it does."""

from dataclasses import replace

from ..language import Grammar, KeywordPair, Language, LiteralKind
from . import newer_syntax
from .parts import (
    BRACED,
    C_COMMENT,
    CHARACTER,
    DOUBLE_QUOTED,
    LONG_DOUBLE_QUOTED,
    QUOTED,
    SLASH_COMMENT,
    TRIPLE_QUOTED,
    TRIPLE_SINGLE_QUOTED,
    interpolating,
    pair,
    raw,
)

LIKE_C = Language(
    "",
    line_comment="//",
    comment_pattern=SLASH_COMMENT,
    literals=(C_COMMENT, DOUBLE_QUOTED),
    atoms=CHARACTER,
    needs_semicolons=True,
    bodies=("\n{}",),
    block_tails=(";", " finally {}", " while (0);"),
)

_C_GRAMMAR = Grammar(
    "tree_sitter_c",
    macro=r"(?m)\b(?!NULL\b)(?:_\w+|\w*[A-Z]{2}[A-Z\d_]\w*|[A-Z]\w*_\w+)|^\s*#|\\$"
    r"|^(?!const|extern|inline|long|short|static|typedef|unsigned)\w+ (?:char|int|void) ",
    macro_header=r"\b(?:class|struct) [A-Z\d_]+ \w",  # It reads `class API Name` as a function.
    newer=newer_syntax.C,
)
_C = replace(LIKE_C, family="c")
_CPP = replace(
    _C,
    literals=(C_COMMENT, raw(r'\b(?:u8|[uUL])?R"(?P<name>\w{0,16})\(', '){name}"'), DOUBLE_QUOTED),
    annotation="template",
)
_OBJC_PAIRS = (KeywordPair(r"^@(?:implementation|interface|protocol)\b(?!.*;$)", "@end", r"^@end\b"),)

LANGUAGES = (
    replace(_C, name="c", extensions="c", grammar=_C_GRAMMAR),
    # A `.h` file is read as C++, whose grammar also accepts the declarations of C.
    replace(
        _CPP,
        name="cpp",
        ids="c++",
        extensions="cc cxx h hh hpp hxx inl ipp tcc ino",
        grammar=replace(_C_GRAMMAR, module="tree_sitter_cpp", newer=newer_syntax.CPP),
    ),
    replace(_CPP, name="cuda", ids="cuda-cpp", extensions="cu cuh", dialect_of="cpp"),
    replace(_C, name="objective-c", ids="objc objectivec", extensions="m", annotation="", keyword_pairs=_OBJC_PAIRS),
    replace(_CPP, name="objective-cpp", ids="objective-c++ objcpp", extensions="mm", keyword_pairs=_OBJC_PAIRS),
    replace(LIKE_C, name="glsl", extensions="vert frag comp geom"),
    replace(LIKE_C, name="hlsl"),
    replace(
        LIKE_C,
        name="java",
        soft_keywords="exports module open record to uses when with",
        literals=(C_COMMENT, TRIPLE_QUOTED, DOUBLE_QUOTED),
        grammar=Grammar("tree_sitter_java", newer=newer_syntax.JAVA),
    ),
    replace(
        LIKE_C,
        name="csharp",
        soft_keywords="add alias assembly checksum closed error field file from get group hidden init line method "
        "module on param property record region remove set type warning warnings",
        ids="c# c-sharp",
        extensions="cs csx",
        literals=(
            C_COMMENT,
            raw('(?P<name>"{3,9})', "{name}"),
            replace(raw(r'\$?@\$?"', '"'), nested='""'),
            LiteralKind(r'\$"', '"', nested=BRACED),
            DOUBLE_QUOTED,
        ),
        annotation=r"\[",
        grammar=Grammar("tree_sitter_c_sharp", inline_braces=("accessor_list",), macro=r"(?m)^\s*#"),
    ),
    replace(
        LIKE_C,
        name="rust",
        soft_keywords="block default expr ident item lifetime literal meta pat path raw stmt tt ty union vis",
        has_explicit_names=True,
        extensions="rs",
        literals=(C_COMMENT, raw(r'\b[bc]?r(?P<name>#*)"', '"{name}'), LONG_DOUBLE_QUOTED),
        annotation=r"#\[",
        grammar=Grammar("tree_sitter_rust", inline_braces=("use_list",), newer=newer_syntax.RUST),
    ),
    replace(
        LIKE_C,
        name="zig",
        literals=(DOUBLE_QUOTED,),
        atoms=rf"{CHARACTER}|\\\\.*",  # Each line of a multiline string begins with two backslashes.
        annotation="",
        continuation="",
        grammar=Grammar("tree_sitter_zig", functions="function_declaration test_declaration"),
    ),
    replace(
        LIKE_C,
        name="dart",
        literals=(
            C_COMMENT,
            *interpolating(rf"\${BRACED}", TRIPLE_QUOTED, TRIPLE_SINGLE_QUOTED),
            LiteralKind(r"""\br(?P<name>["'])(?!["']{2})""", "{name}", has_escapes=False),
            *interpolating(rf"\${BRACED}", *QUOTED),
        ),
        atoms="",
    ),
    replace(LIKE_C, name="d", literals=(C_COMMENT, raw("`", "`"), LONG_DOUBLE_QUOTED)),
    replace(LIKE_C, name="solidity", extensions="sol", literals=(C_COMMENT, *QUOTED), atoms=""),
    replace(LIKE_C, name="proto", ids="proto3 protobuf protocol-buffer", literals=(C_COMMENT, *QUOTED), atoms=""),
    replace(
        LIKE_C,
        name="verilog",
        ids="systemverilog",
        extensions="v vh sv svh",
        atoms="",
        keyword_pairs=(pair("begin", "end"), pair("case[xz]?", "endcase"), pair("module", "endmodule")),
    ),
    # This stands for any of them, when a request has nothing but code to tell its language by.
    replace(
        LIKE_C,
        name="braces",
        signature=r"(?m)(?:\) \{|\);)$",
        comment_pattern=r"(?<!\S)//",
        literals=(C_COMMENT, TRIPLE_QUOTED, *QUOTED),
        atoms="",
        is_balanced=False,
    ),
)
