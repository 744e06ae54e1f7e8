"""Every revision of one Node, as the cluster autoscaler would judge it."""

from scenes.product import RESOURCE


def gpus_of(node):
    return int(node["status"].get("allocatable", {}).get(RESOURCE, 0))


def counts_as_ready(node):
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", []))
    starting = any(
        taint["key"].startswith("startup-taint.cluster-autoscaler.kubernetes.io/")
        for taint in node["spec"].get("taints", [])
    )
    awaits_gpu = "cluster-api/accelerator" in node["metadata"].get("labels", {}) and not gpus_of(node)
    # It applies neither rule to a cordoned node.
    return ready and (node["spec"].get("unschedulable") or not (starting or awaits_gpu))


class Revisions:
    """Made before the Node is."""

    def __init__(self, cluster):
        self._api = cluster.api
        self._since = cluster.api.get("/api/v1/nodes", limit=1)["metadata"]["resourceVersion"]

    def until(self, name, last):
        """Replays them from its creation, up to the first that satisfies `last`."""
        query = {"resourceVersion": self._since, "fieldSelector": f"metadata.name={name}"}
        seen = []
        with self._api.watch("/api/v1/nodes", 60, **query) as watch:
            for kind, node in watch:
                assert seen or kind == "ADDED"
                seen.append(node)
                if last(node):
                    return seen
        raise AssertionError("the watch ended")

    def ready_too_early(self, name, gpus):
        """Those that count as ready before that many GPUs are allocatable."""
        history = self.until(name, lambda node: gpus_of(node) >= gpus and counts_as_ready(node))
        return [node for node in history if counts_as_ready(node) and gpus_of(node) < gpus]
