"""What an upgrade of one idle node costs beyond its installer's own time."""

import subprocess
import time

from hotplug import GPUS

from gpulab import Cluster, LabError, Node, installers
from scenes.product import BINARY, INSTALLER_LABEL, View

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


def overhead(cluster: Cluster, node: Node, version: str) -> float:
    """The whole command, less the time from the new installer's label to its last bind event."""
    before = View(cluster, node).node_object()["metadata"]
    query = {"fieldSelector": f"metadata.name={node.name}", "resourceVersion": before["resourceVersion"]}
    with cluster.api.watch("/api/v1/nodes", 60, **query) as watch:
        started = time.monotonic()
        with subprocess.Popen(
            [BINARY, "upgrade", "--version", version], stdout=subprocess.DEVNULL
        ) as command:
            for _, seen in watch:
                if seen["metadata"]["labels"].get(INSTALLER_LABEL) not in (
                    None,
                    before["labels"][INSTALLER_LABEL],
                ):
                    break
            labelled = time.monotonic()
    whole = time.monotonic() - started
    bound_at = node.gpus.all()[-1].bound_at
    if command.returncode != 0 or not bound_at:
        raise LabError(f"the upgrade to {version} failed")
    return whole - (bound_at - labelled)
