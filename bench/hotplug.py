"""The time from a GPU's bind event to the Node's new count, as a watch sees it."""

import random
import time
from collections.abc import Callable

from gpulab import Cluster, Gpu, LabError, Node
from scenes.product import RESOURCE, View
from scenes.workload import Pod

GPUS = 8
KUBELET_STATUS_PERIOD = 10


def plug_last_gpu(cluster: Cluster, node: Node, then: Callable[[], None] = lambda: None) -> tuple[Gpu, float]:
    """Returns the GPU, and the seconds until the Node had them all."""
    version = cluster.api.get(f"/api/v1/nodes/{node.name}")["metadata"]["resourceVersion"]
    query = {"fieldSelector": f"metadata.name={node.name}", "resourceVersion": version}
    with cluster.api.watch("/api/v1/nodes", 60, **query) as watch:
        gpu = node.gpus.plug()
        assert gpu.bound_at
        then()
        for _, seen in watch:
            if seen["status"]["allocatable"].get(RESOURCE) == str(GPUS):
                return gpu, time.monotonic() - gpu.bound_at
    raise LabError("the watch ended")


def plug_and_run(cluster: Cluster, node: Node, cycles: int) -> tuple[list[float], int]:
    """Each time, a pod is waiting for the GPU. Returns the delays, and how many pods were rejected."""
    view = View(cluster, node)
    filler = Pod.create(cluster, node, "filler", gpus=GPUS - 1).await_running()
    delays, rejected = [], 0
    for cycle in range(cycles):
        pod = Pod.create(cluster, node, f"cycle-{cycle}")
        pod.await_unschedulable()
        gpu, delay = plug_last_gpu(cluster, node)
        delays.append(delay)
        try:
            pod.await_running()
        except LabError as error:
            print(error)
            rejected += 1
        pod.delete()
        node.gpus.pull(gpu)
        view.await_count(GPUS - 1, GPUS - 1)
    filler.delete()
    return delays, rejected


def plug_and_restart(cluster: Cluster, node: Node, restart: Callable[[], None], runs: int) -> list[float]:
    """The best that a plugin without hot-plug can do: it is restarted at the instant of the bind."""
    delays = []
    for _ in range(runs):
        # The last run ended just as the kubelet reported. A GPU arrives at any point of its period.
        time.sleep(random.uniform(0, KUBELET_STATUS_PERIOD))
        gpu, delay = plug_last_gpu(cluster, node, restart)
        delays.append(delay)
        node.gpus.pull(gpu)
        restart()
        View(cluster, node).await_count(GPUS - 1, GPUS - 1)
    return delays
