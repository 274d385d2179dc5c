"""Says what each replica needs, deploys them, and takes them down again."""

import logging
import pickle
import re
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ...models.errors import first_line
from .backend import ReplicaBackend
from .cluster import ClusterError
from .replica import Replica, ReplicaInfo, StartEngine, load_failure

_log = logging.getLogger(__name__)

_ROUTER = "ray.serve.experimental.consistent_hash_router.ConsistentHashRouter"
_MAX_REQUESTS = 64  # in flight at one replica, whose own scheduler ranks them; any more go to the next replica
_POLL_S = 0.2
_FREEING_S = 5  # to wait for resources that a server which has just stopped still holds
_REMOVAL_S = 10


@dataclass(frozen=True)
class ReplicaResources:
    """The cluster reserves these resources for each replica."""

    cpus: int
    gpus: int


def has_gpus() -> bool:
    import ray

    return bool(ray.cluster_resources().get("GPU"))


@contextmanager
def deployed(
    start: StartEngine, count: int, needs: ReplicaResources, is_shared: bool
) -> Iterator[tuple[ReplicaBackend, ReplicaInfo]]:
    """Deploys the replicas for the block, which begins once all have loaded the model. Needs an open `cluster`."""
    from ray import serve
    from ray.exceptions import RayError
    from ray.serve.config import RequestRouterConfig

    _check_room(count, needs)
    deployment = serve.deployment(
        Replica,
        num_replicas=count,
        ray_actor_options={"num_cpus": needs.cpus, "num_gpus": needs.gpus},
        request_router_config=RequestRouterConfig(request_router_class=_ROUTER),
        max_ongoing_requests=_MAX_REQUESTS,
        max_constructor_retry_count=1,  # applies to the first start only; Serve retries a replacement for ever
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.1,
        graceful_shutdown_timeout_s=1,  # the server has drained by then
        logging_config={"enable_access_log": False},
    )
    name = f"foretype-{secrets.token_hex(4)}"  # servers may share a cluster
    _log.info("Loading the model in %d replica(s), as the Serve application %s", count, name)
    try:
        try:
            target = serve.RunTarget(deployment.bind(pickle.dumps(start)), name, route_prefix=None)
            [handle] = serve.run_many(
                [target], wait_for_ingress_deployment_creation=False, wait_for_applications_running=False
            )
            _wait_until_running(name, count, needs)
            loaded = handle.loaded.remote().result()
        except RayError as error:
            raise _not_started(str(error)) from error
        backend = ReplicaBackend(handle)
        try:
            yield backend, loaded
        finally:
            backend.close()
    finally:
        if is_shared:  # a private cluster is about to end, if the same signal has not ended it already
            _remove(name)


def _check_room(count: int, needs: ReplicaResources) -> None:
    """Raises if the cluster lacks the CPUs or GPUs for the replicas, where Serve would wait for ever."""
    import ray

    wanted = {kind: amount for kind, amount in (("CPU", needs.cpus), ("GPU", needs.gpus)) if amount}

    def places(resources: dict[str, float]) -> int:
        return min((int(resources.get(kind, 0) // amount) for kind, amount in wanted.items()), default=count)

    if sum(places(node["Resources"]) for node in ray.nodes() if node["Alive"]) < count:
        raise _no_room(count, needs)
    deadline = time.monotonic() + _FREEING_S
    while places(ray.available_resources()) < count:
        if time.monotonic() > deadline:
            raise _no_room(count, needs)
        time.sleep(_POLL_S)


def _wait_until_running(name: str, count: int, needs: ReplicaResources) -> None:
    """Waits until the replicas run or fail. There is no time limit, as loading may include a download."""
    from ray import serve

    while True:
        if application := serve.status().applications.get(name):
            if application.status == "RUNNING":
                return
            report = "\n".join([application.message, *(status.message for status in application.deployments.values())])
            if application.status in ("DEPLOY_FAILED", "UNHEALTHY", "DELETING"):
                raise load_failure(report) or _not_started(report)
            if "to be scheduled" in report:  # what is free is scattered over the nodes, or another job took it
                raise _no_room(count, needs)
        time.sleep(_POLL_S)


def _remove(name: str) -> None:
    from ray import serve

    removed = threading.Event()

    def remove() -> None:
        with suppress(Exception):
            serve.delete(name)
            removed.set()

    thread = threading.Thread(target=remove, name="undeploy", daemon=True)  # it hangs if the cluster is gone
    thread.start()
    thread.join(_REMOVAL_S)
    if not removed.is_set():
        _log.warning("Ray did not confirm that the Serve application %s is gone. See `serve status`.", name)


def _no_room(count: int, needs: ReplicaResources) -> ClusterError:
    import ray

    free = ray.available_resources()
    return ClusterError(
        f"Ray has no room for {count} replica(s) with {needs.cpus} CPU(s) and {needs.gpus} GPU(s) each: "
        f"{free.get('CPU', 0):g} CPU(s) and {free.get('GPU', 0):g} GPU(s) are free in all. "
        "Lower --replicas or --threads, choose another --device, or add nodes."
    )


def _not_started(report: str) -> ClusterError:
    raised = re.findall(r"^[\w.]*(?:Error|Exception): .*", report, re.MULTILINE)
    cause = first_line(Exception(raised[-1] if raised else report))
    return ClusterError(
        f"The replicas did not start: {cause}. Check that every node has this version of Foretype, and enough memory."
    )
