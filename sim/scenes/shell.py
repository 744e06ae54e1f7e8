"""`make lab`: a shell in a cluster of two nodes that run gpusteward."""

import os
import signal
import subprocess
import sys

from fakegpu.paths import BUILD
from gpulab import Cluster
from scenes.product import View, install

WELCOME = """
The Kubernetes here is real; the GPUs are simulated. node-a has one, node-b has none. Try:

  gpusteward status
  kubectl apply -f sim/scenes/gpu-pod.yaml && kubectl get pods -o wide
  gpusim --node node-b plug
  gpusteward detach node-a 0000:3b:00.0 --force
  gpusim --help

Leaving the shell removes the cluster.
"""


def main() -> int:
    print("Starting the lab...", flush=True)
    with Cluster() as cluster:
        nodes = [cluster.add_node(name) for name in ("node-a", "node-b")]
        for node in nodes:
            node.gpus.install_driver()
        gpu = nodes[0].gpus.plug()
        install(cluster)
        View(cluster, nodes[0]).await_gpu(gpu, "Ready")
        View(cluster, nodes[1]).await_agent()

        print(WELCOME, flush=True)
        # Ctrl-C is the shell's business.
        signal.signal(signal.SIGINT, lambda *_: None)
        extra = {"PATH": f"{BUILD}:{os.environ['PATH']}", "PS1": "lab# ", "HISTFILE": ""}
        subprocess.run(["bash", "--norc"], env={**os.environ, **extra})
    return 0


if __name__ == "__main__":
    sys.exit(main())
