"""Memory and start-up time for a random checkpoint of CodeGeeX2's width, with fewer layers. Linux only."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import torch
from tokenizers import Tokenizer, models

WIDTH, MLP_WIDTH, VOCAB_SIZE, QKV_ROWS = 4096, 13_696, 65_024, 4608
SHARD_BYTES = 10**9


def write_checkpoint(folder: Path, layers: int) -> list[int]:
    """In bfloat16 `.bin` shards, as published. Returns the size of each."""
    block = {
        "input_layernorm.weight": [WIDTH],
        "self_attention.query_key_value.weight": [QKV_ROWS, WIDTH],
        "self_attention.query_key_value.bias": [QKV_ROWS],
        "self_attention.dense.weight": [WIDTH, WIDTH],
        "post_attention_layernorm.weight": [WIDTH],
        "mlp.dense_h_to_4h.weight": [2 * MLP_WIDTH, WIDTH],
        "mlp.dense_4h_to_h.weight": [WIDTH, MLP_WIDTH],
    }
    shapes = {
        "embedding.word_embeddings.weight": [VOCAB_SIZE, WIDTH],
        **{f"encoder.layers.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()},
        "encoder.final_layernorm.weight": [WIDTH],
        "output_layer.weight": [VOCAB_SIZE, WIDTH],
    }
    shards: list[dict[str, torch.Tensor]] = [{}]
    for name, shape in shapes.items():
        tensor = torch.empty(shape, dtype=torch.bfloat16).uniform_(-0.03, 0.03) + ("layernorm" in name)
        if sum(other.nbytes for other in [tensor, *shards[-1].values()]) > SHARD_BYTES:
            shards.append({})
        shards[-1][f"transformer.{name}"] = tensor
    for index, shard in enumerate(shards):
        torch.save(shard, folder / f"{index}.bin")
    homes = {name: f"{index}.bin" for index, shard in enumerate(shards) for name in shard}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": homes}))
    config = {"model_type": "chatglm", "num_layers": layers, "padded_vocab_size": VOCAB_SIZE, "seq_length": 8192}
    config |= {"hidden_size": WIDTH, "ffn_hidden_size": MLP_WIDTH, "layernorm_epsilon": 1e-5, "add_qkv_bias": True}
    config |= {"num_attention_heads": 32, "kv_channels": 128, "multi_query_group_num": 2}
    (folder / "config.json").write_text(json.dumps(config))
    Tokenizer(models.BPE({chr(code): code for code in range(128)}, [])).save(str(folder / "tokenizer.json"))
    return [path.stat().st_size for path in folder.glob("*.bin")]


def start(folder: Path, dtype: str) -> tuple[float, float, float]:
    """Seconds until the server is ready, then its peak and final resident GB after 20 tokens."""
    (no_settings := folder / "empty.toml").touch()
    command = [Path(sys.executable).with_name("foretype"), "serve", "--config", no_settings, "--port", "0"]
    command += ["--model", folder, "--dtype", dtype, "--device", "cpu", "--weights-cache", folder / "converted"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().rpartition(" ")[2].strip() or sys.exit("the server did not start")
            seconds = time.perf_counter() - began
            body = json.dumps({"prompt": list(range(60)), "max_tokens": 20}).encode()
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{url}/v1/completions", body
            ) as reply:
                if json.load(reply)["usage"]["completion_tokens"] != 20:
                    sys.exit("the server did not generate 20 tokens")
            status = Path(f"/proc/{server.pid}/status").read_text()
        finally:
            server.terminate()
    peak, final = (int(re.findall(rf"{key}:\s*(\d+)", status)[0]) * 1024 / 1e9 for key in ("VmHWM", "VmRSS"))
    return seconds, peak, final


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=4)
    with tempfile.TemporaryDirectory() as scratch:
        sizes = write_checkpoint(Path(scratch), parser.parse_args().layers)
        print(f"{sum(sizes) / 1e9:.2f} GB in {len(sizes)} shards, the largest {max(sizes) / 1e9:.2f} GB\n")
        print(
            "| Precision | Start | Seconds | Peak, GB | Final, GB | 1.3 times final, plus a shard |\n"
            + "|---" * 6
            + "|"
        )
        for dtype, which in [
            *((dtype, which) for dtype in ("int8", "int4") for which in ("first", "second")),
            ("bfloat16", "any"),
        ]:
            seconds, peak, final = start(Path(scratch), dtype)
            limit = 1.3 * final + max(sizes) / 1e9
            print(f"| {dtype} | {which} | {seconds:.1f} | {peak:.2f} | {final:.2f} | {limit:.2f} |")


if __name__ == "__main__":
    main()
