"""What a company puts between its people and a server: a SOCKS proxy, and a certificate authority of its own."""

import datetime
import ipaddress
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class SocksHandler(socketserver.StreamRequestHandler):
    """Speaks SOCKS5, as RFC 1928 and RFC 1929 have it. Whatever host is asked for, it connects to loopback."""

    rbufsize = 0

    def handle(self):
        read, write = self.rfile.read, self.wfile.write
        methods = read(read(2)[1])
        write(b"\x05\x02" if self.server.login else b"\x05\x00")
        if self.server.login and 2 not in methods:  # A client with no password hangs up here.
            return
        if self.server.login:
            is_right = b"%s:%s" % (read(read(2)[1]), read(read(1)[0])) == self.server.login
            write(b"\x01\x00" if is_right else b"\x01\x01")
            if not is_right:
                return
        host = socket.inet_ntoa(read(4)) if read(4)[3] == 1 else read(read(1)[0]).decode()
        self.server.hosts.append(host)
        with socket.create_connection(("127.0.0.1", int.from_bytes(read(2)))) as target, suppress(ConnectionError):
            write(b"\x05\x00\x00\x01" + bytes(6))
            while data := (source := select.select([self.request, target], [], [])[0][0]).recv(1 << 16):
                (target if source is self.request else self.request).sendall(data)


@contextmanager
def socks_proxy(login=b""):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), SocksHandler) as server:
        server.daemon_threads, server.login, server.hosts = True, login, []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def company_authority(folder):
    """Gives the authority's PEM file, and a server's context with a certificate from it for 127.0.0.1."""
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    own_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    own_name, server_name = map(x509.Name.from_rfc4514_string, ("CN=Company", "CN=Server"))

    def signed(name, key, *extensions):
        builder = x509.CertificateBuilder(
            own_name, name, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(own_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)

    usage = x509.KeyUsage(*[False] * 5, True, *[False] * 3)  # It signs certificates.
    identifier = x509.SubjectKeyIdentifier.from_public_key(own_key.public_key())
    issuer = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    key = server_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "company.pem").write_bytes(
        signed(own_name, own_key, x509.BasicConstraints(True, None), usage, identifier)
    )
    (folder / "server.pem").write_bytes(signed(server_name, server_key, address, issuer) + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    return folder / "company.pem", context
