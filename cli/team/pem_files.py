"""Makes and reads certificates. The library for that takes 11 MB, so only a server that speaks TLS imports this."""

import datetime
import ipaddress
from contextlib import suppress
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from ...client.tls import fingerprint_of

_VALID_FOR = datetime.timedelta(days=3650)
_CLOCK_ERROR = datetime.timedelta(days=2)  # A client whose clock is behind must accept a new certificate too.


class Description(NamedTuple):
    fingerprint: str
    names: list[str]
    is_self_signed: bool
    has_expired: bool


def describe(pem: bytes) -> Description:
    """Describes the first certificate. Raises `ValueError` if there is none."""
    certificate, names = x509.load_pem_x509_certificates(pem)[0], []
    with suppress(x509.ExtensionNotFound):
        listed = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        names = [str(name.value) for name in listed if isinstance(name, x509.DNSName | x509.IPAddress)]
    return Description(
        fingerprint_of(certificate.public_bytes(serialization.Encoding.DER)),
        names,
        is_self_signed=certificate.issuer == certificate.subject,
        has_expired=certificate.not_valid_after_utc < datetime.datetime.now(datetime.UTC),
    )


def new_key_and_certificate(names: list[str]) -> tuple[bytes, bytes]:
    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private, _self_signed(key, names).public_bytes(pem)


def _self_signed(key: ec.EllipticCurvePrivateKey, names: list[str]) -> x509.Certificate:
    """It is no authority's certificate, so a client that trusts the file trusts no other host through it."""
    serial, now, public_key = x509.random_serial_number(), datetime.datetime.now(datetime.UTC), key.public_key()
    # Trust stores find a certificate by its subject, so two servers must not have the same one.
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Foretype {serial % 2**32:08x}")])
    builder = (
        x509.CertificateBuilder(subject, subject, public_key, serial)
        .not_valid_before(now - _CLOCK_ERROR)
        .not_valid_after(now + _VALID_FOR)
        .add_extension(x509.SubjectAlternativeName(_general_names(names)), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public_key), critical=False)
    )
    return builder.sign(key, hashes.SHA256())


def _general_names(names: list[str]) -> list[x509.GeneralName]:
    found: list[x509.GeneralName] = []
    for name in dict.fromkeys(filter(None, names)):
        try:
            found.append(x509.IPAddress(ipaddress.ip_address(name)))
        except ValueError:
            with suppress(UnicodeError):
                found.append(x509.DNSName(name.encode("idna").decode()))
    return found
