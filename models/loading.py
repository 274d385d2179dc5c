"""Loads a model from a hub name or a folder, after checking that it can run and will fit in memory."""

import logging
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from .checkpoints.catalog import hub_name, refuse_source, refuse_without_tokenizer
from .checkpoints.checkpoint import Checkpoint
from .checkpoints.config import Config, read_config, read_json, stored_dtype
from .checkpoints.hub import ModelSource, model_folder, small_files_folder
from .devices import Precision, choose_devices, choose_precision
from .errors import DamagedError, ModelError, first_line
from .families import FAMILIES, Family
from .footprint import ModelSize, check_fit
from .generation_config import PromptFiles
from .options import LoadOptions
from .prompts.chat_format import ChatFormat, NoChat
from .prompts.chat_templates import named_template
from .prompts.prompt_format import PromptFormat
from .runners.factory import decoder_runner, run_trial_step, transformers_runner, window
from .runners.runner import Runner
from .spec import Spec

_log = logging.getLogger(__name__)

_UNSTATED_WINDOW = 2048

_Result = TypeVar("_Result")

# The child process of `without_torch`. Libraries may print, so the result goes to a private copy of standard output.
_CHILD = """
import os, pickle, sys
out = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
out.write(pickle.dumps(pickle.load(sys.stdin.buffer)()))
out.close()
"""


@dataclass(frozen=True)
class ModelInfo:
    """Holds all that is needed to prompt a model, wherever it runs."""

    name: str
    prompt_format: PromptFormat
    chat: ChatFormat | NoChat
    chat_sampling: Mapping[str, float]
    device: str
    precision: str


@dataclass(frozen=True)
class LoadedModel(ModelInfo):
    runner: Runner


class Plan(NamedTuple):
    family: Family | None
    spec: Spec | None
    precision: Precision
    needed_bytes: float


def load_model(source: ModelSource, options: LoadOptions) -> LoadedModel:
    # Whatever can be refused is refused before a download or a load that could take an hour.
    refuse_source(source)
    devices = choose_devices(options.device)
    template = None if options.chat_template is None else named_template(options.chat_template)
    name = model_name(source)

    def precheck(folder: Path) -> None:
        # Only the tensors tell the bits for certain, so assume the smaller size for a GPTQ model.
        stored_bits = 4 if read_config(folder).get("wbits") in (4, 8) else None
        _checked_plan(name, folder, devices, options, stored_bits)

    folder = model_folder(source, with_tokenizer=options.tokenizer is None, precheck=precheck)
    checkpoint = Checkpoint(folder, options.adapters)
    family, spec, precision, _ = plan(name, checkpoint, devices, options)
    prompt_files = PromptFiles(folder, checkpoint.config, options)

    _log.info("Loading %s", name)
    with _load_errors(name, folder):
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
    return LoadedModel(name, *formats, ",".join(devices), precision, runner)


def describe_model(source: ModelSource, options: LoadOptions, device: str) -> ModelInfo:
    """Reads what is needed to prompt a model that runs elsewhere. No weights are read or downloaded."""
    template = None if options.chat_template is None else named_template(options.chat_template)
    folder = small_files_folder(source)
    config = read_json(folder / "config.json")
    prompt_files = PromptFiles(folder, config, options)
    keys = ("max_position_embeddings", "n_positions", "seq_length", "model_max_length", "max_seq_len")
    stated = next((config[key] for key in keys if type(config.get(key)) is int), options.context or _UNSTATED_WINDOW)
    formats = prompt_files.formats(len(prompt_files.tokenizer.vocabulary), window(options, stated), template)
    return ModelInfo(model_name(source), *formats, device, "")


def model_name(source: ModelSource) -> str:
    return hub_name(source) if isinstance(source, str) else source.absolute().name


def plan(name: str, checkpoint: Checkpoint, devices: Sequence[str], options: LoadOptions) -> Plan:
    """Works out how the checkpoint would run, without loading it. Raises if it cannot run or does not fit."""
    stored_bits = without_torch(partial(_stored_bits, checkpoint.folder)) if "wbits" in checkpoint.config else None
    return _checked_plan(name, checkpoint.folder, devices, options, stored_bits, checkpoint.paths)


def _stored_bits(folder: Path) -> int | None:
    return Checkpoint(folder).stored_bits


def _checked_plan(
    name: str,
    folder: Path,
    devices: Sequence[str],
    options: LoadOptions,
    stored_bits: int | None,
    files: Sequence[Path] = (),
) -> Plan:
    if options.tokenizer is None:
        refuse_without_tokenizer(folder)
    config = read_config(folder)
    family = FAMILIES.get(str(config.get("model_type")))
    spec = None if family is None else _read_spec(family, config, folder)
    precision = choose_precision(devices, options.dtype, spec is not None, stored_bits if spec else None)
    if spec is not None:
        size = ModelSize(spec.block_parameters, spec.vocab_size * spec.width, stored_bits)
    else:
        value_bytes = 2 if stored_dtype(config).endswith("16") else 4
        size = ModelSize(sum(file.stat().st_size for file in files) / value_bytes, 0)
    # A GPU's cache holds at least one window, and is allocated at start. Main memory is taken as it is written.
    window_values = 0 if spec is None else spec.cache_values * window(options, spec.max_positions)
    allocated = 0 if devices[0] == "cpu" else window_values
    needed = check_fit(name, size, allocated, precision, devices, can_quantize=spec is not None)
    return Plan(family, spec, precision, needed)


def _read_spec(family: Family, config: Config, folder: Path) -> Spec | None:
    if config.get("quantization_config") or config.get("quantization_bit"):
        raise ModelError(
            f"The weights in {folder} are quantised in a format that Foretype does not read. "
            "Use the unquantised model, with --dtype int4 or int8."
        )
    try:
        return family.spec(config)
    except KeyError as error:
        raise DamagedError(folder / "config.json", f"it lacks the key {error}") from error
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise DamagedError(folder / "config.json", f"it does not describe a model ({first_line(error)})") from error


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


def without_torch(work: Callable[[], _Result]) -> _Result:
    """Runs `work` in a child process, since importing torch here would cost the CPU runner 200 MB for good.

    If torch is already imported, or the child fails, `work` runs here and raises its own error.
    """
    if "torch" not in sys.modules:
        # -P: editors start us inside other people's repositories, whose modules must not be imported.
        child = subprocess.run([sys.executable, "-P", "-c", _CHILD], input=pickle.dumps(work), capture_output=True)
        if child.returncode == 0:
            result: _Result = pickle.loads(child.stdout)
            return result
    return work()
