"""One cluster with the chart installed. Each test gets nodes of its own."""

import itertools
import re

import pytest
from harness import CHART_LABEL, LEASE, Controller, Host

from gpulab import Cluster
from scenes.product import NAMESPACE, install


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as cluster:
        install(
            cluster, f"agent.nodeSelector.{CHART_LABEL}=chart", "controller.nodeSelector.controller=chart"
        )
        for role in "agent", "operator":
            cluster.kubectl(
                "create", "clusterrolebinding", role, f"--clusterrole=gpusteward-{role}", f"--user={role}"
            )
        cluster.agent_kubeconfig = cluster.kubeconfig_for("agent")
        cluster.operator_kubeconfig = cluster.kubeconfig_for("operator")
        cluster.controller_kubeconfig = cluster.kubeconfig_for(
            f"system:serviceaccount:{NAMESPACE}:gpusteward-controller"
        )
        yield cluster


_serial = itertools.count(1)


@pytest.fixture
def new_host(cluster, request):
    hosts = []

    def make(**options):
        name = re.sub("[^a-z0-9]+", "-", request.node.name.removeprefix("test_").lower())[:40]
        hosts.append(Host(cluster, f"{name.strip('-')}-{next(_serial)}", **options))
        return hosts[-1]

    yield make
    try:
        for host in hosts:
            host.finish()
    finally:
        for host in hosts:
            host.node.destroy()


@pytest.fixture
def host(new_host):
    """A node with the driver installed, and as yet no GPU and no agent."""
    return new_host()


@pytest.fixture
def vacant_lease(cluster):
    """An earlier test's controller may have gone with its node, and the next would wait 15 s for it."""
    cluster.api.delete(LEASE)


@pytest.fixture
def controller(cluster, vacant_lease, tmp_path):
    controller = Controller(cluster, tmp_path)
    controller.start()
    yield controller
    controller.finish()
