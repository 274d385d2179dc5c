"""Loads a model from a name, a folder or a GGUF file, after checking that it can run and will fit in memory."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .checkpoints.catalog import hub_name, refuse_source, refuse_without_tokenizer
from .checkpoints.checkpoint import Checkpoint
from .checkpoints.config import Config, read_config, read_json, stored_dtype
from .checkpoints.folder import FolderCheckpoint
from .checkpoints.gguf.header import header_folder
from .checkpoints.hub import ModelSource, model_path, own_adapters, own_tokenizer, small_files_path
from .checks.examination import check_small_files, examine
from .checks.shapes import check_shapes, impossible_config
from .child_process import in_child_process
from .devices import Precision, choose_devices, choose_precision, unused_gpu_advice
from .errors import DamagedError, FitError, ModelError, first_line
from .families import FAMILIES, Family
from .footprint import ModelSize, check_fit, release_freed_memory
from .generation_config import PromptFiles
from .options import LoadOptions
from .prompts.chat_format import ChatFormat, NoChat
from .prompts.chat_templates import named_template
from .prompts.prompt_format import PromptFormat
from .runners.factory import decoder_runner, run_trial_step, transformers_runner, window
from .runners.runner import Runner
from .spec import Spec
from .tokens.tokenizer import Tokenizer

_log = logging.getLogger(__name__)

_UNSTATED_WINDOW = 2048


@dataclass(frozen=True)
class ModelInfo:
    """Holds all that is needed to prompt a model, wherever it runs."""

    name: str
    prompt_format: PromptFormat
    chat: ChatFormat | NoChat
    chat_sampling: Mapping[str, float]
    device: str
    precision: str
    published_name: str = field(default="", kw_only=True)  # what a GGUF file calls itself


@dataclass(frozen=True)
class LoadedModel(ModelInfo):
    runner: Runner


class Plan(NamedTuple):
    family: Family | None
    spec: Spec | None
    precision: Precision
    needed_bytes: float


def check_model(source: ModelSource, options: LoadOptions) -> None:
    """Downloads the model if need be, and raises if it could not run here. It loads no weights."""
    devices = choose_devices(options.device)
    checkpoint = _downloaded(source, options, devices)
    plan(model_name(source), checkpoint, devices, options)
    check_checkpoint(checkpoint, PromptFiles(source, checkpoint.folder, checkpoint.config, options).tokenizer, options)


def check_checkpoint(checkpoint: Checkpoint, tokenizer: Tokenizer | None, options: LoadOptions) -> None:
    """Raises if a file is damaged, or if the config does not describe the weights. Each file is read only once."""
    with _load_errors(checkpoint.place.name, checkpoint.place):
        examine(checkpoint, *_family_and_spec(checkpoint.folder, checkpoint), tokenizer, options.weights_cache)


def load_model(source: ModelSource, options: LoadOptions) -> LoadedModel:
    # Whatever can be refused is refused before a download or a load that could take an hour.
    devices = choose_devices(options.device)
    template = None if options.chat_template is None else named_template(options.chat_template)
    name, checkpoint = model_name(source), _downloaded(source, options, devices)
    family, spec, precision, _ = plan(name, checkpoint, devices, options)
    prompt_files = PromptFiles(source, checkpoint.folder, checkpoint.config, options)
    check_checkpoint(checkpoint, prompt_files.tokenizer, options)

    if options.device == "auto" and (advice := unused_gpu_advice()):
        _log.info("%s", advice)
    _log.info("Loading %s", name)
    with _load_errors(name, checkpoint.place):
        if family is not None and spec is not None:
            runner = decoder_runner(family, spec, checkpoint, devices, precision, options)
        else:
            runner = transformers_runner(checkpoint, devices[0], precision, options)
        runner.chunk_tokens = options.chunk_tokens or runner.chunk_tokens
        if options.draft_tokens is not None and runner.draft_tokens:
            runner.draft_tokens = options.draft_tokens
        run_trial_step(runner, is_half=precision == "float16" or (devices[0] != "cpu" and precision.startswith("int")))

    vocabulary = prompt_files.tokenizer.vocabulary
    if any(map(vocabulary.text, range(runner.vocab_size, len(vocabulary)))):
        _log.warning("The tokenizer has more tokens than the model. Prompts that use them will be refused.")
    formats = prompt_files.formats(runner.vocab_size, runner.window, template)
    release_freed_memory()
    return LoadedModel(
        name, *formats, ",".join(devices), precision, runner, published_name=_own_name(checkpoint.config)
    )


def describe_model(source: ModelSource, options: LoadOptions, device: str) -> ModelInfo:
    """Reads what is needed to prompt a model that runs elsewhere. No weights are read or downloaded."""
    template = None if options.chat_template is None else named_template(options.chat_template)
    place = small_files_path(source)
    folder = place if place.is_dir() else header_folder(place, options.weights_cache)
    check_small_files(folder, options.weights_cache)
    config = read_json(folder / "config.json")
    prompt_files = PromptFiles(source, folder, config, options)
    keys = ("max_position_embeddings", "n_positions", "seq_length", "model_max_length", "max_seq_len")
    stated = next((config[key] for key in keys if type(config.get(key)) is int), options.context or _UNSTATED_WINDOW)
    formats = prompt_files.formats(len(prompt_files.tokenizer.vocabulary), window(options, stated), template)
    return ModelInfo(model_name(source), *formats, device, "", published_name=_own_name(config))


def model_name(source: ModelSource) -> str:
    return hub_name(source) if isinstance(source, str) else source.absolute().name


def open_checkpoint(source: ModelSource, place: Path, options: LoadOptions, devices: Sequence[str]) -> Checkpoint:
    """Opens the folder or the GGUF file that `source` has led to."""
    if place.is_dir():
        return FolderCheckpoint(place, options.adapters)
    from .checkpoints.gguf.checkpoint import GgufCheckpoint

    int8_bits = 5 if devices[0] == "cpu" else 4  # Only our own kernels pack 5-bit codes.
    max_kept_bits = {"auto": int8_bits, "int8": int8_bits, "int4": 4}.get(options.dtype, 0)
    adapters = (*own_adapters(source), *options.adapters)
    return GgufCheckpoint(place, options.weights_cache, adapters, max_kept_bits=max_kept_bits)


def plan(name: str, checkpoint: Checkpoint, devices: Sequence[str], options: LoadOptions) -> Plan:
    """Works out how the checkpoint would run, without loading it. Raises if it cannot run or does not fit."""
    if checkpoint.is_quantized and options.dtype == "auto":  # Also on a GPU, it must not swell to 16 bits.
        options = replace(options, dtype="int8")
    stored_bits = in_child_process(partial(_gptq_bits, checkpoint.folder)) if "wbits" in checkpoint.config else None
    return _checked_plan(name, checkpoint.folder, devices, options, stored_bits, checkpoint)


def _own_name(config: Config) -> str:
    return str(config.get("gguf_name", ""))


def _downloaded(source: ModelSource, options: LoadOptions, devices: Sequence[str]) -> Checkpoint:
    def precheck(folder: Path) -> None:
        # Only the tensors tell the bits for certain, so assume the smaller size for a GPTQ model.
        stored_bits = 4 if read_config(folder).get("wbits") in (4, 8) else None
        _checked_plan(model_name(source), folder, devices, options, stored_bits)

    refuse_source(source)
    place = model_path(source, with_tokenizer=options.tokenizer is None, precheck=precheck)
    return open_checkpoint(source, place, options, devices)


def _gptq_bits(folder: Path) -> int | None:
    return FolderCheckpoint(folder).gptq_bits()


def _checked_plan(
    name: str,
    folder: Path,
    devices: Sequence[str],
    options: LoadOptions,
    stored_bits: int | None,
    checkpoint: Checkpoint | None = None,
) -> Plan:
    """There is no `checkpoint` before the weights are downloaded."""
    if options.tokenizer is None and own_tokenizer(name) is None:
        refuse_without_tokenizer(folder)
    config = read_config(folder)
    family, spec = _family_and_spec(folder, checkpoint)
    files = checkpoint.paths if checkpoint else ()
    is_past_window = spec and config.get("sliding_window") and (options.context or 0) > spec.max_positions
    if is_past_window and not options.clamps_context and all(file.parent == folder for file in files):
        spec = None  # Only transformers slides the window.
    precision = choose_precision(devices, options.dtype, spec is not None, stored_bits if spec else None)
    if spec is not None:
        saved = checkpoint.saved_bits if checkpoint and precision == "int8" else 0
        size = ModelSize(spec.block_parameters, spec.vocab_size * spec.width, 8 - saved if saved else stored_bits)
    else:
        value_bytes = 2 if stored_dtype(config).endswith("16") else 4
        size = ModelSize(sum(file.stat().st_size for file in files) / value_bytes, 0)
    # A GPU's cache holds at least one window, and is allocated at start. Main memory is taken as it is written.
    window_values = 0 if spec is None else spec.cache_values * window(options, spec.max_positions)
    allocated = 0 if devices[0] == "cpu" else window_values
    try:
        needed = check_fit(name, size, allocated, precision, devices, can_quantize=spec is not None)
    except FitError:
        if family and spec and isinstance(checkpoint, FolderCheckpoint):  # The config may overstate the size.
            check_shapes(checkpoint, family, spec)
        raise
    return Plan(family, spec, precision, needed)


def _family_and_spec(folder: Path, checkpoint: Checkpoint | None) -> tuple[Family | None, Spec | None]:
    config = read_config(folder)
    if (family := FAMILIES.get(str(config.get("model_type")))) is None:
        return None, None
    if config.get("quantization_config") or config.get("quantization_bit"):
        raise ModelError(
            f"The weights in {folder} are quantised in a format that Foretype does not read. "
            "Use the unquantised model, with --dtype int4 or int8."
        )
    try:
        return family, family.spec(config)
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        if checkpoint is not None and checkpoint.place != folder:
            fault = f"its header does not describe a model ({first_line(error)})"
            raise DamagedError(checkpoint.place, fault) from error
        raise impossible_config(folder, config, error, checkpoint) from error


@contextmanager
def _load_errors(name: str, folder: Path) -> Iterator[None]:
    try:
        yield
    except FloatingPointError as error:
        raise DamagedError(folder, str(error)) from error
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "memory" not in str(error):
            raise
        cure = "Use a smaller --dtype, --context or --cache-mib."
        raise ModelError(f"{name} and its cache do not fit in memory. {cure}") from error
