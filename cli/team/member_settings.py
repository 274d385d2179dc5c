"""Writes the lines that a member of a team puts in their settings file, to reach the server."""

import socket

from ..addresses import is_any_address, is_loopback, speaks_tls, url_of
from ..settings import Settings
from .certificate import Certificate, given_names, server_certificate


def server_lines(settings: Settings, port: int, certificate: Certificate | None) -> str:
    names = given_names(settings)
    if certificate is None and settings.allow_host and names:  # A proxy with that name provides the TLS.
        return f"server = '{url_of('https', names[0], 443)}'"
    if certificate is not None:
        names += [name for name in certificate.names if "*" not in name and not is_loopback(name)]
    if is_any_address(settings.host):
        host = names[0] if names else socket.gethostname()
    else:
        host = names[0] if settings.allow_host and names else settings.host
    lines = [f"server = '{url_of('https' if certificate else 'http', host, port)}'"]
    if certificate is None:
        lines += [] if is_loopback(host) else ["allow_http = true"]
    elif certificate.is_self_signed:
        lines.append(f"server_fingerprint = '{certificate.fingerprint}'")
    else:  # A pin would stop working when the authority renews the certificate.
        lines.append(f"# server_fingerprint = '{certificate.fingerprint}'  # only if its authority is not trusted")
    return "\n".join(lines)


def expected_server_lines(settings: Settings) -> str:
    """Gives the lines for a server that is not running yet. With no word of its address, it will listen on all."""
    if "host" not in settings.model_fields_set and not (settings.allow_host and not settings.tls_cert):
        settings = settings.model_copy(update={"host": "0.0.0.0"})
    return server_lines(settings, settings.port, server_certificate(settings) if speaks_tls(settings) else None)
