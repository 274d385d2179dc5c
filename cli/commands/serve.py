"""`foretype serve` starts listening, loads the models, and shuts down gracefully."""

import logging
import os
import secrets
import signal
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import fields
from functools import partial
from importlib.metadata import version

from ...client.installs import own_install
from ...client.records import ServerRecord, published, write_record
from ...errors import ForetypeError
from ...protocol import PROTOCOL_VERSION
from ...server.app import create_app
from ...server.guards.access import AccessPolicy, EditorTokenGuard
from ...server.guards.limits import Limits
from ...server.listener import Listener
from ...server.loads import LoadQueue
from ...server.monitoring.key_usage import KeyUsageLog
from ...server.served_model import ServedModel
from ...server.service import Service
from ...server.slot import ModelSlot
from ..addresses import speaks_tls
from ..backends import Backends
from ..followed_setting import FollowedSetting
from ..log_writer import logging_in_background
from ..model_setting import fixed_by
from ..setting_sources import keep_keys_private, read_settings, settings_digest, settings_path
from ..settings import Settings
from ..team.access_policy import access_policy, key_usage_path
from ..team.certificate import Certificate, reload_certificate, server_certificate
from ..team.member_settings import server_lines

_log = logging.getLogger(__name__)

_FINAL_DRAIN_S = 1.0
_FAILED_S = 5  # Editors that are waiting for the model have this long to read why it did not load.
_WAKE_S = 1.0  # how often the main thread looks for a crash, a signal or the end of its idle time


def run(flags: Namespace) -> int:
    """Runs until a signal arrives or an engine crashes.

    An editor passes `--for-editors`. The server then takes a free port, requires a token, and exits when idle. It
    loads the chat model and the edit model only when they are first used. If its code model fails to load, it stays
    a few seconds, to say why or to be given another.
    """
    settings = read_settings(vars(flags))
    keep_keys_private(vars(flags))
    digest = settings_digest(vars(flags)) if flags.for_editors else ""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    engines, crashed, loads = ExitStack(), threading.Event(), LoadQueue()
    service = _service(Backends(settings, engines, crashed.set), settings, flags, loads)
    token, limits = secrets.token_urlsafe(32) if flags.for_editors else "", limits_of(settings)
    # The user's editors read this extra API key from the server's record, so they need no configuration.
    own_key = "" if token else secrets.token_urlsafe(32)
    access = AccessPolicy(owner_key=token) if token else access_policy(settings, own_key)
    certificate = server_certificate(settings) if not token and speaks_tls(settings) else None
    app = create_app(service, access, limits, KeyUsageLog(key_usage_path()))
    token_guard = EditorTokenGuard(app, token) if token else None
    if token_guard:
        listener = Listener(token_guard, "127.0.0.1", 0)
    else:
        listener = Listener(app, settings.host, settings.port, certificate.context if certificate else None)
    record = ServerRecord(
        url=listener.url,
        pid=os.getpid(),
        version=version("foretype"),
        protocol=PROTOCOL_VERSION,
        install=own_install(),
        token=token,
        key=own_key,
        settings_digest=digest,
        followed_file=str(settings_path(vars(flags)).absolute()) if service.setting else "",
        fingerprint=certificate.fingerprint if certificate else "",
        key_file=str(access.keys.path or ""),
        member_lines=server_lines(settings, listener.port, certificate),
    )
    _on_sighup(lambda: _renew(certificate, record, settings, listener.port))
    with ExitStack() as cleanup:
        cleanup.enter_context(logging_in_background())
        cleanup.callback(_stop, listener, engines, settings.drain_seconds)
        _publish(record, cleanup)
        slots = {"model": service.code} | ({} if token else {"chat model": service.chat, "edit model": service.edit})
        try:
            lines = [f"Foretype is ready at {listener.url}"]
            lines += [f"  {role} {_filled(slot, loads).description}" for role, slot in slots.items() if slot]
            if access.keys.is_required:
                lines.append(f"  listening on {settings.host}, for API keys only; key file {record.key_file}")
            if certificate is not None:
                lines += [f"  certificate {certificate.path}", f"  fingerprint {certificate.fingerprint}"]
            print("\n".join(lines) + "\n", end="", flush=True)  # This is one write, so no log line comes in between.
        except ForetypeError as error:
            if not token:
                raise
            _log.error("%s", error)
        return _run_until_exit(service, loads, crashed, token_guard, 60 * settings.idle_minutes)


def _run_until_exit(
    service: Service, loads: LoadQueue, crashed: threading.Event, editors: EditorTokenGuard | None, max_idle_s: float
) -> int:
    usable_at = time.monotonic()
    while not crashed.is_set():
        try:
            loads.run_next(_WAKE_S)
        except ForetypeError as error:
            _log.error("%s", error)
        if service.code.state != "failed":
            usable_at = time.monotonic()
        elif time.monotonic() > usable_at + _FAILED_S:
            return 1
        if editors and editors.idle_s > max_idle_s:
            return 0
    service.has_crashed = True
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


def _service(backends: Backends, settings: Settings, flags: Namespace, loads: LoadQueue) -> Service:
    service = Service(ModelSlot(loads, partial(backends.code, settings.model)), defers_loads=flags.for_editors)
    if settings.chat_model is not None:
        service.chat = ModelSlot(loads, partial(backends.chat, settings.chat_model))
    if settings.edit_model is not None:
        service.edit = ModelSlot(loads, partial(backends.edit, settings.edit_model))
    if not fixed_by(settings, vars(flags)):
        service.setting = FollowedSetting(vars(flags), settings.model, service.code, loads, backends.code)
    return service


def _filled(slot: ModelSlot, loads: LoadQueue) -> ServedModel:
    """Runs the slot's first load, and any other that was queued before it."""
    result = slot.fill().result
    while not result.done():
        with suppress(ForetypeError):
            loads.run_next(_WAKE_S)
    result.result()
    assert slot.model is not None
    return slot.model


def limits_of(settings: Settings) -> Limits:
    return Limits(**settings.model_dump(include={field.name for field in fields(Limits)}))


def _publish(record: ServerRecord, cleanup: ExitStack) -> None:
    try:
        cleanup.enter_context(published(record))
    except OSError as error:
        if record.token:
            raise
        _log.warning("Editors will need --server to find this server: %s: %s.", error.strerror, error.filename)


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
