"""The time to detach an idle GPU, and to scan a busy host for holders."""

import subprocess
import sys
import time
from pathlib import Path

from gpulab import Node, wait_for
from gpulab.support import Process, kill, run
from scenes.product import BINARY

DESCRIPTORS = 100_000
HOARDERS = 10
SOCKET = "/var/lib/kubelet/device-plugins/gpusteward-nvidia.com-gpu.sock"

HOARD = """
import os, resource, signal, sys
limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
files = [os.open("/etc/passwd", os.O_RDONLY) for _ in range(int(sys.argv[1]))]
signal.pause()
"""


def timed(*arguments: str) -> float:
    started = time.monotonic()
    run([BINARY, *arguments])
    return time.monotonic() - started


def detach_idle(node: Node, runs: int) -> list[float]:
    """From starting the command to its exit on "safe to unplug"."""
    gpu = node.gpus.all()[0]
    delays = []
    for _ in range(runs):
        delays.append(timed("detach", node.name, gpu.uuid))
        run([BINARY, "attach", node.name, gpu.uuid])
    return delays


def hoard_descriptors(node: Node) -> list[Process]:
    each = DESCRIPTORS // HOARDERS
    hoarders = [node.spawn([sys.executable, "-c", HOARD, str(each)]) for _ in range(HOARDERS)]
    wait_for("the descriptors", lambda: all(Path(f"/proc/{one.pid}/fd/{each}").exists() for one in hoarders))
    return hoarders


def scan_busy_host(node: Node, runs: int) -> tuple[list[float], list[float]]:
    """Times whole dry runs, which are one scan each. Also returns the plugin's delays meanwhile."""
    hoarders = hoard_descriptors(node)
    argv = [sys.executable, str(Path(__file__).with_name("pinger.py")), str(node.path(SOCKET))]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as pinger:
        assert pinger.stdout
        pinger.stdout.readline()
        scans = [timed("detach", node.name, node.gpus.all()[0].uuid, "--dry-run") for _ in range(runs)]
        answers = [float(each) for each in pinger.communicate()[0].split()]
    for hoarder in hoarders:
        kill(hoarder)
    return scans, answers
