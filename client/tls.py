"""Decides which certificate a connection trusts: any that the system's authorities vouch for, or one pinned one."""

import hashlib
import ssl
from functools import cache

from ..authorities import causes, how_to_trust, trusting_context, why_untrusted

_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG")  # OpenSSL's words for plain HTTP


class WrongCertificateError(ssl.SSLCertVerificationError):
    """The server's certificate is not the pinned one."""


def fingerprint_of(certificate: bytes) -> str:
    """Gives the SHA-256 hash of a DER certificate, written as browsers and `openssl x509 -fingerprint` write it."""
    return hashlib.sha256(certificate).digest().hex(":").upper()


@cache
def tls_context(fingerprint: str) -> ssl.SSLContext:
    """A pin is checked as part of the handshake, so a wrong server is sent nothing, not even a key."""
    if not fingerprint:
        return trusting_context()

    def check(connection: ssl.SSLObject | ssl.SSLSocket) -> None:
        if fingerprint_of(connection.getpeercert(binary_form=True) or b"") != fingerprint:
            raise WrongCertificateError("The certificate has another fingerprint.")

    class PinnedObject(ssl.SSLObject):  # for asynchronous clients
        def do_handshake(self) -> None:
            super().do_handshake()
            check(self)

    class PinnedSocket(ssl.SSLSocket):  # for blocking clients
        def do_handshake(self, block: bool = False) -> None:
            super().do_handshake(block)
            check(self)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # The pin takes the place of both checks.
    context.sslobject_class, context.sslsocket_class = PinnedObject, PinnedSocket
    return context


def tls_problem(url: str, error: BaseException) -> str | None:
    """Says what went wrong and how to mend it, if TLS is why a request failed."""
    for cause in causes(error):
        if isinstance(cause, WrongCertificateError):
            return (
                f"The server at {url} does not have the certificate that server_fingerprint names, "
                "so nothing was sent. Ask its admin whether the fingerprint has changed. "
                "If it has not, another machine is answering for it."
            )
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The certificate of {url} is not trusted ({why_untrusted(cause)}), so nothing was sent. "
                f"Set server_fingerprint to the fingerprint that the server prints when it starts. {how_to_trust()}"
            )
        if isinstance(cause, ssl.SSLError) and getattr(cause, "reason", "") in _NOT_TLS:
            cure = "Upgrade it, or use an http:// URL and set allow_http = true."
            return f"The server at {url} does not speak TLS. {cure}"
    return None
