"""A node's first process: python3 -m gpulab.boot NAME [SHARED_PATH...], started in a new PID namespace.

It makes the node's other namespaces and its root, prints its ID as the lab sees it, and becomes the node's
simulated kernel.
"""

import os
import socket
import sys
from pathlib import Path

from fakegpu import linux
from fakegpu.installer import install_module_tools
from fakegpu.server import Server
from gpulab import rootfs
from gpulab.cgroups import Cgroup


def main(name: str, *shared: str) -> None:
    if os.getpid() != 1:
        sys.exit("gpulab.boot is started by gpulab.Machine")
    os.umask(0o022)
    lab_pid = os.readlink("/proc/self")
    lab_proc = os.open("/proc", os.O_PATH)

    cgroup = Cgroup(f"node-{name}")
    cgroup.enter_as_root()
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET | linux.CLONE_NEWUTS | linux.CLONE_NEWIPC)
    socket.sethostname(name)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    rootfs.enter(cgroup, map(Path, shared))
    install_module_tools()

    server = Server(lab_proc)
    print(lab_pid, flush=True)
    server.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
