"""How long the controller takes to put the start-up taint on a Node, and to take it off."""

import time
from collections.abc import Callable

from hotplug import GPUS

from gpulab import Cluster, LabError
from scenes.product import GATE, Object, View

NODES = "/api/v1/nodes"
POOL = {"pool": "gpu"}


def is_gated(node: Object) -> bool:
    return any(each["key"] == GATE for each in node["spec"].get("taints", []))


def seen_at(cluster: Cluster, name: str, act: Callable[[], object], gated: bool) -> float:
    """Acts, and returns when a watch first showed the Node so."""
    version = cluster.api.get(NODES, limit=1)["metadata"]["resourceVersion"]
    with cluster.api.watch(
        NODES, 60, fieldSelector=f"metadata.name={name}", resourceVersion=version
    ) as watch:
        act()
        for _, node in watch:
            if is_gated(node) == gated:
                return time.monotonic()
    raise LabError("the watch ended")


def create_to_taint(cluster: Cluster, name: str) -> float:
    """Of a Node with no machine behind it, from just before the request that creates it."""
    started = []

    def create() -> None:
        started.append(time.monotonic())
        cluster.api.create(NODES, {"metadata": {"name": name, "labels": POOL}})

    delay = seen_at(cluster, name, create, gated=True) - started[0]
    cluster.api.delete(f"{NODES}/{name}")
    return delay


def driver_to_lift(cluster: Cluster, name: str) -> float:
    """From the bind event of the first GPU, on a node whose agent was waiting for a driver."""
    node = cluster.add_node(name, start_kubelet=False, labels=POOL)
    view = View(cluster, node)
    gpus = [node.gpus.plug() for _ in range(GPUS)]
    # Only now, since an agent that finds no GPU rightly has the gate lifted.
    node.start_kubelet()
    view.await_gate("held")
    view.await_gpu(gpus[-1], "NoDriver")
    lifted_at = seen_at(cluster, name, lambda: node.gpus.install_driver(load=True), gated=False)
    bound_at = node.gpus.get(gpus[0]).bound_at
    assert bound_at
    node.destroy()
    return lifted_at - bound_at
