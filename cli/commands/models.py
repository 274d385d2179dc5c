"""`foretype models` prints the catalog of models that have a short name."""

import json
from argparse import Namespace

from ...models.checkpoints.catalog import CATALOG, CatalogEntry
from ...models.checkpoints.gguf.ollama import ollama_models
from ...models.checkpoints.unpacked import unpacked_names
from ...models.devices import Precision, choose_devices, default_threads, unused_gpu_advice
from ...models.footprint import free_bytes, gigabytes
from ..needed_download import needed_download
from ..setting_sources import read_settings
from ..settings import DEFAULT_MODEL
from ..terminal import printable, table

_PRECISIONS: tuple[Precision, ...] = ("float32", "float16", "int8", "int4")
_HEADROOM = 1.3  # for the cache of prompts, and for other programs
_MIN_CORES = 8  # for a 1.5B model to keep up with typing on a CPU; an estimate


def run(flags: Namespace) -> int:
    if flags.needed:
        print(json.dumps(needed_download(read_settings(vars(flags)))))
        return 0
    recommended, machine = _recommendation()
    marks = {name: _marks(name, known, recommended) for name, known in CATALOG.items()}
    if flags.json:
        listed = sorted(CATALOG, key=lambda name: not marks[name])
        print(json.dumps([{"name": name, "description": _summary(CATALOG[name], marks[name])} for name in listed]))
        return 0
    rows = [["--model", *_PRECISIONS, "infill", "chat", "weights run", "licence", "hub name", "note"]]
    print(table(rows + [[*_row(name, known), marks[name]] for name, known in CATALOG.items()]))
    print(f"\nFor {machine}, we recommend: foretype use {recommended}")
    if unpacked := unpacked_names():
        print(printable(f"You have unpacked these: {', '.join(unpacked)}"))
    if advice := unused_gpu_advice():
        print(advice)
    if others := ollama_models():
        print(printable(f"Ollama has these on disk: {', '.join(others)}"))
    print("\nSizes are of the weights in memory. bfloat16 is as float16; int8 and int4 differ a little on a GPU.")
    print("On a GPU, int8 and int4 save memory but are slower than float16.")
    print("Cached prompts add up to --cache-mib.")
    print("Where the published weights have not been run, the family is checked on tiny random checkpoints.")
    return 0


def recommended_model(free: int, cores: int, has_gpu: bool) -> str:
    """Picks the largest Qwen2.5-Coder that fits, and that should answer between two keystrokes."""
    sizes = ("7b", "1.5b", "0.5b") if has_gpu else ("1.5b", "0.5b") if cores >= _MIN_CORES else ("0.5b",)
    for name in (f"qwen2.5-coder-{size}" for size in sizes):
        if _HEADROOM * CATALOG[name].size.bytes_at("float16" if has_gpu else "int8", has_gpu) <= free:
            return name
    return "smollm2-135m"


def _recommendation() -> tuple[str, str]:
    devices, cores = choose_devices("auto"), default_threads()
    free, has_gpu = free_bytes(devices), devices[0] != "cpu"
    machine = f"{'this GPU' if has_gpu else f'{cores} CPU cores'} with {gigabytes(free)} GB free"
    return recommended_model(free, cores, has_gpu), machine


def _marks(name: str, known: CatalogEntry, recommended: str) -> str:
    return ", ".join(["default"] * (known.hub_name == DEFAULT_MODEL) + ["recommended"] * (name == recommended))


def _summary(known: CatalogEntry, marks: str) -> str:
    size = f"{gigabytes(known.size.bytes_at('int8'))} GB on a CPU"
    return ", ".join(filter(None, (marks, size, "infill" * known.infills, "chat" * known.chats, known.licence)))


def _row(name: str, known: CatalogEntry) -> list[str]:
    sizes = [f"{gigabytes(known.size.bytes_at(precision))} GB" for precision in _PRECISIONS]
    abilities = ["yes" if able else "no" for able in (known.infills, known.chats, known.has_been_run)]
    return [name, *sizes, *abilities, known.licence, known.hub_name]
