"""Which format a next-edit model gets, and the blocks of Zeta 2.1. `lsp/test_next_edit.py` has the whole prompts."""

import json
import shutil
from contextlib import ExitStack

import pytest

from foretype.cli.backends import Backends
from foretype.cli.setting_sources import read_settings
from foretype.errors import UsageError
from foretype.protocol import RegionRequest
from foretype.suggest.edit_formats import FORMATS, choose_edit_format, named_format

from support.tiny_models import save_with_controls

QWEN, SEED = {"<|file_sep|>": 1}, {"<[fim-suffix]>": 1, "<[fim-prefix]>": 2, "<[fim-middle]>": 3}
REGION = "".join(f"a{row}\n" for row in range(7)) + "\n" + "".join(f"b{row}\n" for row in range(7))


@pytest.mark.parametrize(
    ("expected", "ids", "names"),
    [
        ("sweep", QWEN, "sweepai/sweep-next-edit-1.5B:Q8_0 sweep-next-edit-1.5b.q8_0.v2.gguf mine zeta/mine gazeta"),
        ("zeta1", QWEN, "zed-industries/zeta zeta:7b zeta-7b zeta.Q4_K_M.gguf zed-industries_zeta-Q8_0.gguf zeta-4bit"),
        ("zeta1", QWEN, "zeta1 zeta-1.5b zeta:latest owner/zeta-GGUF:Q4_0"),
        ("zeta2", SEED, "zed-industries/zeta-2 zeta2:8b zeta-2.Q4_K_M.gguf zeta-2-8b zeta-2-4bit zeta-2.0 zeta mine"),
        (
            "zeta2.1",
            SEED,
            "zed-industries/zeta-2.1 owner/zeta-2.1-GGUF:Q4_K_M zeta-2.1.i1-Q4_0.gguf zeta2_1 Zeta2.1:8b",
        ),
        (None, QWEN, "zeta-2 zeta-2.1"),
        (None, SEED, "sweep"),
        (None, {}, "mine"),
    ],
)
def test_the_name_and_the_control_tokens_give_the_format(expected, ids, names):
    chosen = {name: choose_edit_format(ids, named_format([name])) for name in names.split()}
    assert chosen == dict.fromkeys(names.split(), FORMATS.get(expected))


def edit_model(source, **flags):
    with ExitStack() as closing:
        return Backends(read_settings({"device": "cpu", **flags}), closing, lambda: None).edit(source)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("continuedev/instinct", "is Instinct"),
        ("owner/zeta-3", "is Zeta 3"),
        ("zeta2.2", "Zeta 2.2"),
        ("sweepai/sweep-next-edit-v2-7B", "is Sweep v2"),
        ("owner/sweep-next-edit-v2-7B-GGUF:Q4_K_M", "is Sweep v2"),
        ("sweep-v2:7b", "is Sweep v2"),
    ],
)
def test_a_model_of_another_format_is_refused_by_name_before_any_download(name, words, monkeypatch):
    monkeypatch.setattr("foretype.cli.backends.load_model", None)
    with pytest.raises(UsageError, match=f"{words}.*--edit-format"):
        edit_model(name)


def test_the_server_takes_the_format_from_the_path_the_file_or_the_setting(tmp_path):
    (folder := tmp_path / "models--zed-industries--zeta-2.1/snapshots/abc").mkdir(parents=True)
    plain = shutil.copytree(save_with_controls(folder, list(SEED)), tmp_path / "mine")
    assert [edit_model(source).edit_format for source in (folder, plain)] == ["zeta2.1", ""]
    assert edit_model(folder, edit_format="zeta2").edit_format == "zeta2"
    config = json.loads((plain / "config.json").read_text()) | {"gguf_name": "Zeta 2.1"}
    (plain / "config.json").write_text(json.dumps(config))
    assert edit_model(plain).edit_format == "zeta2.1"
    with pytest.raises(UsageError, match="lacks the control tokens of sweep"):
        edit_model(plain, edit_format="sweep")


def marked(region, cursor):
    request = RegionRequest(path="a", prefix="", region=region, suffix="", original="", cursor=cursor, history=[])
    return FORMATS["zeta2.1"].lay_out(SEED, request)[3].partition("<filename>a\n")[2]


def test_zeta_2_1_gets_a_marker_after_a_blank_line_or_sixteen_lines():
    blocks = "<|marker_1|>" + REGION.replace("b0", "<|marker_2|>b0").replace("b6", "b6<|marker_3|>")
    for cursor, (old, new) in {0: ("a0", "§a0"), 22: ("<|marker_2", "§<|marker_2"), 99: ("b6", "b6§")}.items():
        assert marked(REGION, cursor) == blocks.replace(old, new.replace("§", "<|user_cursor|>"))
    assert marked("x\n" * 16 + "}\ny\n", 0).endswith("x\n}\n<|marker_2|>y<|marker_3|>\n")
    assert marked("\n", 0) == "<|marker_1|><|user_cursor|><|marker_2|>\n"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<|marker_1|>x\n<|marker_2|>", "x\n" + REGION[22:]),
        ("<|marker_2|>y<|marker_3|>\n", REGION[:22] + "y\n"),
        ("<|marker_1|>x\n<|marker_2|>y<|marker_3|>", "x\ny\n"),
        *((reply, None) for reply in ("<|marker_1|><|marker_1|>", "<|marker_1|>x", "<|marker_2|>x<|marker_1|>", "x")),
        *((reply, None) for reply in ("<|marker_0|>x<|marker_1|>", "<|marker_1|>x<|marker_4|>")),
    ],
)
def test_zeta_2_1_replaces_only_the_blocks_between_its_markers(reply, expected):
    assert FORMATS["zeta2.1"].read(REGION, reply) == expected
