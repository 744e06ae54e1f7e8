"""How many machines a real cluster autoscaler makes for one GPU pod, when the driver comes after Ready."""

import pytest
from autoscaler import BINARY, Autoscaler
from machines import MAX_SIZE, OS_IMAGE, MachineController, create_machine_set

from gpulab import DEFAULT_DRIVER_VERSION, Cluster, installers, wait_for
from scenes.product import NAMESPACE, RESOURCE, install

pytestmark = pytest.mark.skipif(
    not BINARY, reason="CLUSTER_AUTOSCALER does not name a cluster-autoscaler binary"
)

PODS = "/api/v1/namespaces/default/pods"
DRIVER_IMAGE = f"lab/driver:{DEFAULT_DRIVER_VERSION}-ubuntu24.04"
PLUGIN_ONLY = ["controller.replicas=0", "policy.create=false", "gate.admissionPolicy=false"]
MANAGED = [f"driver.version={DEFAULT_DRIVER_VERSION}", "driver.registry=lab"]
SCANS_AFTERWARDS = 5


class HostDriver:
    """Something other than gpusteward installs it."""

    def withhold(self, node):
        pass

    def deliver(self, node):
        node.gpus.install_driver(load=True, device_nodes=True)


class ManagedDriver:
    """gpusteward runs the driver container, which takes its time."""

    def withhold(self, node):
        node.import_images([installers.driver_container(DRIVER_IMAGE, DEFAULT_DRIVER_VERSION)])
        node.path("/run/hold-installer").touch()

    def deliver(self, node):
        node.path("/run/hold-installer").unlink()


CASES = {
    "without": (PLUGIN_ONLY, HostDriver(), range(2, MAX_SIZE + 1)),
    "with": (MANAGED, ManagedDriver(), [1]),
    "controller-only": ([*MANAGED, "gate.admissionPolicy=false"], ManagedDriver(), [1]),
}


@pytest.mark.parametrize("case", CASES)
def test_machines_made_for_one_pod(case, capsys):
    settings, driver, expected = CASES[case]
    with Cluster() as cluster:
        # The pod comes first, as the autoscaler does nothing for a GPU pod until it is 30 s old.
        container = {"name": "main", "image": "cuda-check:lab", "resources": {"limits": {RESOURCE: 1}}}
        cluster.api.create(PODS, {"metadata": {"name": "trainer"}, "spec": {"containers": [container]}})
        cluster.add_node("system", os_image=OS_IMAGE)
        install(cluster, *settings)
        cluster.kubectl("rollout", "status", "deployment", "-n", NAMESPACE, "--timeout=2m")
        create_machine_set(cluster)

        with (
            Autoscaler(cluster) as autoscaler,
            MachineController(cluster, autoscaler.scans, driver) as machines,
        ):

            def is_running():
                machines.raise_if_failed()
                return cluster.api.get(f"{PODS}/trainer")["status"]["phase"] == "Running"

            wait_for("the pod to run", is_running, timeout=180, interval=0.2)
            autoscaler.await_scans(SCANS_AFTERWARDS)
            count = machines.replicas()

    with capsys.disabled():
        print(f"\n{case}: machines made for one pod: {count}")
    assert count in expected
