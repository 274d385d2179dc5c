"""Checks that this machine could load the model: the device, the files and the memory."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....errors import ForetypeError
from ....models.checkpoints.catalog import CATALOG, hub_name, refuse_source
from ....models.checkpoints.checkpoint import Checkpoint
from ....models.checkpoints.hub import ModelSource, check_on_hub, local_path, local_tokenizer_folder
from ....models.devices import choose_devices, choose_precision, default_threads, has_torch, unused_gpu_advice
from ....models.errors import FitError
from ....models.footprint import check_fit, free_bytes, gigabytes
from ....models.generation_config import PromptFiles
from ....models.loading import check_checkpoint, model_name, open_checkpoint, plan
from ....models.options import LoadOptions
from ....models.prompts.chat_templates import named_template
from ...addresses import speaks_tls
from ...backends import check_backend
from ...settings import DEFAULT_MODEL, Settings
from ...startup import chat_model_options, check_model_is_named, edit_model_options, model_options
from ...team.access_policy import access_policy
from ...team.certificate import server_certificate
from . import Finding


def check_machine(settings: Settings, is_serving: bool) -> Iterator[Finding]:
    """Checks the device, settings and models. If `is_serving`, a server holds memory, so a shortage is only a note."""
    try:
        devices = choose_devices(settings.device)
        yield _check_device(devices, settings)
    except ForetypeError as error:
        devices = ["cpu"]
        yield Finding("FAIL", "device", str(error))
    try:
        access_policy(settings)
        if speaks_tls(settings) and settings.tls_cert:
            server_certificate(settings)
        check_backend(settings)
        check_model_is_named(settings)
        if settings.chat_template is not None:
            named_template(settings.chat_template)
    except ForetypeError as error:
        yield Finding("FAIL", "settings", str(error))
    if settings.upstream is not None:
        yield Finding("ok", "model", "The upstream server's")
        return
    if is_serving and not (settings.model or settings.tokenizer or settings.adapter):
        yield Finding("ok", "model", "The running server's")
        yield Finding("ok", "memory", f"{gigabytes(free_bytes(devices))} GB free")
    else:
        yield from _check_model("model", settings.model or DEFAULT_MODEL, model_options(settings), devices, is_serving)
    if settings.chat_model is not None:
        yield from _check_model("chat model", settings.chat_model, chat_model_options(settings), devices, is_serving)
    if settings.edit_model is not None:
        yield from _check_model("edit model", settings.edit_model, edit_model_options(settings), devices, is_serving)


def _check_device(devices: Sequence[str], settings: Settings) -> Finding:
    text = f"cpu, {settings.threads or default_threads()} threads"
    if not has_torch():
        advice = unused_gpu_advice() or "Without torch, models run only in int8 or int4."
        return Finding("note", "device", f"{text}. {advice}")
    import torch

    if devices[0] != "cpu":
        return Finding("ok", "device", ", ".join(f"{gpu} ({torch.cuda.get_device_name(gpu)})" for gpu in devices))
    if settings.device == "auto" and shutil.which("nvidia-smi"):
        cure = "check what `nvidia-smi` says" if torch.version.cuda else "install a CUDA build of torch"
        return Finding("note", "device", f"{text}. NVIDIA's driver is installed; to use a GPU, {cure}.")
    return Finding("ok", "device", text)


def _check_model(
    subject: str, source: ModelSource, options: LoadOptions, devices: Sequence[str], is_serving: bool
) -> Iterator[Finding]:
    needed = None
    try:
        refuse_source(source)
        folder = local_path(source, with_tokenizer=options.tokenizer is None)
        if folder is None:
            known = next((entry for entry in CATALOG.values() if entry.hub_name == hub_name(str(source))), None)
            if known is None:  # The name could also be a mistyped folder.
                check_on_hub(str(source), "--model")
            yield Finding("note", subject, f"{model_name(source)} is not downloaded yet. `foretype serve` fetches it.")
            if known is not None:
                precision = choose_precision(devices, options.dtype, True, int(known.size.stored_bits or 0) or None)
                needed = check_fit(known.hub_name, known.size, 0, precision, devices, can_quantize=True)
        else:
            checkpoint = _verified_checkpoint(source, folder, options, devices)
            try:
                needed = plan(model_name(source), checkpoint, devices, options).needed_bytes
            except FitError:
                yield Finding("ok", subject, f"{model_name(source)}, in {folder}")
                raise
            yield Finding("ok", subject, f"{model_name(source)}, in {folder}")
    except FitError as error:
        remark = " The running server may be what holds the memory." if is_serving else ""
        yield Finding("note" if is_serving else "FAIL", "memory", f"{error}{remark}")
        return
    except ForetypeError as error:
        yield Finding("FAIL", subject, str(error))
    of_model = "" if needed is None else f"; the {subject} needs {gigabytes(needed)}"
    yield Finding("ok", "memory", f"{gigabytes(free_bytes(devices))} GB free{of_model}")


def _verified_checkpoint(source: ModelSource, folder: Path, options: LoadOptions, devices: Sequence[str]) -> Checkpoint:
    checkpoint, tokenizer = open_checkpoint(source, folder, options, devices), None
    if local_tokenizer_folder(options.tokenizer or checkpoint.folder) is not None:
        tokenizer = PromptFiles(source, checkpoint.folder, checkpoint.config, options).tokenizer
    else:
        check_on_hub(str(options.tokenizer), "--tokenizer")
    check_checkpoint(checkpoint, tokenizer, options)
    return checkpoint
