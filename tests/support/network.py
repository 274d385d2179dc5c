"""Runs a test, and every process that it starts, in a network that has loopback alone."""

import ctypes
import fcntl
import functools
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

from support.editor import lacking

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


def isolated(test):
    """A network namespace belongs to a thread, and to the threads and processes that it starts."""

    def inside(*arguments, **fixtures):
        if sys.platform != "linux" or ctypes.CDLL(None).unshare(CLONE_NEWNET):
            lacking("a network namespace; on Linux, run `unshare -r make test`")
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        return test(*arguments, **fixtures)

    @functools.wraps(test)
    def outside(*arguments, **fixtures):
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside, *arguments, **fixtures).result()

    return outside
