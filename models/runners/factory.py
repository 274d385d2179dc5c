"""Builds the runner that a checkpoint, a device and a precision call for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.config import stored_dtype
from ..devices import Precision, bits_of, default_threads, require_torch
from ..errors import ModelError
from ..families import Family
from ..options import LoadOptions
from ..spec import Block, Spec, Weights
from .native.converted import converted
from .native.runner import NativeRunner
from .runner import Feed, Runner

DEFAULT_WINDOW_CAP = 8192


def decoder_runner(
    family: Family,
    spec: Spec,
    checkpoint: Checkpoint,
    devices: Sequence[str],
    precision: Precision,
    options: LoadOptions,
) -> Runner:
    length, bits = window(options, spec.max_positions), bits_of(precision)
    threads = options.threads or default_threads()
    open_weights = partial(_open_weights, family, spec, checkpoint)
    if bits is not None and devices[0] == "cpu":
        convert = partial(converted, spec, open_weights, bits, checkpoint, options.weights_cache)
        return NativeRunner(spec, convert(), length, threads, options.cache_bytes, convert)

    require_torch(f"{precision} on {devices[0]}", "Use --dtype int8 on the CPU")
    import torch

    from .pytorch.cuda_graphs import CudaGraphs
    from .pytorch.decoder import Decoder
    from .pytorch.runner import TorchRunner

    torch.set_num_threads(threads)
    targets = [torch.device(device) for device in devices]
    dtype = getattr(torch, precision) if bits is None else torch.float16
    # No flag chooses the activations' type beside quantised weights, so take the one that cannot overflow.
    is_bfloat = stored_dtype(checkpoint.config) == "bfloat16"
    if bits and is_bfloat and torch.cuda.is_bf16_supported(including_emulation=False):
        dtype = torch.bfloat16
    with open_weights() as weights:
        decoder = Decoder(spec, weights, length, targets, dtype, bits)
    is_one_gpu = len(targets) == 1 and targets[0].type == "cuda"  # a graph belongs to one device
    return TorchRunner(
        decoder, options.cache_bytes, CudaGraphs(targets[0]) if is_one_gpu else None, in_place=is_one_gpu
    )


def transformers_runner(checkpoint: Checkpoint, device: str, precision: Precision, options: LoadOptions) -> Runner:
    require_torch("This architecture", "Choose a model that `foretype models` lists")
    import torch

    from .transformers_runner import TransformersRunner, load_class, max_positions

    torch.set_num_threads(options.threads or default_threads())
    model = load_class(checkpoint, torch.device(device), getattr(torch, precision))
    return TransformersRunner(model, window(options, max_positions(model)), options.cache_bytes)


def run_trial_step(runner: Runner, is_half: bool) -> None:
    """Runs one step, to catch weights that give non-finite output and to warm the kernels up for the first request."""
    [logits] = runner.step([Feed([0], 0, [0, runner.vocab_size // 2])])
    if np.isfinite(logits).all():
        return
    if is_half:
        raise ModelError("The model's output is not finite in half precision. Use --dtype bfloat16 or float32.")
    raise FloatingPointError("its weights give output that is not finite")


@contextmanager
def _open_weights(family: Family, spec: Spec, checkpoint: Checkpoint) -> Iterator[Weights]:
    checkpoint.check(spec.layers)
    weights = family.weights(spec, checkpoint)
    with tqdm(total=spec.layers, unit="layer", leave=False, disable=None) as bar:  # on a terminal only

        def block(index: int) -> Block:
            bar.update()
            return weights.block(index)

        yield replace(weights, block=block)
    checkpoint.close()
    checkpoint.check_unchanged()


def window(options: LoadOptions, max_positions: int) -> int:
    if (options.context or 0) > max_positions and not options.clamps_context:
        raise ModelError(f"This model reads at most {max_positions} tokens. Use --context {max_positions} or less.")
    return min(max_positions, options.context or DEFAULT_WINDOW_CAP)
