"""`make demo`: a pod waits for a GPU, one is plugged in, and the pod runs."""

import os
import shlex
import subprocess
import sys
import time

from fakegpu.paths import BUILD
from gpulab import Cluster
from scenes.product import View, install
from scenes.workload import Pod


def say(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def show(command: str) -> None:
    print(f"$ {command}", flush=True)
    subprocess.run(shlex.split(command), check=True, stdin=subprocess.DEVNULL)


def main() -> None:
    os.environ["PATH"] = f"{BUILD}:{os.environ['PATH']}"
    say("The Kubernetes in this demo is real. The GPUs and their driver are simulated.")
    print("It all runs in namespaces of its own, and is gone when the demo ends.", flush=True)

    with Cluster() as cluster:
        say("1. Start a node that has the driver installed but no GPU, and install the Helm chart.")
        node = cluster.add_node("node-a")
        node.gpus.install_driver()
        install(cluster)
        view = View(cluster, node)
        view.await_agent()
        show("kubectl get nodes")
        show("kubectl get gpunodes")

        say("2. A pod asks for a GPU, and has to wait.")
        pod = Pod(cluster, node, "trainer")
        complaint = pod.await_unschedulable()
        show("kubectl get pod trainer")
        print(f"The scheduler says: {complaint.split('. ')[0]}.")

        say("3. Plug a GPU into the running node. Nothing is restarted.")
        started = time.monotonic()
        gpu = node.gpus.plug()
        view.await_count(1, 1)
        print(f"The modules were loaded and the GPU allocatable after {time.monotonic() - started:.2f} s.")

        say("4. The pod runs, with that GPU and the driver's libraries.")
        pod.await_running().logs()
        view.await_gpu(gpu, "Ready")
        show("kubectl get pod trainer")
        show("kubectl logs trainer")
        show("kubectl exec trainer -- sh -c 'ls -l /dev/nvidia0; echo $NVIDIA_VISIBLE_DEVICES'")
        show("gpusteward status")

    say("Done. `make lab` gives you a shell in such a cluster.")


if __name__ == "__main__":
    main()
