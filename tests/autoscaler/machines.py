"""Plays Cluster API: one MachineSet that starts empty, and a real lab node for each replica."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scenes.product import RESOURCE

OS_IMAGE = "Ubuntu 24.04.1 LTS"
MAX_SIZE = 4
SCANS_UNTIL_READY = 3
SCANS_UNTIL_DRIVER = 8

_VERSION = "cluster.x-k8s.io/v1beta1"
_API = f"/apis/{_VERSION}/namespaces/default"
_NAME = "gpu"
_LABELS = {"pool": "gpu"}
_CAPACITY = {"cpu": "2", "memory": "4G", "gpu-type": RESOURCE, "gpu-count": "1", "labels": "pool=gpu"}
_ANNOTATIONS = {
    "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "0",
    "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": str(MAX_SIZE),
    **{f"capacity.cluster-autoscaler.kubernetes.io/{name}": value for name, value in _CAPACITY.items()},
}


def create_machine_set(cluster):
    crds = Path(__file__).with_name("crds.yaml")
    cluster.kubectl("create", "-f", crds)
    cluster.kubectl("wait", "--for=condition=Established", "-f", crds)
    machine_set = {
        "apiVersion": _VERSION,
        "kind": "MachineSet",
        "metadata": {"name": _NAME, "annotations": _ANNOTATIONS},
        "spec": {"replicas": 0, "selector": {"matchLabels": _LABELS}},
    }
    cluster.api.create(f"{_API}/machinesets", machine_set)


class MachineController:
    """Follows the MachineSet for the length of a `with` block. It never scales down.

    `scans` is its clock. `driver` has `withhold(node)`, called before the kubelet starts, and `deliver`.
    """

    def __init__(self, cluster, scans, driver):
        self._cluster, self._scans, self._driver = cluster, scans, driver
        self._stopping = threading.Event()

    def __enter__(self):
        self._thread = ThreadPoolExecutor(1)
        self._work = self._thread.submit(self._follow)
        return self

    def __exit__(self, *exception):
        self._stopping.set()
        self._thread.shutdown()
        self._work.result()

    def raise_if_failed(self):
        if self._work.done():
            self._work.result()

    def replicas(self):
        """How many machines the autoscaler has asked for, whether or not they have booted."""
        return self._machine_set()["spec"]["replicas"]

    def _machine_set(self):
        return self._cluster.api.get(f"{_API}/machinesets/{_NAME}")

    def _follow(self):
        # The boots take turns in one thread, as a Cluster adds one node at a time.
        boots = []
        while not self._stopping.wait(0.2):
            boots += [self._boot(f"{_NAME}-{index}") for index in range(len(boots), self.replicas())]
            for boot in boots:
                next(boot, None)

    def _boot(self, name):
        provider_id = f"lab://{name}"
        self._create_machine(name, provider_id)
        node = self._cluster.add_node(
            name,
            start_kubelet=False,
            labels=_LABELS,
            os_image=OS_IMAGE,
            provider_id=provider_id,
            network=False,
        )
        node.gpus.plug(model="T4")
        self._driver.withhold(node)
        node.start_kubelet()
        self._cluster.api.patch(
            f"{_API}/machines/{name}", {"status": {"nodeRef": {"kind": "Node", "name": name}}}
        )
        yield from self._let_pass(SCANS_UNTIL_READY)
        node.enable_network()
        yield from self._let_pass(SCANS_UNTIL_DRIVER)
        self._driver.deliver(node)

    def _create_machine(self, name, provider_id):
        uid = self._machine_set()["metadata"]["uid"]
        owner = {"apiVersion": _VERSION, "kind": "MachineSet", "name": _NAME, "uid": uid}
        machine = {
            "apiVersion": _VERSION,
            "kind": "Machine",
            "metadata": {"name": name, "labels": _LABELS, "ownerReferences": [owner]},
            "spec": {"providerID": provider_id},
        }
        self._cluster.api.create(f"{_API}/machines", machine)

    def _let_pass(self, scans):
        target = self._scans() + scans
        while self._scans() < target:
            yield
