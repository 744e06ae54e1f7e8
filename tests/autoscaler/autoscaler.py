"""A real cluster autoscaler. Its scans are the clock of these tests, so a slow machine changes no outcome."""

import os
import re
import subprocess
from urllib.error import URLError
from urllib.request import urlopen

from gpulab import scaled, wait_for
from gpulab.support import kill, raise_if_ended

BINARY = os.environ.get("CLUSTER_AUTOSCALER")

_ADDRESS = "127.0.0.1:8085"
_SCANS = re.compile(r'^cluster_autoscaler_function_duration_seconds_count\{function="main"\} (\d+)', re.M)


class Autoscaler:
    """Runs for the length of a `with` block."""

    def __init__(self, cluster):
        self._kubeconfig = cluster.kubeconfig_for("cluster-autoscaler", ["system:masters"])
        self._log = cluster.logs / "cluster-autoscaler.log"

    def __enter__(self):
        flags = {
            "cloud-provider": "clusterapi",
            "kubeconfig": self._kubeconfig,
            "address": _ADDRESS,
            "leader-elect": "false",
            "scan-interval": "1s",
            # At the default rate, the requests of one scan take longer than that.
            "kube-client-qps": 200,
            "kube-client-burst": 400,
            "v": 4,
        }
        with open(self._log, "ab") as log:
            argv = [BINARY, *(f"--{name}={value}" for name, value in flags.items())]
            self._process = subprocess.Popen(argv, env={}, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self

    def __exit__(self, *exception):
        kill(self._process)

    def scans(self):
        """How many it has finished."""
        raise_if_ended(self._process, self._log)
        try:
            with urlopen(f"http://{_ADDRESS}/metrics", timeout=scaled(30)) as response:
                found = _SCANS.search(response.read().decode())
        except URLError:
            return 0
        return int(found[1]) if found else 0

    def await_scans(self, more):
        target = self.scans() + more
        wait_for(f"{more} more scans", lambda: self.scans() >= target, timeout=60, interval=0.2)
