"""From a name or a folder to a model that is ready to run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from tqdm import tqdm

from .checkpoint import Checkpoint
from .config import read_json
from .dialect import Dialect
from .errors import DamagedError, ModelError, first_line
from .families import FAMILIES, Family
from .hub import Source, model_folder, tokenizer_folder
from .placement import Precision, choose_device, choose_precision, default_threads
from .runners.runner import Feed, Runner
from .spec import Block, Spec, Weights
from .tokenizer import Tokenizer, load_tokenizer

_log = logging.getLogger(__name__)

DEFAULT_WINDOW_CAP = 8192


@dataclass(frozen=True)
class LoadOptions:
    tokenizer: Source | None = None
    device: str = "auto"
    dtype: Precision | Literal["auto"] = "auto"
    context: int | None = None
    threads: int | None = None
    cache_bytes: int = 2 << 30


@dataclass(frozen=True)
class Model:
    name: str
    dialect: Dialect
    runner: Runner
    device: str
    precision: Precision


def load_model(source: Source, options: LoadOptions) -> Model:
    device = choose_device(options.device, options.dtype)  # before a download that could take an hour
    checkpoint = Checkpoint(model_folder(source, with_tokenizer=options.tokenizer is None))
    family = FAMILIES.get(str(checkpoint.config.get("model_type")))
    spec = _read_spec(family, checkpoint)
    precision = choose_precision(device, options.dtype, own_decoder=spec is not None)
    tokenizer = load_tokenizer(tokenizer_folder(options.tokenizer or checkpoint.folder))
    name = source if isinstance(source, str) else source.absolute().name

    _log.info("Loading %s", name)
    try:
        if family is not None and spec is not None:
            with _with_progress(family.weights(spec, checkpoint), spec.layers) as weights:
                runner = _own_runner(spec, weights, device, precision, options)
        else:
            runner = _transformers_runner(checkpoint, device, precision, options)
        _try_out(runner, precision)
    except FloatingPointError as error:
        raise DamagedError(checkpoint.folder, str(error)) from error
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "memory" not in str(error):
            raise
        raise ModelError(
            f"{name} does not fit in the memory of {device}. Use a smaller --model, --context or --cache-mib."
        ) from error

    if len(tokenizer.vocabulary) > runner.vocab_size:
        _log.warning("The tokenizer has more tokens than the model. Prompts that use them will be refused.")
    stop_ids = frozenset(id_ for id_ in _stop_ids(family, checkpoint, tokenizer) if id_ < runner.vocab_size)
    return Model(name, Dialect(tokenizer, runner.vocab_size, runner.window, stop_ids), runner, device, precision)


def _read_spec(family: Family | None, checkpoint: Checkpoint) -> Spec | None:
    if family is None or checkpoint.config.get("quantization_config"):
        return None
    try:
        return family.spec(checkpoint.config)
    except KeyError as error:
        raise DamagedError(checkpoint.folder / "config.json", f"it lacks the key {error}") from error
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        fault = f"it does not describe a model ({first_line(error)})"
        raise DamagedError(checkpoint.folder / "config.json", fault) from error


@contextmanager
def _with_progress(weights: Weights, layers: int) -> Iterator[Weights]:
    with tqdm(total=layers, unit="layer", leave=False, disable=None) as bar:  # on a terminal only

        def block(index: int) -> Block:
            bar.update()
            return weights.block(index)

        yield replace(weights, block=block)


def _own_runner(spec: Spec, weights: Weights, device: str, precision: Precision, options: LoadOptions) -> Runner:
    window = _window(options.context, spec.max_positions)
    if precision == "int8":
        from .runners.onnx_runner import OnnxRunner

        return OnnxRunner(spec, weights, window, options.threads or default_threads())

    from .runners.decoder import Decoder
    from .runners.fixed_steps import CudaGraphs
    from .runners.torch_runner import TorchRunner
    from .runners.torch_setup import set_up_torch

    decoder = Decoder(spec, weights, window, *set_up_torch(device, precision, options.threads))
    return TorchRunner(decoder, options.cache_bytes, None if device == "cpu" else CudaGraphs(decoder.device))


def _transformers_runner(checkpoint: Checkpoint, device: str, precision: Precision, options: LoadOptions) -> Runner:
    from .runners.torch_setup import set_up_torch
    from .runners.transformers_runner import TransformersRunner, load_class, max_positions

    model = load_class(checkpoint, *set_up_torch(device, precision, options.threads))
    return TransformersRunner(model, _window(options.context, max_positions(model)))


def _window(context: int | None, max_positions: int) -> int:
    if context is not None and context > max_positions:
        raise ModelError(f"This model reads at most {max_positions} tokens. Use --context {max_positions} or less.")
    return context or min(max_positions, DEFAULT_WINDOW_CAP)


def _try_out(runner: Runner, precision: Precision) -> None:
    """One step finds weights that only look whole, and spares the first request the kernels' set-up."""
    [logits] = runner.step([Feed(0, 0, [0, runner.vocab_size // 2])])
    runner.release(0)
    if np.isfinite(logits).all():
        return
    if precision == "float16":
        raise ModelError("The model's output is not finite in float16. Use --dtype bfloat16 or float32.")
    raise FloatingPointError("its weights give output that is not finite")


def _stop_ids(family: Family | None, checkpoint: Checkpoint, tokenizer: Tokenizer) -> list[int]:
    if family is not None and family.end_tokens:
        return [id_ for id_ in map(tokenizer.token_id, family.end_tokens) if id_ is not None]
    generation = read_json(checkpoint.folder / "generation_config.json")
    for stated in (generation.get("eos_token_id"), checkpoint.config.get("eos_token_id"), tokenizer.end_id):
        if ids := [id_ for id_ in (stated if isinstance(stated, list) else [stated]) if type(id_) is int]:
            return [id_ for id_ in ids if id_ >= 0]
    return []
