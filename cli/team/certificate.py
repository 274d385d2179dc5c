"""Finds the server's TLS certificate: the one in the settings, or else one that is made once and kept."""

import logging
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import platformdirs
import psutil
from filelock import FileLock

from ...errors import UsageError
from ...files import write_whole
from ...server.guards.access import host_name
from ..addresses import is_any_address, is_loopback
from ..settings import Settings

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Certificate:
    path: Path
    key_path: Path
    context: ssl.SSLContext
    fingerprint: str
    names: list[str]  # the host names and addresses that it is valid for
    is_self_signed: bool


def server_certificate(settings: Settings) -> Certificate:
    if settings.tls_cert and settings.tls_key:
        return load_certificate(settings.tls_cert, settings.tls_key, "Check --tls-cert and --tls-key.")
    folder = platformdirs.user_state_path("foretype", False) / "tls"
    path, key_path, wanted = folder / "certificate.pem", folder / "key.pem", given_names(settings)
    renewal = (
        f"To make a new certificate, delete {folder} and restart. Every client then needs the new fingerprint or file."
    )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(folder / "lock"):  # `serve` and `keys add` must agree, whichever comes first.
        if not path.exists():
            from .pem_files import new_key_and_certificate

            key, certificate = new_key_and_certificate([*wanted, *_names_of_this_machine()])
            write_whole({key_path: key, path: certificate}, is_private=True)
    found = load_certificate(path, key_path, renewal)
    if missing := [name for name in wanted if name not in found.names]:
        _log.warning(
            "The certificate does not name %s. Foretype's clients accept it, but others must use one of %s. %s",
            *(", ".join(missing), ", ".join(found.names), renewal),
        )
    return found


def load_certificate(path: Path, key_path: Path, cure: str) -> Certificate:
    from .pem_files import describe

    def refuse_passphrase() -> NoReturn:
        raise UsageError(f"{key_path} has a passphrase. Remove that with `openssl pkey`, and keep the file private.")

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        key_path.open("rb").close()  # The error from `ssl` would not say which file is missing.
        found = describe(path.read_bytes())
        context.load_cert_chain(path, key_path, refuse_passphrase)
    except ssl.SSLError:
        raise UsageError(f"{key_path} is not the private key of {path}, in PEM format. {cure}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}. {cure}") from None
    except ValueError:
        raise UsageError(f"{path} is not a certificate in PEM format. {cure}") from None
    if found.has_expired:
        _log.warning("%s has expired, so only clients that have its fingerprint accept it. %s", path, cure)
    return Certificate(path, key_path, context, found.fingerprint, found.names, found.is_self_signed)


def reload_certificate(certificate: Certificate) -> Certificate:
    """Gives new connections what the files hold now, as after a renewal. Faulty files change nothing."""
    renewed = load_certificate(certificate.path, certificate.key_path, "The old certificate stays in use.")
    certificate.context.load_cert_chain(renewed.path, renewed.key_path)
    return renewed


def given_names(settings: Settings) -> list[str]:
    """Lists the names by which the settings say that clients call the server."""
    hosts = [*settings.allow_host, settings.host]
    names = [host_name(host) or host_name(f"[{host}]") for host in hosts if host != "*" and not is_any_address(host)]
    return [name for name in names if name and not is_loopback(name)]


def _names_of_this_machine() -> list[str]:
    own = socket.gethostname().lower()
    try:
        interfaces = psutil.net_if_addrs()
    except OSError:  # A service may be forbidden to list them.
        interfaces = {}
    addresses = [
        entry.address
        for entries in interfaces.values()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6) and "%" not in entry.address
    ]
    full_name, local_name = socket.getfqdn().lower(), own.partition(".")[0] + ".local"
    return [own, full_name, local_name, *addresses, "localhost", "127.0.0.1", "::1"]
