"""The publishers' real vocabularies and full-size configs."""

import json
import math
import shutil
from functools import cache

import numpy as np
import pytest

from foretype.models.checkpoints.catalog import CATALOG
from foretype.models.checkpoints.checkpoint import Checkpoint
from foretype.models.families import FAMILIES
from foretype.models.generation_config import PromptFiles
from foretype.models.options import LoadOptions
from foretype.models.prompts.prompt import Document, Message, Snippet
from foretype.models.tokens.files import load_tokenizer

from support.engines import Stepped, load
from support.tiny_models import random_model, shared, stdlib

CONFIGS = {
    "baichuan2": "baichuan2-13b-chat",
    "codegeex2": "codegeex2-6b",
    "codegeex4": "codegeex4-all-9b",
    "codegen": "codegen-350M",
    "codegen2": "codegen2-1B",
}


def read(path):
    return json.loads(shared(f"models/{path}").read_text())


@cache
def published(name):
    config = read(f"configs/{CONFIGS[name]}/config.json")
    folder, vocab_size = shared(f"models/tokenizers/{name}"), FAMILIES[config["model_type"]].spec(config).vocab_size
    files = PromptFiles(folder, folder, config, LoadOptions(weights_cache=None))
    prompt_format, chat_format, _ = files.formats(vocab_size, 2048, None)
    return prompt_format, chat_format, read(f"tokenizers/{name}/expected.json")


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_every_case_gives_the_publishers_ids(name):
    prompt_format, _, expected = published(name)
    tokenizer, cases = prompt_format.tokenizer, dict(expected["cases"])
    spelt = cases.pop("special_text")["text"]  # most publishers turn it into control tokens; for us it is text
    assert tokenizer.vocabulary.join(tokenizer.encode(spelt)) == spelt.encode()
    assert not set(tokenizer.encode(spelt)) & set(tokenizer.control_ids.values())
    assert expected["special_ids"].items() <= tokenizer.control_ids.items()
    assert len(cases) >= 14
    for case in cases.values():
        assert tokenizer.encode(case["text"]) == case["ids"]
        assert [*prompt_format.start_ids, *case["ids"]] == case["ids_with_special"]
        assert tokenizer.decode(case["ids"]) == tokenizer.vocabulary.join(case["ids"]).decode() == case["decoded"]


@pytest.mark.parametrize("name", ["codegen", "codegen2"])
def test_vocab_and_merges_under_a_class_of_the_publishers_own_give_the_same_ids(name, tmp_path):
    for file in ("vocab.json", "merges.txt", "added_tokens.json"):
        shutil.copy(shared(f"models/tokenizers/{name}/{file}"), tmp_path)
    settings = {
        "tokenizer_class": "MossTokenizer",
        "auto_map": {"AutoTokenizer": ["tokenization_moss.MossTokenizer", None]},
    }
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer, (prompt_format, _, expected) = load_tokenizer(tmp_path), published(name)
    assert tokenizer.control_ids == prompt_format.tokenizer.control_ids
    for case in expected["cases"].values():
        assert tokenizer.encode(case["text"]) == prompt_format.tokenizer.encode(case["text"])


@pytest.mark.parametrize(
    ("name", "ids"),
    [("baichuan2", {2}), ("codegeex2", {2}), ("codegeex4", {151329, 151336, 151338}), ("codegen2", {50256})],
)
def test_each_stops_on_its_publishers_ids(name, ids):
    assert published(name)[0].stop_ids == ids


@pytest.mark.parametrize("name", ["baichuan2", "codegeex4"])
def test_whole_chat_prompts_match(name):
    _, chat, expected = published(name)
    assert len(expected["chats"]) == 2
    for case in expected["chats"]:
        messages = [Message(message["role"], message["content"]) for message in case["messages"]]
        assert list(chat.prompt(messages, 16).ids) == case["ids"]


@pytest.mark.parametrize("name", ["baichuan2", "codegeex4"])
def test_a_message_that_spells_every_control_token_gains_none(name):
    prompt_format, chat, _ = published(name)
    controls, text = set(prompt_format.control_ids.values()), "".join(list(prompt_format.control_ids)[:200])
    plain, spelt = (chat.prompt([Message("user", said)], 16).ids for said in ("hello", text))
    assert [id_ for id_ in spelt if id_ in controls] == [id_ for id_ in plain if id_ in controls]
    assert text.encode() in prompt_format.tokenizer.vocabulary.join(spelt)


@pytest.mark.parametrize(
    ("name", "case", "references"),
    [
        ("codegen2", "infill", ()),
        ("codegeex4", "infill", ()),
        ("codegeex4", "infill_cross_file", (Snippet("src/util.py", "ONE = 1"),)),
    ],
)
def test_whole_infill_prompts_match(name, case, references):
    prompt_format, _, expected = published(name)
    document = Document(
        expected["infill"]["prefix"], expected["infill"]["suffix"], "src/add.py", "python", False, references
    )
    assert list(prompt_format.document_prompt(document, 16, heal=False).ids) == expected[case]["ids"]


@pytest.mark.parametrize(
    ("document", "text"),
    [
        (Document("x = 1", language="python"), "# language: Python\nx = 1"),
        (Document("x = 1", "\ny", path="src/app.tsx"), "// language: TypeScript\nx = 1"),
        (Document("x", language="shellscript", path="a.py"), "# language: Shell\nx"),
        (Document("x", path="Dockerfile"), "# language: Dockerfile\nx"),
        (Document("// language: Lua\nx", language="lua"), "// language: Lua\nx"),
        (Document("# Language: python\r\nx", language="c"), "# language: Python\nx"),
        (Document("x", language="klingon"), "x"),
    ],
)
def test_codegeex2_gets_its_language_tag_once(document, text):
    prompt_format = published("codegeex2")[0]
    assert prompt_format.document_prompt(document, 16, heal=False).ids == (
        64790,
        64792,
        *prompt_format.tokenizer.encode(text),
    )


@pytest.mark.parametrize(("first_line", "language"), [("", "python"), ("# language: Python\n", "")])
def test_the_language_tag_outlasts_truncation(first_line, language):
    prompt_format = published("codegeex2")[0]
    prompt = prompt_format.document_prompt(Document(first_line + stdlib("argparse.py"), language=language), 16)
    assert prompt.dropped_chars
    assert prompt_format.tokenizer.decode(prompt.ids).startswith("[gMASK]sop# language: Python\n")


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_healing_works_on_each_vocabulary(name, tmp_path):
    prompt_format = published(name)[0]
    tokenizer, whole = prompt_format.tokenizer, "for item in items:\n    print(item)  # 打印结果"
    assert prompt_format.document_prompt(Document("x = 1\nimport collecti"), 8).forced.endswith(b"collecti")
    random_model(
        vocab_size=prompt_format.vocab_size,
        hidden_size=8,
        num_hidden_layers=1,
        eos_token_id=min(prompt_format.stop_ids),
    ).save_pretrained(tmp_path)
    engine = Stepped(load(tmp_path, tokenizer=shared(f"models/tokenizers/{name}")))
    healed = 0
    for end in range(1, len(whole) + 1):
        output = engine.run(whole[:end], max_tokens=1, min_tokens=1, temperature=1, seed=end, logprobs=0)
        new = b"".join(score.text for piece in output.items for score in piece.scores)
        assert tokenizer.vocabulary.join(output.job.tokens) == whole[:end].encode() + new
        healed += bool(output.job.prompt.forced)
    assert healed >= 0.8 * len(whole)


@pytest.mark.parametrize("text", [" " * 1_500_000, "a" * 300_000], ids=["spaces", "letters"])
def test_an_endless_run_is_survived(text):
    for name in ("codegeex2", "codegeex4"):
        prompt_format = published(name)[0]
        assert prompt_format.tokenizer.vocabulary.join(prompt_format.tokenizer.encode(text)) == text.encode()


class ShapesOnly(Checkpoint):
    """Hands out empty tensors of the shapes that are asked for, and notes them."""

    def __init__(self, config, folder):
        self.config, self.folder, self.adapters, self.asked = config, folder, (), {}

    def __contains__(self, name):
        return False

    def check(self, layers):
        pass

    def tensor(self, name, *shape, tied_to=None):
        return self._floats(name, shape)

    def _floats(self, name, shape):
        self.asked[name] = shape
        return np.broadcast_to(np.float16(0), (shape[0], 1)[: len(shape)])


def shapes_of(name):
    config = read(f"configs/{name}/config.json")
    family, checkpoint = FAMILIES[config["model_type"]], ShapesOnly(config, shared(f"models/configs/{name}"))
    spec = family.spec(config)
    weights = family.weights(spec, checkpoint)
    weights.embedding(), weights.final_norm(), weights.head(), *map(weights.block, range(spec.layers))
    return spec, checkpoint.asked


# The folder, its short name, then width, layers, heads, key heads, head size, rotary channels and billions.
SHAPES = [
    ("codegen-350M", "codegen-350m", 1024, 20, 16, 16, 64, 32, 0.36),
    ("codegen-2B", "codegen-2b", 2560, 32, 32, 32, 80, 64, 2.78),
    ("codegen-6B", "codegen-6b", 4096, 33, 16, 16, 256, 64, 7.06),
    ("codegen-16B", "codegen-16b", 6144, 34, 24, 24, 256, 64, 16.03),
    ("codegen2-1B", "codegen2-1b", 2048, 16, 16, 16, 128, 64, 1.02),
    ("codegeex2-6b", "codegeex2-6b", 4096, 28, 32, 2, 128, 64, 6.24),
    ("codegeex4-all-9b", "codegeex4-9b", 4096, 40, 32, 2, 128, 64, 9.40),
    ("baichuan2-7b", "baichuan2-7b-chat", 4096, 32, 32, 32, 128, 128, 7.51),
    ("baichuan2-13b-chat", "baichuan2-13b-chat", 5120, 40, 40, 40, 128, None, 13.90),
    *((f"moss-moon-003-sft{bits}", f"moss{bits}", 6144, 34, 24, 24, 256, 64, 16.72) for bits in ("", "-int4", "-int8")),
]


def test_no_published_config_is_left_out():
    assert {row[0] for row in SHAPES} == {path.parent.name for path in shared("models/configs").glob("*/config.json")}


@pytest.mark.parametrize("row", SHAPES, ids=lambda row: row[0])
def test_each_published_config_gives_the_right_shapes_and_its_size_in_the_catalog(row):
    spec, shapes = shapes_of(row[0])
    rotary, size = spec.rotary and spec.rotary.channels, CATALOG[row[1]].size
    assert (spec.width, spec.layers, spec.heads, spec.kv_heads, spec.head_size, rotary) == row[2:8]
    assert sum(map(math.prod, shapes.values())) / 1e9 == pytest.approx(row[8], abs=0.01)
    assert (size.blocks, size.table) == pytest.approx((spec.block_parameters, spec.vocab_size * spec.width), rel=0.002)


@pytest.mark.parametrize(
    ("name", "unread"), [("codegeex2-6b", {"transformer.rotary_pos_emb.inv_freq": 32}), ("baichuan2-13b-chat", {})]
)
def test_the_tensors_asked_for_are_those_of_the_published_index_to_the_byte(name, unread):
    index, (_, shapes) = read(f"configs/{name}/pytorch_model.bin.index.json"), shapes_of(name)
    assert shapes.keys() | unread.keys() == index["weight_map"].keys()
    assert 2 * (sum(map(math.prod, shapes.values())) + sum(unread.values())) == index["metadata"]["total_size"]
