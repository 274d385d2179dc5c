"""Starts the backend that generates text: a local engine, an upstream server, or Ray replicas."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..engine.backend import Backend
from ..engine.local import LocalEngine
from ..engine.replicas.cluster import ClusterError, check_ray, cluster
from ..engine.replicas.deployment import ReplicaResources, deployed, has_gpus
from ..engine.replicas.replica import ReplicaInfo
from ..engine.upstream.separation import LEAD_TOKENS
from ..errors import UsageError
from ..models.checkpoints.catalog import refuse_source
from ..models.checkpoints.hub import ModelSource
from ..models.devices import DEVICE_PATTERN, choose_devices, default_threads
from ..models.loading import ModelInfo, describe_model, load_model, model_name
from ..models.options import LoadOptions
from ..models.prompts.chat_format import NoChat
from ..server.served_model import ServedModel
from ..server.service import Role
from ..suggest.edit_formats import choose_edit_format, named_format
from .addresses import api_url, is_loopback
from .setting_sources import checked_key
from .settings import SECRETS, Settings
from .startup import chat_model_options, edit_model_options, load, served_model

_CLUSTER_THREADS = 4  # for each CPU replica on a shared cluster, unless --threads is set

_Named = TypeVar("_Named")


def check_backend(settings: Settings) -> None:
    """Refuses settings that contradict each other, before anything is loaded."""
    if settings.upstream is not None:
        api_url(settings.upstream, "--upstream", settings)
        checked_key(settings.upstream_key or "", "--upstream-key")
        if settings.model is None:
            raise UsageError("--upstream needs --model, for the tokenizer. Name the model that the upstream serves.")
        if settings.adapter or settings.replicas:
            raise UsageError("--upstream loads no weights, so it takes no --adapter or --replicas. Leave those out.")
    if settings.ray_address is not None and settings.replicas is None:
        raise UsageError("--ray-address needs --replicas. Say how many engines to run.")
    if settings.replicas is not None:
        check_ray(settings.ray_address)
    is_encrypted = os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true")
    is_local = settings.ray_address is None or is_loopback(settings.ray_address.rpartition(":")[0])
    if not (is_local or is_encrypted or settings.allow_http):
        raise UsageError(
            "Your code would reach the nodes of --ray-address unencrypted. Set up Ray's TLS (RAY_USE_TLS=1). "
            "If the network is private, allow this with --allow-http, or allow_http = true in the settings file."
        )


class Backends:
    def __init__(self, settings: Settings, closing: ExitStack, on_crash: Callable[[], None]) -> None:
        """When `closing` is closed, unfinished requests fail and everything that was started is shut down."""
        self._settings, self._closing, self._on_crash = settings, closing, on_crash
        self._has_cluster = False
        self._engines: list[LocalEngine] = []
        self._code_engines_on_cpu: list[LocalEngine] = []  # There are two during a change, the newer last.
        self._lock = threading.Lock()  # for those two lists
        closing.callback(self._close_engines)

    def code(self, source: ModelSource | None) -> ServedModel:
        """Starts the model that completes code. None is the default model."""
        settings = self._settings.model_copy(update={"model": source})
        check_backend(settings)
        served, notice = load(settings, partial(self._start, "code"))
        return replace(served, notice=notice)

    def chat(self, source: ModelSource) -> ServedModel:
        return self._start("chat", source, chat_model_options(self._settings))

    def edit(self, source: ModelSource) -> ServedModel:
        _edit_format(self._settings, source)  # A model that is refused by its name is not downloaded.
        return self._start("edit", source, edit_model_options(self._settings))

    def _start(self, role: Role, source: ModelSource, options: LoadOptions) -> ServedModel:
        settings = self._settings
        if settings.upstream is not None:
            from ..engine.upstream.backend import UpstreamBackend  # Other servers save the HTTP client's memory.
            from ..engine.upstream.client import UpstreamClient

            described = describe_model(source, options, "upstream")
            edit_format = _checked_role(role, described, settings, source)
            client = UpstreamClient(
                api_url(settings.upstream, "--upstream", settings),
                (settings.upstream_key or "").strip(),
                settings.upstream_timeout_seconds,
                window=described.prompt_format.window,
            )
            self._closing.callback(client.close)
            described.prompt_format.window -= LEAD_TOKENS
            name = settings.upstream_model if role == "code" and settings.upstream_model else described.name
            backend = UpstreamBackend(client, name, described.prompt_format)
            return replace(served_model(settings, described, backend), edit_format=edit_format)
        if settings.replicas is not None:
            described, replicas = self._start_replicas(source, options, settings.replicas)
            edit_format = _checked_role(role, described, settings, source)
            return replace(served_model(settings, described, replicas), edit_format=edit_format)
        model = load_model(source, options)
        # This is before the engine starts, so that a refused model's memory is freed.
        edit_format = _checked_role(role, model, settings, source)
        engine = LocalEngine(model.runner, model.prompt_format, options.cache_bytes, self._on_crash)
        with self._lock:
            self._engines.append(engine)
            if role == "code" and model.device == "cpu":
                self._code_engines_on_cpu.append(engine)
            self._share_cores()
        return replace(
            served_model(settings, model, engine), close=partial(self._close, engine), edit_format=edit_format
        )

    def _close(self, engine: LocalEngine) -> None:
        engine.close()
        with self._lock:
            self._engines = [other for other in self._engines if other is not engine]
            self._code_engines_on_cpu = [other for other in self._code_engines_on_cpu if other is not engine]
            self._share_cores()

    def _close_engines(self) -> None:
        for engine in list(self._engines):
            self._close(engine)

    def _share_cores(self) -> None:
        """The chat model and the edit model pause while the code model makes a suggestion on the same cores."""
        code_engines = self._code_engines_on_cpu
        for engine in self._engines:
            engine.yields_to = code_engines[-1] if code_engines and engine not in code_engines else None

    def _start_replicas(self, source: ModelSource, options: LoadOptions, count: int) -> tuple[ModelInfo, Backend]:
        address = self._settings.ray_address
        # Ray is slow to start, so a bad model or device is refused first.
        refuse_source(source)
        if address is None or not DEVICE_PATTERN.fullmatch(options.device):
            options = replace(options, device=",".join(choose_devices(options.device)))
        described = describe_model(source, replace(options, clamps_context=True), "")
        if not self._has_cluster:
            for name in SECRETS:  # Ray's processes would inherit the keys from our environment.
                os.environ.pop(f"FORETYPE_{name.upper()}", None)
            self._closing.enter_context(cluster(address))
            self._has_cluster = True
        if options.device == "auto":
            options = replace(options, device="cuda" if has_gpus() else "cpu")
        options, needs = replica_share(options, count, is_local=address is None)
        start = partial(_start_in_replica, _absolute(source), options)
        backend, loaded = self._closing.enter_context(deployed(start, count, needs, is_shared=address is not None))
        return _with_replica_info(described, loaded), backend


def _checked_role(role: Role, model: ModelInfo, settings: Settings, source: ModelSource) -> str:
    """Raises if the model cannot take the role. Gives the name of its format if it is the edit model."""
    if role == "chat" and isinstance(model.chat, NoChat):
        raise UsageError(f"The --chat-model {model.name} cannot chat. {model.chat.reason}")
    if role != "edit":
        return ""
    named = _edit_format(settings, source, model.published_name)
    if choose_edit_format(model.prompt_format.control_ids, named) is None:
        lack = f"lacks the control tokens of {named}" if named else "has the control tokens of neither Sweep nor Zeta 2"
        raise UsageError(f"The --edit-model {model.name} {lack}. Use another model, or set --edit-format.")
    return named


def _edit_format(settings: Settings, source: ModelSource, published_name: str = "") -> str:
    # A folder in the hub's cache is named by its commit, and one above it by the model.
    parts = source.absolute().parts if isinstance(source, Path) else ()
    repositories = [part.rpartition("--")[2] for part in parts if part.startswith("models--")]
    return settings.edit_format or named_format([model_name(source), *repositories, published_name])


def replica_share(options: LoadOptions, count: int, is_local: bool) -> tuple[LoadOptions, ReplicaResources]:
    """Gives the load options and Ray resources for one of `count` replicas. The device must not be "auto"."""
    gpus = 0 if options.device == "cpu" else len({name.strip() for name in options.device.split(",")})
    if is_local:
        threads = max(1, (options.threads or default_threads()) // count)
    else:
        threads = options.threads or (1 if gpus else _CLUSTER_THREADS)
    share = replace(
        options,
        device=",".join(f"cuda:{index}" for index in range(gpus)) or "cpu",  # Ray numbers a replica's GPUs from 0.
        threads=threads,
        weights_cache=_absolute(options.weights_cache),
        tokenizer=_absolute(options.tokenizer),
        adapters=tuple(map(_absolute, options.adapters)),
        chat_template=None,  # Prompts are built in this process, not in the replica.
        system_prompt=None,
    )
    return share, ReplicaResources(0 if is_local else threads, gpus)


def _absolute(named: _Named) -> _Named:
    """Makes a path absolute, because a replica has another working directory. A hub name is left as it is."""
    return named.absolute() if isinstance(named, Path) else named


def _start_in_replica(
    source: ModelSource, options: LoadOptions, on_crash: Callable[[], None]
) -> tuple[Backend, ReplicaInfo]:
    model = load_model(source, options)
    prompt_format = model.prompt_format
    loaded = ReplicaInfo(
        prompt_format.window, prompt_format.vocab_size, prompt_format.control_ids, model.device, model.precision
    )
    return LocalEngine(model.runner, prompt_format, options.cache_bytes, on_crash), loaded


def _with_replica_info(described: ModelInfo, loaded: ReplicaInfo) -> ModelInfo:
    """Replaces the window and vocabulary size that were read from the config with those of the loaded model."""
    prompt_format = described.prompt_format
    if prompt_format.control_ids != loaded.control_ids:
        raise ClusterError(
            f"The replicas' {described.name} has other control tokens than its tokenizer here. "
            "Give every node the same files, and a --tokenizer that fits the model."
        )
    # The prompt format is changed in place, because the chat format refers to the same object.
    prompt_format.window, prompt_format.vocab_size = loaded.window, loaded.vocab_size
    return replace(described, device=loaded.device, precision=loaded.precision)
