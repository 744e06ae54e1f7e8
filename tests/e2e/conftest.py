"""One cluster with the chart installed. Each test gets nodes of its own."""

import itertools
import re

import pytest
from harness import CHART_LABEL, Host

from gpulab import Cluster
from scenes.product import install


@pytest.fixture(scope="session")
def cluster():
    with Cluster() as cluster:
        install(cluster, f"agent.nodeSelector.{CHART_LABEL}=chart")
        binding = ("--clusterrole=gpusteward-agent", "--group=agents")
        cluster.kubectl("create", "clusterrolebinding", "host-agents", *binding)
        cluster.agent_kubeconfig = cluster.kubeconfig_for("host-agent", ["agents"])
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
