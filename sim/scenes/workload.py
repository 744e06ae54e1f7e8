"""Pods that ask for GPUs."""

from gpulab import Cluster, LabError, Node, wait_for
from scenes.product import RESOURCE, Object

PODS = "/api/v1/namespaces/default/pods"


def container(name: str, gpus: int, command: list[str] | None = None) -> Object:
    """By default it loads libcuda.so.1, prints what it finds and idles."""
    limits = {RESOURCE: gpus} if gpus else {}
    return {
        "name": name,
        "image": "cuda-check:lab" if gpus else "busybox:lab",
        "command": command,
        "resources": {"limits": limits},
    }


class Pod:
    """Created at once, and placed by the real scheduler."""

    def __init__(self, cluster: Cluster, node: Node, name: str, gpus: int = 1, init_gpus: int = 0) -> None:
        self._cluster = cluster
        self.name = name
        self._path = f"{PODS}/{name}"
        spec = {
            "nodeSelector": {"kubernetes.io/hostname": node.name},
            "initContainers": [container("init", init_gpus, ["cuda-check"])] if init_gpus else [],
            "containers": [container("main", gpus)],
        }
        self.uid = cluster.api.create(PODS, {"metadata": {"name": name}, "spec": spec})["metadata"]["uid"]

    def status(self) -> Object:
        return dict(self._cluster.api.get(self._path)["status"])

    def container_status(self) -> Object:
        return dict(self.status().get("containerStatuses", [{}])[0])

    def await_unschedulable(self) -> str:
        """Returns what the scheduler says."""

        def complaint() -> str | None:
            conditions = self.status().get("conditions", [])
            return next(
                (each["message"] for each in conditions if each.get("reason") == "Unschedulable"), None
            )

        return wait_for(f"{self.name} to be found unschedulable", complaint)

    def await_running(self) -> "Pod":
        def running() -> bool:
            status = self.status()
            if status["phase"] == "Failed":
                raise LabError(f"{self.name} was rejected: {status.get('message')}")
            return "running" in status.get("containerStatuses", [{}])[0].get("state", {})

        wait_for(f"{self.name} to run", running, timeout=60)
        return self

    def logs(self) -> str:
        """Waits for the first line."""
        return wait_for(f"{self.name} to print", lambda: self._cluster.kubectl("logs", self.name).strip())

    def shell(self, script: str) -> str:
        return self._cluster.kubectl("exec", self.name, "-c", "main", "--", "sh", "-c", script).strip()

    def delete(self) -> None:
        self._cluster.api.delete(self._path)
        wait_for(f"{self.name} to go", lambda: not self._cluster.api.find(self._path), timeout=60)
