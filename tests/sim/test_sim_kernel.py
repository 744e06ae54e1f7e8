"""The simulated kernel shows what Linux and NVIDIA's module show, in the same order."""

import json
import os
import signal
import socket
import subprocess

import pytest

from fakegpu import linux
from gpulab import SimError, wait_for

NETLINK_KOBJECT_UEVENT = 15


def listen(pid):
    with open(f"/proc/{pid}/ns/net") as namespace, linux.visiting(namespace.fileno(), "net"):
        listener = socket.socket(
            socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT
        )
    listener.bind((0, 1))
    return listener


def received(listener):
    events = []
    while True:
        try:
            packet, (sender, _) = listener.recvfrom(8192)
        except BlockingIOError:
            return events
        event = dict(field.split("=", 1) for field in packet.decode().split("\0")[1:-1])
        assert sender == 0
        if event["SUBSYSTEM"] == "pci" or "nvidia" in event["DEVPATH"]:
            events.append(event)


def summary(events):
    return [f"{event['ACTION']} {os.path.basename(event['DEVPATH'])}" for event in events]


def test_a_new_machine_has_a_management_vga_and_nothing_of_nvidia(machine):
    vendors = {(d / "vendor").read_text() for d in machine.path("/sys/bus/pci/devices").iterdir()}
    assert vendors == {"0x8086\n", "0x144d\n", "0x1a03\n"}
    assert os.listdir(machine.path("/sys/module")) == os.listdir(machine.path("/proc/driver")) == []
    assert "nvidia" not in machine.path("/proc/devices").read_text()


def test_uevents_come_in_the_real_order_in_every_network_namespace(machine):
    pod = machine.spawn(["unshare", "--net", "sleep", "infinity"])
    wait_for("the namespace", lambda: machine.processes("sleep"))
    machine.gpus.install_driver()
    with listen(machine.pid) as node_listener, listen(pod.pid) as pod_listener:
        gpu = machine.gpus.plug(model="P6000", audio=True)
        machine.gpus.load_driver()
        machine.gpus.pull(gpu)
        machine.gpus.pull(machine.gpus.plug(silent=True), silent=True)
        events = received(node_listener)
        assert summary(events) == summary(received(pod_listener))
    assert summary(events) == [
        "add 0000:3b:00.0",
        "add 0000:3b:00.1",
        "bind 0000:3b:00.1",
        "bind 0000:3b:00.0",
        "add nvidia",
        "add nvidia",
        "add nvidia_uvm",
        "unbind 0000:3b:00.1",
        "remove 0000:3b:00.1",
        "unbind 0000:3b:00.0",
        "remove 0000:3b:00.0",
    ]
    assert {"DRIVER": "nvidia", "PCI_CLASS": "30000", "PCI_ID": "10DE:1B30"}.items() <= events[3].items()


def test_a_successor_reuses_the_address_and_minor_but_not_the_inodes(machine):
    first, second = machine.gpus.plug(), machine.gpus.plug()
    machine.gpus.install_driver(load=True)
    device = machine.path(f"/sys/bus/pci/devices/{first.address}")
    inodes = {device.stat().st_ino, (device / "driver").lstat().st_ino}
    machine.gpus.pull(first)
    successor = machine.gpus.plug()
    assert (successor.address, successor.minor, machine.gpus.get(second).minor) == (first.address, 0, 1)
    assert not inodes & {device.stat().st_ino, (device / "driver").lstat().st_ino}
    assert (device / "driver").readlink().name == "nvidia"
    assert not list(machine.path("/dev").glob("nvidia*"))


def test_the_uuid_is_unknown_until_the_first_open(machine):
    gpu = machine.gpus.plug()
    machine.gpus.install_driver(load=True, device_nodes=True)
    information = machine.path(f"/proc/driver/nvidia/gpus/{gpu.address}/information")
    assert "GPU UUID: \t GPU-????????-????-????-????-????????????\n" in information.read_text()
    machine.run(["nvidia-smi", "-L"])
    assert f"GPU UUID: \t {gpu.uuid}\n" in information.read_text()


def test_a_surprise_removal_shows_only_in_the_configuration_space(machine):
    gpu = machine.gpus.plug()
    device = machine.path(f"/sys/bus/pci/devices/{gpu.address}")
    assert (device / "config").read_bytes()[:4] == bytes.fromhex("de10b81e")
    machine.gpus.pull(gpu, surprise=True)
    assert set((device / "config").read_bytes()) == {0xFF}
    assert (device / "vendor").read_text() == "0x10de\n"


def test_modprobe_needs_a_driver_and_a_gpu_that_it_can_bind(machine):
    assert "Module nvidia not found" in machine.run(["modprobe", "nvidia"], check=False).stderr
    machine.gpus.install_driver()
    machine.gpus.plug(driver="nouveau")
    machine.gpus.plug(bars_assigned=False)
    assert "No such device" in machine.run(["modprobe", "nvidia"], check=False).stderr
    machine.gpus.plug()
    machine.run(["modprobe", "nvidia-uvm"])
    assert [gpu.driver for gpu in machine.gpus.all()] == ["nouveau", None, "nvidia"]
    assert " nvidia-uvm\n" in machine.path("/proc/devices").read_text()
    assert machine.gpus.modprobe_calls() == ["nvidia", "nvidia", "nvidia-uvm"]


def test_a_driver_container_works_under_chroot(machine):
    gpu = machine.gpus.plug()
    machine.gpus.install_driver("container", version="550.90.07")
    assert machine.run(["modprobe", "nvidia"], check=False).returncode == 1
    machine.run(["chroot", "/run/nvidia/driver", "/sbin/modprobe", "nvidia"])
    machine.gpus.make_device_nodes()
    assert gpu.uuid in machine.run(["chroot", "/run/nvidia/driver", "nvidia-smi", "-L"]).stdout
    assert "Kernel Module  550.90.07  " in machine.path("/proc/driver/nvidia/version").read_text()
    assert not machine.path("/dev/nvidia0").exists()


def test_a_holder_shows_by_device_number_and_keeps_the_module_loaded(machine):
    gpu = machine.gpus.plug()
    machine.gpus.install_driver(load=True)
    pid = machine.gpus.hold(gpu)
    assert os.makedev(195, 0) in {fd.stat().st_rdev for fd in os.scandir(f"/proc/{pid}/fd")}
    with pytest.raises(SimError, match=f"in use by process {pid}"):
        machine.gpus.unload_driver()
    os.kill(pid, signal.SIGKILL)
    wait_for("the release", lambda: not machine.gpus.get(gpu).holders)
    machine.gpus.unload_driver()
    assert os.listdir(machine.path("/sys/module")) == []


def test_the_command(machine):
    def gpusim(line):
        return subprocess.run(["gpusim", "--node", "sim", *line.split()], capture_output=True, text=True)

    assert gpusim("plug --uuid GPU-1 --address 0000:AF:00.0").stdout == "GPU-1 0000:af:00.0\n"
    for line in (
        "driver install --layout gke --load",
        "driver device-nodes",
        "driver replace-libraries 535.1",
        "driver unload",
        "driver load",
        "configure --cold-start-seconds 2",
        "hang GPU-1 --at query",
        "fault GPU-1 --code 16",
        "hang GPU-1 --clear",
        "hold GPU-1 --how thread --name Xorg",
        "configure --modeset --no-peermem --drain-error 3",
        "pause GPU-1 --at unbind",
        "paused-at GPU-1",
        "pause GPU-1 --clear",
        "blank GPU-1",
        "blank GPU-1 --clear",
        "journal",
        "violations",
        "pull GPU-1 --surprise",
    ):
        assert gpusim(line).returncode == 0, line
    assert gpusim("list").stdout.endswith("lost,error-16\n")
    assert json.loads(gpusim("list --json").stdout)[0]["opens"] == 1
    assert gpusim("rescans").stdout == "0\n"
    assert gpusim("pull GPU-2").stderr == "gpusim: no GPU is 'GPU-2'; there are: 0000:af:00.0\n"
