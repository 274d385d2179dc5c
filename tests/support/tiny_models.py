"""Tiny random models and tokenizers, written to disk as their publishers would."""

import json
import sysconfig
from functools import cache
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from foretype.models.tokens.hf_codec import HfCodec
from foretype.models.tokens.tokenizer import Tokenizer as OurTokenizer

from support import ROOT

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M"
FIXTURES = Path(__file__).parent / "fixtures"
FIXTURE_NAMES = sorted(path.parent.name for path in FIXTURES.glob("*/config.json"))
VOCAB_SIZE = 512
# Rounding to 8 bits moves a tiny model's logits by up to 0.43; a wrong layout moves them by more than 2.
INT8_TOLERANCE = 0.5
GLM_TOKENS = [f"<|{name}|>" for name in ("system", "user", "assistant", "code_prefix", "code_suffix", "code_middle")]
END = "<|endoftext|>"


def stdlib(name):
    return (Path(sysconfig.get_path("stdlib")) / name).read_text(encoding="utf-8")


def shared(path):
    """Other people's files, which may lie beside the checkout but are never part of it."""
    found = ROOT.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"needs ../shared/{path}, which is not ours to distribute")
    return found


@cache
def byte_level_tokenizer():
    """In the style of GPT-2 and CodeGen."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=VOCAB_SIZE, special_tokens=[END], initial_alphabet=alphabet)
    tokenizer.train_from_iterator([stdlib("shutil.py")], trainer)
    return tokenizer


def sentencepiece_style_tokenizer():
    """In the style of Llama 2: a start token, a space before the text, no splitting, and byte tokens."""
    trained = Tokenizer(models.BPE())
    trained.pre_tokenizer = pre_tokenizers.Metaspace()
    trained.train_from_iterator(stdlib("shutil.py").splitlines(), trainers.BpeTrainer(vocab_size=VOCAB_SIZE - 258))
    model = json.loads(trained.to_str())["model"]
    names = ["<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *model["vocab"]]
    vocab = {name: id_ for id_, name in enumerate(names)}
    tokenizer = Tokenizer(models.BPE(vocab, [tuple(pair) for pair in model["merges"]], byte_fallback=True))
    tokenizer.add_special_tokens(["<s>", "</s>"])
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return tokenizer


def wrapped(backend, settings=None, controls=()):
    """Our tokenizer over a copy of `backend`, with further control tokens."""
    copy = Tokenizer.from_str(backend.to_str())
    copy.add_special_tokens(list(controls))
    return OurTokenizer(HfCodec(copy), settings or {})


def random_model(kind="llama", **overrides):
    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 512}
    if kind == "llama":
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 80}
    ids = {"vocab_size": VOCAB_SIZE, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **sizes | ids | overrides)
    )
    with torch.no_grad():  # freshly made norms and biases are all ones and zeros, which would hide mistakes
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.15)
    return model.eval()


def save(model, folder, **options):
    model.save_pretrained(folder, **options)
    byte_level_tokenizer().save(str(folder / "tokenizer.json"))
    return folder


def save_with_controls(folder, names, is_flagged=True, **overrides):
    """A tiny Llama whose tokenizer has these control tokens, which publishers do not always flag as special."""
    random_model(vocab_size=VOCAB_SIZE + len(names), **overrides).save_pretrained(folder)
    tokenizer = Tokenizer.from_str(byte_level_tokenizer().to_str())
    (tokenizer.add_special_tokens if is_flagged else tokenizer.add_tokens)(list(names))
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def reference_logits(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids]), use_cache=False).logits[0].float().numpy()


def some_ids(count, seed=0):
    return torch.randint(1, VOCAB_SIZE, [count], generator=torch.Generator().manual_seed(seed)).tolist()
