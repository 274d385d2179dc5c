"""The listening socket, and the thread that serves it."""

import asyncio
import errno
import ipaddress
import os
import socket
import ssl
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from ..errors import ForetypeError
from ..protocol import PROTOCOL_HEADER, PROTOCOL_VERSION

_SETUP_ITERATIONS = 3  # of the event loop, from accepting a connection until uvicorn knows of it


class ListenError(ForetypeError):
    """The address cannot be used."""


class _SleepingServer(uvicorn.Server):
    """Uvicorn's own loop wakes ten times a second, to see whether it should exit and to renew the `Date` header.

    This one sleeps instead, so replies have no such header. Every reply has our protocol's version.
    """

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.exit_wanted: Future[None] = Future()
        self.server_state.default_headers = [(PROTOCOL_HEADER.encode(), str(PROTOCOL_VERSION).encode())]

    async def main_loop(self) -> None:
        await asyncio.wrap_future(self.exit_wanted)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Uvicorn would never close a connection that is accepted but not yet set up, so we wait for those."""
        with suppress(NotImplementedError):  # The event loop on Windows has no readers.
            for listening in sockets or ():
                asyncio.get_running_loop().remove_reader(listening)
        for _ in range(_SETUP_ITERATIONS):
            await asyncio.sleep(0)
        await super().shutdown(sockets)


class Listener:
    """Binds the port at once, so that a port in use is reported before a model is loaded."""

    def __init__(self, app: ASGIApp, host: str, port: int, tls: ssl.SSLContext | None = None) -> None:
        self._socket = _bind(host, port)
        address, self.port = self._socket.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"{'https' if tls else 'http'}://{f'[{address}]' if ':' in address else address}:{self.port}"
        config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False)
        config.load()
        config.ssl = tls
        self._server = _SleepingServer(config)
        self._ended = threading.Event()  # `Thread.join` is unreliable once a signal has interrupted it.
        threading.Thread(target=self._run, name="http", daemon=True).start()

    def drain(self, timeout_s: float) -> bool:
        """Takes no more requests, waits for those under way, and tells whether they have all ended."""
        with suppress(InvalidStateError):  # This is not the first call.
            self._server.exit_wanted.set_result(None)
        # Closing a TLS connection waits for the client's reply, which an idle client does not send.
        return self._ended.wait(timeout_s) or not self._server.server_state.tasks

    def _run(self) -> None:
        try:
            self._server.run([self._socket])
        finally:
            self._ended.set()


def _bind(host: str, port: int) -> socket.socket:
    try:
        name = "127.0.0.1" if host.lower() == "localhost" else host.strip("[]")
        address = ipaddress.ip_address(socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)[0][4][0])
    except (OSError, ValueError):
        raise ListenError(f"{host!r} is not an address of this machine. Use --host 127.0.0.1 or 0.0.0.0.") from None
    # asyncio turns off Nagle's delay, 40 ms a reply, only on sockets that name their protocol.
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    listener = None
    try:
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        if os.name == "posix":  # on Windows this would let two servers share the port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((str(address), port))
        listener.listen(1024)
    except OSError as error:
        if listener is not None:
            listener.close()
        if error.errno == errno.EADDRINUSE:
            raise ListenError(
                f"Port {port} is already in use. Stop the program that has it, or choose another --port."
            ) from error
        raise ListenError(
            f"Cannot listen on {address} port {port}: {error.strerror}. Choose another --host or --port."
        ) from error
    return listener
