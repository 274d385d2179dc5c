"""Random decoders of any size, and ways to run the CPU kernels on them."""

import io
import os
import platform
import random
import runpy
import shutil
import struct
import subprocess
from contextlib import contextmanager
from ctypes import sizeof
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from foretype.models.quantized import Quantized, pack
from foretype.models.runners.native.convert import write_model
from foretype.models.runners.native.layout import Model
from foretype.models.runners.native.runner import NativeRunner
from foretype.models.runners.pytorch.decoder import Decoder
from foretype.models.runners.pytorch.runner import TorchRunner
from foretype.models.spec import Affine, Block, Rotary, Spec, Weights, rotary_frequencies

from support import ROOT

HERE = Path(__file__).parent
BUILD = runpy.run_path(str(ROOT / "hatch_build.py"))
WINDOW = 1024


def random_decoder(seed):
    """Most sizes are odd. Four seeds in a row give plain weights, a wide model, and codes of 4 and of 5 or 8 bits."""
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    is_wide, stored_bits = seed % 4 == 1, {2: 4, 3: 5, 6: 4, 7: 8}.get(seed % 8)
    kv_heads, head_size = rng.randint(1, 3), rng.choice([6, 13, 16, 20, 35])
    rotary = Rotary(rotary_frequencies(2 * rng.randint(1, head_size // 2), 100), interleaved=rng.random() < 0.5)
    spec = Spec(
        vocab_size=rng.randint(20, 90),
        width=rng.randint(130, 200) if is_wide else rng.randint(33, 70),
        layers=2,
        heads=kv_heads * rng.choice([1, 2, 3, 7]),
        kv_heads=kv_heads,
        head_size=head_size,
        mlp_width=rng.randint(1030, 1200) if is_wide else rng.randint(9, 140),
        max_positions=WINDOW,
        norm=rng.choice(["layer", "rms"]),
        norm_eps=1e-5,
        mlp=rng.choice(["gelu_tanh", "gated_silu"]),
        rotary=None if seed % 3 == 2 else rotary,
    )

    def normal(*shape, scale=1.0):
        return (numbers.normal(size=shape) * scale).astype(np.float32)

    def quantized(outputs, inputs):
        size, top = rng.choice([32] if stored_bits == 5 else [16, 32, 64, 128]), 1 << stored_bits
        shape = (outputs, -(-inputs // size))
        codes = pack(numbers.integers(top, size=(*shape, size)).astype(np.uint8), stored_bits)
        scales = (numbers.uniform(2, 4, shape) / top / inputs**0.5).astype(np.float32)
        zeros = numbers.integers(top // 2 - 2, top // 2 + 2, shape).astype(np.int16)
        order = rng.choice([None, numbers.permutation(inputs)])
        low_rank = rng.choice([None, (normal(outputs, 3, scale=0.3), normal(3, inputs, scale=inputs**-0.5))])
        return Quantized(stored_bits, inputs, codes, scales, zeros, order, low_rank)

    def linear(outputs, inputs, bits=stored_bits):
        weight = quantized(outputs, inputs) if bits else normal(outputs, inputs, scale=inputs**-0.5)
        return Affine(weight, rng.choice([None, normal(outputs, scale=0.3)]))

    def norm():
        return Affine(
            1 + normal(spec.width, scale=0.2), normal(spec.width, scale=0.2) if spec.norm == "layer" else None
        )

    blocks = [
        Block(
            attention_norm=norm(),
            qkv=linear((spec.heads + 2 * kv_heads) * head_size, spec.width),
            attention_out=linear(spec.width, spec.heads * head_size),
            mlp_norm=rng.choice([None, norm()]),
            mlp_in=linear(spec.mlp_width * (2 if spec.mlp == "gated_silu" else 1), spec.width),
            mlp_out=linear(spec.width, spec.mlp_width),
        )
        for _ in range(spec.layers)
    ]
    embedding, final_norm, head = normal(spec.vocab_size, spec.width), norm(), linear(spec.vocab_size, spec.width, None)
    blocks = [replace(block, qk_norm=rng.choice([None, 1 + normal(2, head_size, scale=0.2)])) for block in blocks]
    if seed % 5 == 4:  # a key bias that the cache leaves out, in one layer
        bias = normal((spec.heads + 2 * kv_heads) * head_size, scale=0.3)
        bias[spec.heads * head_size : (spec.heads + kv_heads) * head_size : 5] = 4.5
        blocks[1] = replace(blocks[1], qkv=Affine(blocks[1].qkv.weight, bias), qk_norm=None)
    return spec, Weights(lambda: embedding, blocks.__getitem__, lambda: final_norm, lambda: head)


def float32_runner(spec, weights):
    return TorchRunner(Decoder(spec, weights, WINDOW, [torch.device("cpu")], torch.float32), 0)


def native_runner(spec, weights, threads=2):
    write_model(file := io.BytesIO(), spec, weights, 8)
    data = np.frombuffer(file.getvalue(), np.uint8).copy()
    in_memory = SimpleNamespace(  # stands in for a `MappedFile`, with offsets that hold in another process too
        data=data,
        model=data[-sizeof(Model) :],
        embedded=weights.embedding().__getitem__,
        read_safely=lambda read: read() is None,
    )
    return NativeRunner(spec, in_memory, WINDOW, threads, 0, rebuild=None)


def required(program):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("REQUIRE_EDITORS") else pytest.skip)(f"needs {program}")
    return program


def built(name, folder):
    """Compiles `main.c` with the kernels, and returns the command that runs it."""
    program, sources = folder / "kernels", ["-I", BUILD["NATIVE"] / "kernels", HERE / "main.c"]
    if name.startswith("arm"):
        emulator = required("qemu-aarch64")
        # With Debian's C library for Arm, Zig need not spend half a minute on building one.
        libraries = Path("/usr/aarch64-linux-gnu")
        required(str(libraries / "lib/ld-linux-aarch64.so.1"))
        target, all_sources = "aarch64-linux-gnu.2.17", [*BUILD["SOURCES"], HERE / "main.c"]
        BUILD["compile_kernels"](target, name.split()[1], program, *sources[:2], cache=folder, sources=all_sources)
        # The Cortex-A72 has no dot product, so it would refuse a baseline build that used one.
        return [emulator, "-L", libraries, "-cpu", "cortex-a72" if "baseline" in name else "neoverse-n1", program]
    if "lanes" in name and platform.machine() != "x86_64":
        pytest.skip("needs an x86 processor")
    flags = {
        "address sanitizer": ["-fsanitize=address,undefined", "-march=native"],
        "address sanitizer, 16 lanes": ["-fsanitize=address,undefined", "-D__AVX512VNNI__", "-I", HERE / "emulated"],
        "thread sanitizer": ["-fsanitize=thread", "-march=native"],
    }[name]
    flags += ["-O1", "-fno-sanitize-recover=all", "-Wall", "-Werror", "-Wno-psabi", "-Wno-maybe-uninitialized"]
    subprocess.run([required("gcc"), *flags, *BUILD["SOURCES"], *sources, "-o", program, "-lm", "-pthread"], check=True)
    return [program]


@contextmanager
def redirected(runner, command):
    """Makes a native runner's steps run in the process of `command`, which must then exit cleanly."""

    def send(*parts):
        for part in parts:
            is_number = isinstance(part, int)
            process.stdin.write(
                struct.pack("q", part if is_number else part.nbytes) + (b"" if is_number else part.tobytes())
            )
        process.stdin.flush()

    def run(feeds, pages, embedded, logits):
        send(len(feeds), logits.nbytes, feeds, pages, embedded)
        logits.flat = np.frombuffer(process.stdout.read(logits.nbytes), np.float32).reshape(logits.shape)

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        send(runner._weights.data, runner._weights.model, runner._cache)
        runner._run = run
        yield runner
    assert process.returncode == 0
