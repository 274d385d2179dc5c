"""What becomes of connections when the listener stops."""

import socket
import threading
from contextlib import suppress

from foretype.server.listener import Listener


def test_a_connection_that_arrives_with_the_stop_is_closed():
    is_busy, may_go_on = threading.Event(), threading.Event()

    async def app(scope, receive, send):
        is_busy.set()
        may_go_on.wait()  # This blocks the event loop, which then meets the stop and the connection together.
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})

    listener = Listener(app, "127.0.0.1", 0)
    with socket.create_connection(("127.0.0.1", listener.port), timeout=10) as early:
        early.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert is_busy.wait(10)
        assert not listener.drain(0)
        with socket.create_connection(("127.0.0.1", listener.port), timeout=10) as late:
            may_go_on.set()
            assert early.recv(100).startswith(b"HTTP/1.1 204")
            assert listener.drain(10)
            with suppress(ConnectionResetError):
                assert late.recv(1) == b""
