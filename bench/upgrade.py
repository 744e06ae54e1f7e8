"""What an upgrade of one idle node costs beyond its installer's own time."""

import subprocess
import time
from collections.abc import Callable, Iterator

from hotplug import GPUS

from gpulab import Cluster, LabError, Node, installers
from scenes.product import BINARY, INSTALLER_LABEL, Object, View

VERSIONS = ["580.105.08", "595.91.07"]


def add_managed_node(cluster: Cluster) -> Node:
    node = cluster.add_node("managed", os_image="Ubuntu 24.04.1 LTS")
    node.import_images(
        [installers.driver_container(f"lab/driver:{each}-ubuntu24.04", each) for each in VERSIONS]
    )
    for _ in range(GPUS):
        node.gpus.plug()
    View(cluster, node).await_count(GPUS, GPUS)
    View(cluster, node).await_installer("Installed")
    return node


def seen_at(watch: Iterator[tuple[str, Object]], matches: Callable[[str, Object], bool]) -> float:
    next(None for kind, changed in watch if matches(kind, changed))
    return time.monotonic()


def has_ended(kind: str, pod: Object) -> bool:
    return kind == "DELETED" or pod["status"]["phase"] in ("Succeeded", "Failed")


def overhead(cluster: Cluster, node: Node, version: str) -> tuple[float, float]:
    """Returns the whole command's time less that of the two installers, and the old one's time to stop.

    The old one's runs from the removal of its label to its pod's end. The new one's runs from its label
    to the last bind.
    """
    since = cluster.api.get("/api/v1/nodes", limit=1)["metadata"]["resourceVersion"]
    with (
        cluster.api.watch("/api/v1/nodes", 60, resourceVersion=since) as nodes,
        cluster.api.watch("/api/v1/pods", 60, resourceVersion=since, labelSelector=INSTALLER_LABEL) as pods,
    ):
        started = time.monotonic()
        with subprocess.Popen(
            [BINARY, "upgrade", "--version", version], stdout=subprocess.DEVNULL
        ) as command:
            unlabelled = seen_at(nodes, lambda _, seen: INSTALLER_LABEL not in seen["metadata"]["labels"])
            stopping = seen_at(pods, has_ended) - unlabelled
            labelled = seen_at(nodes, lambda _, seen: INSTALLER_LABEL in seen["metadata"]["labels"])
    whole = time.monotonic() - started
    bound_at = node.gpus.all()[-1].bound_at
    if command.returncode != 0 or not bound_at:
        raise LabError(f"the upgrade to {version} failed")
    return whole - stopping - (bound_at - labelled), stopping
