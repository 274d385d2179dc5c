"""Joins a Ray cluster, or starts a private one that listens on loopback alone."""

import importlib.util
import logging
import os
import secrets
import signal
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from urllib.parse import urlsplit

import psutil

from ...errors import ForetypeError
from ...models.errors import first_line

_log = logging.getLogger(__name__)

RAY_RELEASE = "2.61"  # as pinned in pyproject.toml

_INSTALL = "In Foretype's checkout, run: pip install '.[ray]'"
_CONNECT_S = 5
_EXIT_S = 2
_OBJECT_STORE_BYTES = 256 << 20  # only prompts and pieces pass through it


class ClusterError(ForetypeError):
    """Ray is absent, out of reach, or cannot run the replicas."""


def check_ray(address: str | None) -> None:
    """Refuses a bad address, or a Ray that is missing or of the wrong release, without importing Ray."""
    if address not in (None, "auto"):
        _host_and_port(address)
    if importlib.util.find_spec("ray") is None:
        raise _not_installed()
    # We replace three private functions of Ray's. Under another release, that could silently have no effect.
    if not (found := version("ray")).startswith(f"{RAY_RELEASE}."):
        raise ClusterError(f"--replicas needs Ray {RAY_RELEASE}, but {found} is installed. {_INSTALL}")


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Joins the cluster at `address`, or runs a private one for the block. Call it once, from the main thread."""
    # Ray reads these as it is imported, and its processes inherit them.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")
    if address is None:
        os.environ.update(
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on any system, this makes loopback the node's address
            RAY_AUTH_MODE="token",  # other local users can reach loopback, and Ray runs any code it is sent
            RAY_AUTH_TOKEN=secrets.token_hex(32),
        )
    elif address != "auto":
        _check_listening(address)
    try:
        import ray
        from ray import serve
    except ImportError as error:
        raise _not_installed() from error

    with ExitStack() as stack:
        own: dict[str, object] = {}
        if address is None:
            # Not TMPDIR, which may be too long for the paths of Ray's sockets.
            parent = os.environ.get("RAY_TMPDIR") or ("/tmp" if os.name == "posix" else None)
            folder = stack.enter_context(tempfile.TemporaryDirectory("", "foretype-", parent, True))
            own = {"_temp_dir": folder, "num_cpus": 1, "object_store_memory": _OBJECT_STORE_BYTES}
            _log.info("Starting Ray. Until it ends, its logs are in %s", folder)
        stack.callback(_shut_down, set(psutil.Process().children(recursive=True)))
        try:
            with _without_ray_side_effects():
                ray.init(address or "local", include_dashboard=False, log_to_driver=False, logging_level="ERROR", **own)
            serve.start(proxy_location="Disabled")
        except Exception as error:
            if address is None:
                raise ClusterError(f"Ray did not start: {first_line(error)}. Try without --replicas.") from error
            cure = "Check --ray-address, RAY_AUTH_MODE and RAY_AUTH_TOKEN, and that Ray's and Python's versions match."
            raise ClusterError(f"Cannot join the Ray cluster at {address}: {first_line(error)}. {cure}") from error
        yield


@contextmanager
def _without_ray_side_effects() -> Iterator[None]:
    """Keeps `ray.init` from starting its API server, recording our command line and taking over SIGTERM."""
    from ray._private import services, utils

    logging.getLogger("ray.serve").disabled = True  # its failures reach us as exceptions and as its status
    before = services.start_api_server, utils.get_entrypoint_name, signal.getsignal(signal.SIGTERM)
    # Even with the dashboard and usage statistics off, this process starts and asks cloud metadata services.
    services.start_api_server = lambda *_, **__: ("", None)
    utils.get_entrypoint_name = lambda: "foretype serve"  # or the cluster records our command line, with any keys
    try:
        yield
    finally:
        services.start_api_server, utils.get_entrypoint_name, on_sigterm = before
        signal.signal(signal.SIGTERM, on_sigterm)


def _shut_down(others: set[psutil.Process]) -> None:
    import ray

    started = set(psutil.Process().children(recursive=True)) - others
    ray.shutdown()
    # Ray ends only its direct children, and would leave their children to exit in their own time.
    for process in started:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(started, _EXIT_S)


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.netloc == address and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise ClusterError(f"--ray-address cannot be {address!r}. Give the head node as HOST:PORT, or auto.")


def _check_listening(address: str) -> None:
    """Fails at once if nothing listens at `address`, where Ray itself would keep trying for minutes."""
    try:
        socket.create_connection(_host_and_port(address), _CONNECT_S).close()
    except (OSError, UnicodeError) as error:
        raise ClusterError(
            f"No Ray cluster answers at {address}. Start one with `ray start --head`, or leave --ray-address out."
        ) from error


def _not_installed() -> ClusterError:
    return ClusterError(f"--replicas needs Ray Serve. {_INSTALL}")
