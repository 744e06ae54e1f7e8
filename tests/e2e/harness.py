"""A lab node together with its agent."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from gpulab import scaled, wait_for
from scenes.product import BINARY, NAMESPACE, RESOURCE, View
from scenes.workload import Pod

CHART_LABEL = "agent"
PLUGIN_DIR = "/var/lib/kubelet/device-plugins"
SANITIZED = Path(__file__).resolve().parents[2] / os.environ.get("GPUSTEWARD_TEST_BUILD", "build-asan")
SANITIZER_OPTIONS = {"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_for(f"process {pid} to stop", lambda: "\nState:\tT" in Path(f"/proc/{pid}/status").read_text())
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def gpusteward(*arguments, **options):
    """Runs a command as the lab's administrator would."""
    argv = [SANITIZED / "gpusteward", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, text=True, timeout=scaled(60), **options)


class Host(View):
    def __init__(self, cluster, name, driver=True, kubelet=True):
        self.cluster = cluster
        self.name = name
        self.node = cluster.add_node(name, start_kubelet=kubelet)
        self.gpus = self.node.gpus
        self.service = None
        self.log = self.node.logs / "agent.log"
        super().__init__(cluster, self.node)
        if driver:
            self.gpus.install_driver()

    def start_agent(self):
        """From the chart and the image, as users run it."""
        self.cluster.api.patch(f"/api/v1/nodes/{self.name}", {"metadata": {"labels": {CHART_LABEL: "chart"}}})
        self.await_agent()

    def start_service(self, *flags, kubeconfig=None):
        """On the host, with the chart's rights, under the sanitizers: for tests that need other flags."""
        access = f"--kubeconfig={kubeconfig or self.cluster.agent_kubeconfig}"
        argv = [SANITIZED / "gpusteward", "agent", f"--node-name={self.name}", access, "-v", *flags]
        self.service = self.node.spawn(argv, SANITIZER_OPTIONS, self.log)

    def stop_service(self):
        service, self.service = self.service, None
        service.terminate()
        assert service.wait(scaled(30)) == 0, self.log.read_text()

    def kill_service(self):
        service, self.service = self.service, None
        service.kill()
        service.wait()

    def finish(self):
        """A service must still be running, and end without a leak or any other finding."""
        print(self.agent_log())
        if self.service:
            self.stop_service()
        if self.log.exists():
            assert "Sanitizer" not in self.log.read_text()

    def agent_log(self):
        logs = [self.log, *sorted(self.node.path("/var/log/pods").glob(f"{NAMESPACE}_*/agent/*.log"))]
        return "".join(log.read_text() for log in logs if log.exists())

    def await_log(self, text):
        wait_for(f"the agent to log '{text}'", lambda: text in self.agent_log(), timeout=60)

    def agent_pid(self):
        # A child has the agent's name for an instant, and a higher ID.
        return wait_for("the agent's process", lambda: self.node.processes(BINARY.name))[0]

    def ready_gpus(self, count, **options):
        gpus = [self.gpus.plug(**options) for _ in range(count)]
        return [self.gpus.get(gpu) for gpu in gpus if self.await_gpu(gpu, "Ready")]

    def pod(self, name, **options):
        return Pod(self.cluster, self.node, f"{name}-{self.name}", **options)

    def gpu_of(self, pod):
        """The simulated GPU that the status shows `pod` to have."""

        def uuid():
            entries = self.status()["gpus"]
            return next(
                (e["id"] for e in entries if any(p["name"] == pod.name for p in e.get("pods", []))), None
            )

        return self.gpus.get(wait_for(f"{pod.name} to show in the status", uuid))

    def checkpoint(self):
        with suppress(FileNotFoundError):
            return json.loads(self.node.path(f"{PLUGIN_DIR}/kubelet_internal_checkpoint").read_text())["Data"]
        return {"PodDeviceEntries": None, "RegisteredDevices": {}}

    def healthy_ids(self):
        """What the kubelet counts as Healthy."""
        return set(self.checkpoint()["RegisteredDevices"].get(RESOURCE) or [])

    def bookings(self):
        return self.checkpoint()["PodDeviceEntries"] or []

    def writes(self):
        """The requests that this node's agent made to change something."""
        lines = self.cluster.audit_log.read_text().rpartition("\n")[0].splitlines()
        entries = [json.loads(line) for line in lines if self.name in line and "gpusteward/" in line]
        return [entry for entry in entries if entry["userAgent"].startswith("gpusteward/")]

    def await_probes(self, gpu, count):
        """Lets the agent go through that many more rounds, which is time measured in its own work."""
        target = self.gpus.get(gpu).opens + count
        wait_for(f"{count} more probes", lambda: self.gpus.get(gpu).opens >= target, timeout=60)
