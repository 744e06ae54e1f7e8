"""One node's GPUs and NVIDIA modules. Every change shows in sysfs and procfs before its uevent is sent."""

import errno
import itertools
import shutil
import time
from pathlib import Path

from fakegpu import linux, pci, procfs
from fakegpu.card import Card, Client
from fakegpu.files import make_device_node, write_atomically
from fakegpu.model import NVIDIA_MAJOR, SimError
from fakegpu.uevents import Uevents

_MODULES = pci.SYS / "module"


class Kernel:
    def __init__(self) -> None:
        self.cards: list[Card] = []
        # The version of each loaded module.
        self.modules: dict[str, str] = {}
        self.modprobe_calls: list[str] = []
        self.cold_start_seconds = 0.0
        self.persistence_error = 0
        self.drain_error = 0
        self.journal: list[str] = []
        self.violations: list[str] = []
        self._modeset = False
        self._clients: set[Client] = set()
        self._publish_majors()

    def find(self, name: str) -> Card:
        """By address, by UUID, or by a unique start of one."""
        exact = [card for card in self.cards if name.lower() in (card.address, card.uuid.lower())]
        matches = exact or [card for card in self.cards if card.uuid.startswith(name)]
        if len(matches) != 1:
            known = ", ".join(card.address for card in self.cards) or "none"
            raise SimError(f"{'several GPUs match' if matches else 'no GPU is'} '{name}'; there are: {known}")
        return matches[0]

    def bind(self, card: Card, uevents: Uevents) -> None:
        taken = {other.minor for other in self.cards}
        card.minor = next(minor for minor in itertools.count() if minor not in taken)
        self._publish_information(card)
        card.functions[0].bind("nvidia", uevents)

    def forget(self, card: Card) -> None:
        """Drops all that the driver knew of the card."""
        if card.minor is not None:
            shutil.rmtree(procfs.DRIVER / "gpus" / card.address)
        card.minor = card.tell_persistenced = None
        card.initialised = card.persistence = card.draining = False
        card.holders = []

    def users_of(self, card: Card, function: pci.Function, besides: Client | None = None) -> list[str]:
        """What raises the usage count, in words."""
        pids = card.users(function) - ({besides.node_pid} if besides else set())
        users = [_describe_process(pid) for pid in sorted(pids)]
        if self._modeset and card.minor is not None and function is card.functions[0]:
            users.append("nvidia_drm with modeset")
        return users

    def attach(self, client: Client) -> None:
        self._clients.add(client)
        self._publish_refcount()

    def open(self, card: Card, client: Client) -> None:
        if not card.holders and not card.persistence:
            card.cold_starts += 1
            card.warm_at = time.monotonic() + self.cold_start_seconds
        card.opens += 1
        card.holders.append(client)
        self._publish_refcount()

    def close(self, card: Card, client: Client) -> None:
        card.holders = [holder for holder in card.holders if holder is not client]
        self._publish_refcount()

    def finish_initialising(self, card: Card) -> None:
        if not card.initialised:
            card.initialised = True
            self._publish_information(card)

    def release(self, client: Client) -> None:
        self._clients.discard(client)
        for card in self.cards:
            card.holders = [holder for holder in card.holders if holder is not client]
        self._publish_refcount()

    def insert_module(self, name: str, version: str) -> None:
        """Loads the module and what it depends on, or raises the OSError that the system call gives."""
        if name in self.modules:
            return
        if name != "nvidia":
            self.insert_module("nvidia", version)
            if self.modules["nvidia"] != version:
                raise linux.error(errno.EINVAL)
        elif not any(card.awaits_driver for card in self.cards):
            raise linux.error(errno.ENODEV)

        self.modules[name] = version
        for attribute, value in {"initstate": "coming", "version": version, "refcnt": "0"}.items():
            write_atomically(_MODULES / name / attribute, f"{value}\n".encode())
        self._publish_majors()
        self._publish_refcount()
        with Uevents() as uevents:
            if name == "nvidia":
                self._register_driver(version, uevents)
            write_atomically(_MODULES / name / "initstate", b"live\n")
            uevents.send("add", f"/module/{name}", "module")

    def remove_module(self, name: str) -> None:
        if name not in self.modules:
            return
        if name == "nvidia" and self._refcount() > 0:
            raise linux.error(errno.EBUSY)
        del self.modules[name]
        if name == "nvidia_drm":
            self._modeset = False
        with Uevents() as uevents:
            if name == "nvidia":
                self._unregister_driver(uevents)
            self._publish_majors()
            self._publish_refcount()
            shutil.rmtree(_MODULES / name)
            uevents.send("remove", f"/module/{name}", "module")

    def set_modeset(self, enabled: bool) -> None:
        self._modeset = enabled
        write_atomically(_MODULES / "nvidia_drm/parameters/modeset", b"Y\n" if enabled else b"N\n")

    def users(self) -> list[int]:
        return sorted({client.pid for client in self._clients})

    def make_device_nodes(self, dev: Path) -> None:
        """What nvidia-modprobe does. The kernel itself never makes or deletes a node."""
        make_device_node(dev / "nvidiactl", NVIDIA_MAJOR, 255)
        for card in self.cards:
            if card.minor is not None:
                make_device_node(dev / f"nvidia{card.minor}", NVIDIA_MAJOR, card.minor)
        if "nvidia_uvm" in self.modules:
            make_device_node(dev / "nvidia-uvm", procfs.UVM_MAJOR, 0)
            make_device_node(dev / "nvidia-uvm-tools", procfs.UVM_MAJOR, 1)

    def _register_driver(self, version: str, uevents: Uevents) -> None:
        write_atomically(procfs.DRIVER / "version", procfs.version(version).encode())
        write_atomically(procfs.DRIVER / "params", procfs.PARAMS.encode())
        pci.register_driver("nvidia")
        for card in self.cards:
            if card.awaits_driver:
                self.bind(card, uevents)
        uevents.send("add", "/bus/pci/drivers/nvidia", "drivers")

    def _unregister_driver(self, uevents: Uevents) -> None:
        for card in self.cards:
            if card.minor is not None:
                self.forget(card)
                card.functions[0].unbind(uevents)
        shutil.rmtree(procfs.DRIVER)
        pci.unregister_driver("nvidia")
        uevents.send("remove", "/bus/pci/drivers/nvidia", "drivers")

    def _refcount(self) -> int:
        dependent_modules = len(self.modules) - 1
        unbinding = sum(card.minor is not None and card.functions[0].unbinding for card in self.cards)
        opens = sum(len(card.holders) for card in self.cards)
        return dependent_modules + len(self._clients) + opens + unbinding

    def _publish_refcount(self) -> None:
        if "nvidia" in self.modules:
            write_atomically(_MODULES / "nvidia/refcnt", f"{self._refcount()}\n".encode())

    def _publish_majors(self) -> None:
        procfs.write_devices(nvidia="nvidia" in self.modules, uvm="nvidia_uvm" in self.modules)

    def _publish_information(self, card: Card) -> None:
        assert card.minor is not None
        uuid = card.uuid if card.initialised else None
        text = procfs.information(card.model.name, card.address, card.minor, uuid)
        write_atomically(procfs.DRIVER / "gpus" / card.address / "information", text.encode())


def _describe_process(pid: int) -> str:
    try:
        return f"{Path(f'/proc/{pid}/comm').read_text().strip()} (pid {pid} on the node)"
    except OSError:
        return f"pid {pid} on the node"
