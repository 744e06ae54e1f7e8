"""A running virtual machine: its shell, and the hand that plugs its devices."""

import platform
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from gpulab.support import (
    LabError,
    kill,
    new_log_directory,
    raise_if_ended,
    raise_if_failed,
    require_lab,
    wait_for,
)
from guestvm import commands, initramfs, kernel, qemu
from guestvm.qmp import Qmp, QmpError


def unavailable() -> str | None:
    """Why no guest can run on this machine, if none can."""
    if platform.machine() != "x86_64":
        return "the guest runs this machine's programs, and must be x86-64"
    if not (shutil.which(qemu.PROGRAM) and kernel.IMAGE.exists()):
        return "QEMU or its kernel is missing: `scripts/setup.sh lab` provides them on Debian and Ubuntu"
    return None


class Guest:
    """Runs for the length of a `with` block. It has busybox, and `files` at the paths given."""

    def __init__(self, name: str, files: initramfs.Files | None = None) -> None:
        require_lab()
        if reason := unavailable():
            raise LabError(reason)
        self.name = name
        self.logs = new_log_directory(name)
        self.console_log = self.logs / "console.log"
        self._files = files or {}
        self._plugged: set[str] = set()

    def __enter__(self) -> "Guest":
        with ExitStack() as cleanup, tempfile.TemporaryDirectory() as scratch:
            self._command_port = commands.unused_port()
            ours, theirs = socket.socketpair()
            self._qmp = Qmp(ours)
            cleanup.callback(self._qmp.close)
            with theirs:
                self._start_qemu(Path(scratch), theirs.fileno())
            cleanup.callback(kill, self._qemu)
            self._wait_for("to boot", lambda: commands.ANNOUNCEMENT in self.console_log.read_bytes(), 180)
            self._qmp.negotiate()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def run(self, script: str, check: bool = True, timeout: float = 120) -> str:
        """Returns the output. Without `check`, a failed script's complaint is part of it."""
        result = self.execute(script, timeout)
        if check:
            raise_if_failed(result)
        return result.stdout + (result.stderr if result.returncode else "")

    def execute(self, script: str, timeout: float = 120) -> subprocess.CompletedProcess[str]:
        """Runs the script under `sh -e`, and leaves the judging to the caller."""
        raise_if_ended(self._qemu, self.console_log)
        return commands.execute(self._command_port, script, timeout)

    def spawn(self, script: str) -> int:
        """Returns the pid of a background shell, which `exec` passes on. It writes to /var/log/PID.log."""
        logged = shlex.quote(f"exec >>/var/log/$$.log 2>&1\n{script}")
        return int(self.run(f"setsid sh -ec {logged} & touch /var/log/$!.log; echo $!"))

    def output(self, pid: int) -> str:
        """What a spawned script has written so far."""
        return self.run(f"cat /var/log/{pid}.log")

    def plug(self, port: int = 1) -> str:
        """Hot-adds a display (1234:1111), and returns its PCI address once it has a DRM device."""
        if self.occupied(port):
            raise LabError(f"port {port} of {self.name} already has a device")
        self._qmp.call("device_add", driver=qemu.DISPLAY, id=_device(port), bus=qemu.bus(port), romfile="")
        self._plugged.add(_device(port))
        address = self.run(f"cat /sys/bus/pci/slots/{port}/address").strip() + ".0"
        has_node = f"cd /sys/bus/pci/devices/{address}/drm; test -c /dev/dri/$(echo card*)"
        self._wait_for(f"to take up {address}", lambda: self.execute(has_node).returncode == 0)
        return address

    def unplug(self, port: int = 1) -> None:
        """Presses the slot's attention button, and returns once the port is empty."""
        self._wait_for(f"to take the request to empty port {port}", lambda: self._request_unplug(port))
        self._wait_for(f"to empty port {port}", lambda: not self.occupied(port))

    def occupied(self, port: int) -> bool:
        """Whether a device is in the port. QEMU also takes it out when the guest turns the slot off."""
        if port not in qemu.PORTS:
            raise LabError(f"{self.name} has no port {port}")
        # QEMU stops listing a device earlier, but a port is not safe to reuse until this event.
        for event in self._qmp.take_events():
            if event["event"] == "DEVICE_DELETED":
                self._plugged.discard(event["data"].get("device"))
        return _device(port) in self._plugged

    def _request_unplug(self, port: int) -> bool:
        # QEMU refuses while the slot's indicator blinks, as it does until a hot-add is complete.
        with suppress(QmpError):
            self._qmp.call("device_del", id=_device(port))
            return True
        return not self.occupied(port)

    def _start_qemu(self, scratch: Path, qmp_fd: int) -> None:
        image = kernel.fastest_to_boot(scratch)
        archive = initramfs.write(scratch / "initramfs", self._files)
        with open(self.console_log, "wb") as log:
            self._qemu = subprocess.Popen(
                qemu.command_line(self.name, image, archive, qmp_fd, self._command_port),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[qmp_fd],
                # Ctrl-C in the lab's shell is not meant for the guest.
                start_new_session=True,
            )

    def _wait_for(self, to_do: str, predicate: Callable[[], bool], timeout: float = 60) -> None:
        def holds() -> bool:
            raise_if_ended(self._qemu, self.console_log)
            return predicate()

        wait_for(f"{self.name} {to_do}", holds, timeout, interval=0.05)


def _device(port: int) -> str:
    return f"display{port}"
