"""GGUF files of tiny models. The K-quants are made by llama.cpp's own quantiser."""

import runpy
import subprocess
import sys
from unittest.mock import patch

import gguf
import numpy as np

from support import ROOT
from support.editor import real_editor


def gguf_of(folder, path, kind="F16"):
    is_k_quant = "_K" in kind
    first = path.with_suffix(".f16") if is_k_quant else path
    with patch.object(sys, "argv", ["", str(folder), str(first), "F16" if is_k_quant else kind]):
        runpy.run_path(str(ROOT / "bench/models/to_gguf.py"))
    if is_k_quant:
        subprocess.run([real_editor("llama-quantize"), first, path, kind, "1"], check=True, capture_output=True)
    return path


ADAPTED_SHAPES = {"blk.0.attn_q": (64, 64), "blk.0.attn_k": (32, 64), "blk.1.ffn_down": (64, 96), "output": (512, 64)}


def gguf_adapter(path, shapes=ADAPTED_SHAPES, architecture="llama", kind="lora", seed=0):
    rng, writer = np.random.default_rng(seed), gguf.GGUFWriter(path, architecture)
    writer.add_type("adapter")
    writer.add_string("adapter.type", kind)
    writer.add_float32("adapter.lora.alpha", 6)
    for name, (outputs, inputs) in shapes.items():
        writer.add_tensor(f"{name}.weight.lora_a", rng.normal(0, 0.2, (4, inputs)).astype(np.float16))
        writer.add_tensor(f"{name}.weight.lora_b", rng.normal(0, 0.2, (outputs, 4)).astype(np.float32))
    writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file(), writer.close()
    return path
