"""`foretype serve` starts listening, loads the models, and shuts down gracefully."""

import logging
import os
import queue
import secrets
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import fields, replace
from importlib.metadata import version

from ...engine.backend import Backend
from ...engine.deduplication import DeduplicatingBackend
from ...engine.local import LocalEngine
from ...errors import ForetypeError
from ...lsp.client.records import ServerRecord, published, write_record
from ...models.loading import ModelInfo
from ...server.app import create_app
from ...server.guards.access import AccessPolicy, EditorTokenGuard
from ...server.guards.limits import Limits
from ...server.listener import Listener
from ...server.monitoring.key_usage import KeyUsageLog
from ...server.monitoring.request_log import log as request_log
from ...server.service import Role, ServedModel, Service
from ...suggest.infill_cuts import InfillCuts
from ..addresses import speaks_tls
from ..backends import Backends, StartedModel, check_backend
from ..log_writer import logging_in_background
from ..model_setting import ModelSetting
from ..setting_sources import keep_keys_private, read_settings, settings_digest
from ..settings import EDITOR_WINDOW, Settings
from ..startup import default_chat_sampling, default_sampling
from ..team.access_policy import access_policy, key_usage_path
from ..team.certificate import Certificate, reload_certificate, server_certificate
from ..team.member_settings import server_lines

_log = logging.getLogger(__name__)

_FINAL_DRAIN_S = 1.0
_POLL_S = 1.0  # how often an idle server wakes, to look at the settings file


class _LoadingProgressHandler(logging.Handler):
    """Copies the latest log line to the service's status, which editors show while the model loads."""

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != request_log.name:
            self._service.activity = record.getMessage().rpartition("\n")[2]


def run(flags: Namespace) -> int:
    """Runs until a signal arrives or an engine crashes.

    An editor passes `--for-editors`. The server then takes a free port, requires a token, and exits when idle. It
    loads the chat model and the edit model only when they are first used.
    """
    settings = read_settings(vars(flags))
    keep_keys_private(vars(flags))
    digest = settings_digest(vars(flags)) if flags.for_editors else ""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    service, crashed = Service(), threading.Event()
    logging.getLogger("foretype").addHandler(_LoadingProgressHandler(service))
    token, limits = secrets.token_urlsafe(32) if flags.for_editors else "", limits_of(settings)
    # The user's editors read this extra API key from the server's record, so they need no configuration.
    own_key = "" if token else secrets.token_urlsafe(32)
    access = AccessPolicy() if token else access_policy(settings, own_key)
    check_backend(settings)
    certificate = server_certificate(settings) if not token and speaks_tls(settings) else None
    app = create_app(service, access, limits, KeyUsageLog(key_usage_path()))
    token_guard = EditorTokenGuard(app, token) if token else None
    if token_guard:
        listener = Listener(token_guard, "127.0.0.1", 0)
    else:
        listener = Listener(app, settings.host, settings.port, certificate.context if certificate else None)
    model_setting = ModelSetting(settings, vars(flags))
    record = ServerRecord(
        url=listener.url,
        pid=os.getpid(),
        version=version("foretype"),
        token=token,
        key=own_key,
        settings_digest=digest,
        followed_file=str(model_setting.path or ""),
        fingerprint=certificate.fingerprint if certificate else "",
        key_file=str(access.keys.path or ""),
        member_lines=server_lines(settings, listener.port, certificate),
    )
    _on_sighup(lambda: _renew(certificate, record, settings, listener.port))
    with ExitStack() as cleanup:
        cleanup.enter_context(logging_in_background())
        cleanup.callback(_stop, listener, engines := ExitStack(), settings.drain_seconds)
        _publish(record, cleanup)
        backends = Backends(settings, engines, crashed.set)
        main = backends.main()
        others: dict[Role, object] = {"chat": settings.chat_model, "edit": settings.edit_model}
        roles = [role for role, source in others.items() if source is not None]
        service.deferred = set(roles) if token_guard else set()
        lines = [_describe("model", main.model)]
        lines += [_load(role, backends, settings, service) for role in roles if role not in service.deferred]
        service.model_notice, service.model = main.notice, served_model(settings, main.model, main.backend)
        del main  # It would keep the model in memory after a change of model.
        if access.keys.is_required:
            lines.append(f"  listening on {settings.host}, for API keys only; key file {record.key_file}")
        if certificate is not None:
            lines += [f"  certificate {certificate.path}", f"  fingerprint {certificate.fingerprint}"]
        print(f"Foretype is ready at {listener.url}", *lines, sep="\n", flush=True)
        while not crashed.is_set():
            _load_if_wanted(backends, settings, service)
            if model_setting.reread():
                _follow(model_setting, backends, settings, service)
            if token_guard and token_guard.idle_s > 60 * settings.idle_minutes:
                return 0
        service.has_failed = True
        return 1


def _on_sighup(reload: Callable[[], None]) -> None:
    """Admins send SIGHUP to have files read again. It still ends a server whose terminal has closed."""
    had_terminal = os.isatty(2)

    def handle(*_: object) -> None:
        if had_terminal and not os.isatty(2):
            sys.exit(0)
        threading.Thread(target=reload, daemon=True).start()  # The interrupted code may hold the log's lock.

    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, handle)


def _renew(certificate: Certificate | None, record: ServerRecord, settings: Settings, port: int) -> None:
    """The key file needs no signal. The record changes too, because the user's own editors pin what it says."""
    if certificate is None:
        return
    try:
        renewed = reload_certificate(certificate)
        changes = {"fingerprint": renewed.fingerprint, "member_lines": server_lines(settings, port, renewed)}
        write_record(record.model_copy(update=changes))
    except (ForetypeError, OSError) as error:
        _log.error("%s", error)
    else:
        _log.info("Read the certificate again. Its fingerprint is %s.", renewed.fingerprint)


def _load(role: Role, backends: Backends, settings: Settings, service: Service) -> str:
    """Loads the chat model or the edit model, and describes it."""
    if role == "chat" and (started := backends.chat()):
        service.chat_model = served_model(settings, started.model, started.backend)
    elif started := backends.edit():
        service.edit_model = served_model(settings, started.model, started.backend)
    return _describe(f"{role} model", started.model) if started else ""


def _load_if_wanted(backends: Backends, settings: Settings, service: Service) -> None:
    """Waits a moment for a request that needs a deferred model. On the main thread, a signal can end the load."""
    with suppress(queue.Empty):
        role, loading = service.wanted.get(timeout=_POLL_S)
        try:
            print(_load(role, backends, settings, service), flush=True)
        except ForetypeError as error:
            _log.error("%s", error)
            if role == "edit":  # It is wanted at every pause, and nobody asked for it, so it is tried only once.
                service.deferred.discard(role)
            loading.set_result(str(error))
        else:
            service.deferred.discard(role)
            loading.set_result(None)


def _follow(setting: ModelSetting, backends: Backends, settings: Settings, service: Service) -> None:
    """The old model serves while the new one loads, and goes on serving if that fails."""

    def serve(started: StartedModel) -> None:
        service.model_notice, service.model = started.notice, served_model(settings, started.model, started.backend)
        setting.served = setting.wanted
        _log.info("Changed to %s", _describe("model", started.model).strip())

    service.change_failure = ""
    try:
        if setting.wanted != setting.served:
            backends.replace_main(setting.wanted, serve)
    except Exception as error:
        service.change_failure = f"{error} Still using {service.ready_model().name}."
        _log.error("%s", service.change_failure, exc_info=not isinstance(error, ForetypeError))
    service.settings_stamp = setting.stamp


def limits_of(settings: Settings) -> Limits:
    return Limits(**settings.model_dump(include={field.name for field in fields(Limits)}))


def served_model(settings: Settings, model: ModelInfo, backend: Backend) -> ServedModel:
    served = ServedModel(
        name=model.name,
        backend=DeduplicatingBackend(backend),
        prompt_format=model.prompt_format,
        defaults=default_sampling(settings),
        chat=model.chat,
        chat_defaults=default_chat_sampling(settings, model),
        deadline_s=settings.deadline_ms / 1000,
        editor_window=lambda: settings.context or EDITOR_WINDOW,
        min_confidence=settings.least_confidence,
        infill_cuts=InfillCuts() if settings.infill_cut == "fixed" else None,
        device=model.device,
        precision=model.precision,
        is_remote=bool(settings.upstream or settings.replicas),
    )
    if not isinstance(backend, LocalEngine):
        return served
    window = served.editor_window if settings.context else backend.fitted_window
    return replace(served, occupancy=backend.occupancy, prefill_s=backend.prefill_s, editor_window=window)


def _publish(record: ServerRecord, cleanup: ExitStack) -> None:
    try:
        cleanup.enter_context(published(record))
    except OSError as error:
        if record.token:
            raise
        _log.warning("Editors will need --server to find this server: %s: %s.", error.strerror, error.filename)


def _describe(role: str, model: ModelInfo) -> str:
    placement = f"device {model.device}" + (f", precision {model.precision}" if model.precision else "")
    return f"  {role} {model.name}, {placement}, window {model.prompt_format.window} tokens"


def _stop(listener: Listener, engines: ExitStack, drain_s: float) -> None:
    try:
        if not listener.drain(0.5):
            _log.info("Waiting for the requests under way. Press Ctrl-C to end them now.")
            listener.drain(drain_s - 0.5)
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # Exiting during a forward pass would abort the process.
            signal.signal(number, signal.SIG_IGN)
        engines.close()  # Unfinished requests get an error reply, rather than a dropped connection.
        listener.drain(_FINAL_DRAIN_S)
