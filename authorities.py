"""Decides whose certificates we trust, for the hub, an upstream and a team's server alike.

Python's own default would not do: the Python in our archives has none, and that of macOS ignores the keychain.
"""

import os
import ssl
import sys
from collections.abc import Iterator
from contextlib import suppress

import httpx2

_FILE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def trusting_context() -> ssl.SSLContext:
    """Trusts the system's authorities, and also those that the usual variables name."""
    files = {file for variable in _FILE_VARIABLES if (file := os.environ.get(variable))}
    if files and sys.platform in ("win32", "darwin"):  # Their own checks refuse some certificates that a file names.
        context = ssl.create_default_context()
        if sys.platform == "darwin":  # Python reads the authorities of Windows by itself.
            files.add("/etc/ssl/cert.pem")
    else:
        context = httpx2.create_ssl_context(trust_env=False)
    for file in files:
        with suppress(OSError):  # A wrong variable is reported only if a certificate is then refused.
            context.load_verify_locations(cafile=file)
    if folder := os.environ.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=folder)
    return context


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yields an error, and then each one that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def why_untrusted(error: BaseException) -> str | None:
    """Gives the reason, if a request failed because a certificate was refused."""
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return str(getattr(cause, "verify_message", None) or cause).rstrip(".")
    return None


def how_to_trust() -> str:
    for variable in _FILE_VARIABLES:
        if file := os.environ.get(variable):
            try:
                ssl.create_default_context(cafile=file)
            except OSError:
                return f"{variable} names {file}, which is not a readable file of PEM certificates. Correct that."
    return "If your company has its own authority, add that to the system's, or name its PEM file in SSL_CERT_FILE."
