"""The fake NVML opens, holds, waits and fails as the real one does."""

import os
import sys
import textwrap
import time

import pytest

from gpulab import wait_for

PRELUDE = """
import ctypes, os
nvml = ctypes.CDLL("libnvidia-ml.so.1")
device, count = ctypes.c_void_p(), ctypes.c_uint()
def handle(index):
    return nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device))
"""


def statuses(machine, script):
    argv = [sys.executable, "-Bc", PRELUDE + textwrap.dedent(script)]
    return [int(word) for word in machine.run(argv, {"PYTHONPATH": os.environ["PYTHONPATH"]}).stdout.split()]


@pytest.fixture
def gpus(machine):
    plugged = [machine.gpus.plug(), machine.gpus.plug()]
    machine.gpus.install_driver(load=True, device_nodes=True)
    return plugged


def test_init_needs_the_module_its_version_and_the_control_node(machine):
    machine.gpus.plug()
    machine.gpus.install_driver()
    init = "print(nvml.nvmlInit_v2())"
    assert statuses(machine, init) == [9]
    machine.gpus.load_driver()
    assert statuses(machine, init) == [9]
    machine.gpus.make_device_nodes()
    assert statuses(machine, init) == [0]
    machine.gpus.replace_libraries("580.142")
    assert statuses(machine, init) == [18]
    machine.gpus.unload_driver()
    assert statuses(machine, init) == [9]


def test_every_gpu_is_held_until_the_last_shutdown(machine, gpus):
    script = """
        nvml.nvmlInit_v2(), nvml.nvmlInit_v2()
        for _ in range(2):
            nvml.nvmlShutdown()
            print(sum(os.major(fd.stat().st_rdev) == 195 for fd in os.scandir("/proc/self/fd")))
    """
    assert statuses(machine, script) == [3, 0]
    assert [(gpu.opens, gpu.holders) for gpu in machine.gpus.all()] == [(1, []), (1, [])]


@pytest.mark.parametrize(
    "hide",
    [
        "rm /dev/nvidia0",
        "rm /dev/nvidia0 && mknod /dev/nvidia0 c 195 7",
        "mount --bind -o nodev /dev/nvidia0 /dev/nvidia0",
    ],
)
def test_a_gpu_without_a_usable_node_is_left_alone(machine, gpus, hide):
    machine.gpus.hang(gpus[0])
    machine.run(["sh", "-c", hide])
    assert statuses(machine, "print(nvml.nvmlInit_v2(), handle(0), handle(1))") == [0, 4, 0]
    assert machine.gpus.get(gpus[0]).opens == 0


def test_only_a_cold_gpu_costs_time(machine, gpus):
    machine.gpus.configure(cold_start_seconds=0.2)
    started = time.monotonic()
    script = "print(nvml.nvmlInit_v2(), handle(0), nvml.nvmlDeviceSetPersistenceMode(device, 1))"
    assert statuses(machine, script) == [0, 0, 0]
    assert time.monotonic() - started >= 0.4
    machine.gpus.configure(persistence_error=3)
    assert statuses(machine, script) == [0, 0, 3]
    assert [(gpu.cold_starts, gpu.persistence) for gpu in machine.gpus.all()] == [(1, True), (2, False)]


@pytest.mark.parametrize("at", ["open", "query"])
def test_a_hang_lasts_until_it_is_cleared_or_the_caller_is_killed(machine, gpus, at):
    machine.gpus.hang(gpus[1], at)
    victim, survivor = (machine.spawn(["nvidia-smi", "-L"]) for _ in range(2))
    wait_for("both to hang", lambda: set(machine.gpus.get(gpus[1]).holders) == {victim.pid, survivor.pid})
    victim.kill()
    wait_for("the release", lambda: machine.gpus.get(gpus[1]).holders == [survivor.pid])
    machine.gpus.hang(gpus[1], None)
    assert survivor.wait(10) == 0


def test_the_list_is_fixed_at_init_and_a_pulled_gpu_is_lost(machine, gpus):
    script = """
        import pathlib, fakegpu.client
        nvml.nvmlInit_v2()
        gpus = fakegpu.client.Gpus(pathlib.Path("/"))
        gpus.pull("0000:3b:00.0"), gpus.plug(), gpus.plug()
        nvml.nvmlDeviceGetCount_v2(ctypes.byref(count))
        print(count.value, handle(0), handle(1))
    """
    assert statuses(machine, script) == [2, 15, 0]


def test_a_fault_stays_with_its_gpu(machine, gpus):
    machine.gpus.fault(gpus[0], 16)
    assert statuses(machine, "print(nvml.nvmlInit_v2(), handle(0), handle(1))") == [0, 16, 0]


def test_the_old_library_has_identity_only(machine, gpus):
    machine.gpus.install_driver(old_nvml=True)
    script = 'print(*(int(hasattr(nvml, f"nvmlDeviceGet{n}")) for n in ("UUID", "Name", "PciInfo_v3")))'
    assert statuses(machine, script) == [1, 0, 0]
