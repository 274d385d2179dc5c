"""Tiny tokenizers of each style, and one with the control tokens of each infill format."""

from hypothesis import strategies as st

from foretype.models.prompts.prompt_format import PromptFormat

from support.tiny_models import END, GLM_TOKENS, byte_level_tokenizer, sentencepiece_style_tokenizer, wrapped

BYTE_LEVEL = wrapped(byte_level_tokenizer())
SENTENCEPIECE = wrapped(sentencepiece_style_tokenizer())


PIECES = st.sampled_from(["self", " return", "    ", "\n", "\r\n", "\t", "(", "_", "é", "漢", "😀", "1", "=" * 40, " "])

BEGIN, HOLE, STOP = (f"<\uff5cfim▁{name}\uff5c>" for name in ("begin", "hole", "end"))
QWEN = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>", "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>"]
# The tokenizer's control tokens, the layout alone and with another file, and one token that must end the middle.
LAYOUTS = {
    "codegen2": (["<mask_1>", "<sep>", "<eom>"], *[f"P<mask_1>S{END}<sep><mask_1>"] * 2, "<eom>"),
    "codegemma": (
        [*QWEN[:3], "<|file_separator|>"],
        *["<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>"] * 2,
        "<|file_separator|>",
    ),
    "codestral": (["[PREFIX]", "[SUFFIX]", "[INST]"], *["<s>[SUFFIX]S[PREFIX] P"] * 2, "[INST]"),
    "seed-coder": (
        ["<[fim-prefix]>", "<[fim-suffix]>", "<[fim-middle]>"],
        *["<[fim-suffix]>S<[fim-prefix]>P<[fim-middle]>"] * 2,
        "<[fim-prefix]>",
    ),
    "mellum": (
        ["<fim_prefix>", "<fim_suffix>", "<fim_middle>", "<filename>"],
        "<filename>a.rs\n<fim_suffix>S<fim_prefix>P<fim_middle>",
        "<filename>b.rs\nB\n<filename>a.rs\n<fim_suffix>S<fim_prefix>P<fim_middle>",
        "<filename>",
    ),
    "codegeex4": (
        GLM_TOKENS,
        *(
            f"<|user|>\n{others}###PATH:a.rs\n###LANGUAGE:Rust\n###MODE:LINE\n"
            "<|code_suffix|>S<|code_prefix|>P<|code_middle|><|assistant|>\n"
            for others in ("", "###REFERENCE:\n###PATH:b.rs\nB\n")
        ),
        "<|user|>",
    ),
    "qwen": (
        QWEN,
        "<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>",
        "<|repo_name|>project\n<|file_sep|>b.rs\nB\n<|file_sep|>a.rs\n<|fim_prefix|>P<|fim_suffix|>S<|fim_middle|>",
        "<|fim_pad|>",
    ),
    "starcoder2": (
        ["<fim_prefix>", "<fim_suffix>", "<fim_middle>", "<repo_name>", "<file_sep>"],
        "<fim_prefix>P<fim_suffix>S<fim_middle>",
        "<repo_name>project<file_sep>b.rs\nB<file_sep><fim_prefix>a.rs\nP<fim_suffix>S<fim_middle>",
        "<file_sep>",
    ),
    "deepseek": (
        [BEGIN, HOLE, STOP, "<|EOT|>"],
        f"{BEGIN}P{HOLE}S{STOP}",
        f"{BEGIN}# b.rs\nB\n# a.rs\nP{HOLE}S{STOP}",
        "<|EOT|>",
    ),
    "codellama": (["▁<PRE>", "▁<SUF>", "▁<MID>", "▁<EOT>"], *["<s>▁<PRE> P▁<SUF>S▁<MID>"] * 2, "▁<EOT>"),
}
TOKENIZERS = {
    name: wrapped(
        sentencepiece_style_tokenizer() if name in ("codellama", "codestral") else byte_level_tokenizer(),
        controls=layout[0],
    )
    for name, layout in LAYOUTS.items()
}


def infill_format(name, window=1024, vocab_size=600):
    return PromptFormat(TOKENIZERS[name], 98_304 if name == "mellum" else vocab_size, window, frozenset({0}))
