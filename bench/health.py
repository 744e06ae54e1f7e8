"""The time from a fatal Xid to the Node's new count, and that of a scrape."""

import socket
import time

from hotplug import GPUS

from gpulab import Cluster, LabError, Node
from gpulab.support import run
from scenes.product import BINARY, NAMESPACE, RESOURCE, View

FATAL_XID = 48
PORT = 9400


def xid_to_withdrawn(cluster: Cluster, node: Node) -> float:
    gpu = node.gpus.all()[0]
    version = View(cluster, node).node_object()["metadata"]["resourceVersion"]
    query = {"fieldSelector": f"metadata.name={node.name}", "resourceVersion": version}
    with cluster.api.watch("/api/v1/nodes", 60, **query) as watch:
        logged_at = node.gpus.xid(gpu, FATAL_XID)
        next(seen for _, seen in watch if seen["status"]["allocatable"][RESOURCE] == str(GPUS - 1))
        delay = time.monotonic() - logged_at
    View(cluster, node).await_gpu(gpu, "Unhealthy")
    run([BINARY, "recover", node.name, gpu.uuid, "--clear"])
    View(cluster, node).await_count(GPUS, GPUS)
    return delay


def scrapes(cluster: Cluster, node: Node, runs: int) -> list[float]:
    """Each from before connecting until the last byte."""
    (agent,) = cluster.api.list(
        f"/api/v1/namespaces/{NAMESPACE}/pods", fieldSelector=f"spec.nodeName={node.name}"
    )
    delays = []
    for _ in range(runs):
        started = time.monotonic()
        with socket.create_connection((agent["status"]["podIP"], PORT)) as connection:
            connection.sendall(b"GET /metrics HTTP/1.1\r\n\r\n")
            page = connection.makefile("rb").read()
        delays.append(time.monotonic() - started)
        if page.count(b"\nDCGM_FI_DEV_GPU_TEMP{") != GPUS:
            raise LabError("the scrape lacks a GPU")
    return delays
