"""GGUF files of tiny models. The K-quants are made by llama.cpp's own quantiser."""

import runpy
import subprocess
import sys
from unittest.mock import patch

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
