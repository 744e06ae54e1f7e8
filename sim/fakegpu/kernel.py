"""One node's GPUs and NVIDIA modules. Every change shows in sysfs and procfs before its uevent is sent."""

import errno
import itertools
import os
import re
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

from fakegpu import pci, procfs
from fakegpu.files import make_device_node, write_atomically
from fakegpu.model import MODELS, NVIDIA_MAJOR, NVIDIA_VENDOR, Gpu, HangPoint, Model, OtherDriver, SimError
from fakegpu.uevents import Uevents

_MODULES = pci.SYS / "module"
_FIRST_GPU_BUS = 0x3B


@dataclass(eq=False)
class Client:
    """An open file on the driver. `pid` is as the lab sees it."""

    pid: int


@dataclass(eq=False)
class Card:
    serial: int
    uuid: str
    model: Model
    functions: list[pci.Function]
    bars_assigned: bool
    minor: int | None = None
    initialised: bool = False
    persistence: bool = False
    warm_at: float = 0.0
    holders: list[Client] = field(default_factory=list)
    opens: int = 0
    cold_starts: int = 0
    lost: bool = False
    hang: HangPoint | None = None
    fault: int = 0

    @property
    def address(self) -> str:
        return self.functions[0].address

    @property
    def awaits_driver(self) -> bool:
        return self.functions[0].driver is None and self.bars_assigned and not self.lost

    def snapshot(self) -> Gpu:
        return Gpu(
            uuid=self.uuid,
            address=self.address,
            model=self.model.name,
            driver=self.functions[0].driver,
            minor=self.minor,
            bound_at=self.functions[0].bound_at,
            opens=self.opens,
            cold_starts=self.cold_starts,
            holders=[client.pid for client in self.holders],
            persistence=self.persistence,
            lost=self.lost,
            hang=self.hang,
            fault=self.fault,
        )


class Kernel:
    def __init__(self) -> None:
        self.cards: list[Card] = []
        # The version of each loaded module.
        self.modules: dict[str, str] = {}
        self.modprobe_calls: list[str] = []
        self.cold_start_seconds = 0.0
        self.persistence_error = 0
        self._clients: set[Client] = set()
        self._serials = itertools.count(1)
        pci.populate_mainboard()
        self._publish_majors()

    def find(self, name: str) -> Card:
        """By address, by UUID, or by a unique start of one."""
        exact = [card for card in self.cards if name.lower() in (card.address, card.uuid.lower())]
        matches = exact or [card for card in self.cards if card.uuid.startswith(name)]
        if len(matches) != 1:
            known = ", ".join(card.address for card in self.cards) or "none"
            raise SimError(f"{'several GPUs match' if matches else 'no GPU is'} '{name}'; there are: {known}")
        return matches[0]

    def plug(
        self,
        address: str | None,
        uuid: str | None,
        model: str,
        numa_node: int,
        driver: OtherDriver | None,
        bars_assigned: bool,
        audio: bool,
        silent: bool,
    ) -> Card:
        if model not in MODELS:
            raise SimError(f"unknown model '{model}'; choose from {', '.join(MODELS)}")
        kind, address, uuid = MODELS[model], self._free_address(address), self._free_uuid(uuid)
        functions = [pci.Function(address, NVIDIA_VENDOR, kind.device_id, kind.pci_class, numa_node)]
        if audio:
            functions.append(pci.Function(address[:-1] + "1", NVIDIA_VENDOR, 0x10EF, 0x040300, numa_node))
        card = Card(next(self._serials), uuid, kind, functions, bars_assigned)
        self.cards.append(card)
        self.cards.sort(key=lambda each: each.address)

        with Uevents(silent) as uevents:
            for function in functions:
                function.add(uevents)
            if not bars_assigned:
                return card
            for function in functions:
                function.assign_bars()
            if driver:
                functions[0].bind(driver, uevents)
            elif "nvidia" in self.modules:
                self._bind(card, uevents)
            if audio:
                functions[1].bind("snd_hda_intel", uevents)
        return card

    def pull(self, card: Card, silent: bool) -> None:
        self.cards.remove(card)
        self._forget(card)
        with Uevents(silent) as uevents:
            for function in reversed(card.functions):
                function.remove(uevents)

    def lose(self, card: Card) -> None:
        card.lost = True
        for function in card.functions:
            function.stop_answering()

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
                raise _os_error(errno.EINVAL)
        elif not any(card.awaits_driver for card in self.cards):
            raise _os_error(errno.ENODEV)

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
            raise _os_error(errno.EBUSY)
        del self.modules[name]
        with Uevents() as uevents:
            if name == "nvidia":
                self._unregister_driver(uevents)
            self._publish_majors()
            self._publish_refcount()
            shutil.rmtree(_MODULES / name)
            uevents.send("remove", f"/module/{name}", "module")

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
        for card in self.cards:
            if card.awaits_driver:
                self._bind(card, uevents)
        uevents.send("add", "/bus/pci/drivers/nvidia", "drivers")

    def _unregister_driver(self, uevents: Uevents) -> None:
        for card in self.cards:
            if card.minor is not None:
                self._forget(card)
                card.functions[0].unbind(uevents)
        shutil.rmtree(procfs.DRIVER)
        (pci.BUS / "drivers/nvidia").rmdir()
        uevents.send("remove", "/bus/pci/drivers/nvidia", "drivers")

    def _bind(self, card: Card, uevents: Uevents) -> None:
        taken = {other.minor for other in self.cards}
        card.minor = next(minor for minor in itertools.count() if minor not in taken)
        self._publish_information(card)
        card.functions[0].bind("nvidia", uevents)

    def _forget(self, card: Card) -> None:
        if card.minor is not None:
            shutil.rmtree(procfs.DRIVER / "gpus" / card.address)
        card.minor, card.initialised, card.persistence = None, False, False

    def _free_address(self, wanted: str | None) -> str:
        taken = set(os.listdir(pci.BUS / "devices"))
        if wanted is None:
            for bus in range(_FIRST_GPU_BUS, 0x100):
                if (address := f"0000:{bus:02x}:00.0") not in taken:
                    return address
            raise SimError("every slot is taken")
        if not re.fullmatch(r"[0-9a-f]{4,5}:[0-9a-f]{2}:[01][0-9a-f]\.0", wanted.lower()):
            raise SimError(f"'{wanted}' is not a GPU's PCI address, such as 0000:3b:00.0")
        if wanted.lower() in taken:
            raise SimError(f"there is already a device at {wanted}")
        return wanted.lower()

    def _free_uuid(self, wanted: str | None) -> str:
        if wanted is None:
            return "GPU-" + "-".join(os.urandom(length).hex() for length in (4, 2, 2, 2, 6))
        if not re.fullmatch(r"GPU-[0-9A-Za-z-]{1,91}", wanted):
            raise SimError(f"'{wanted}' is not a UUID: GPU- followed by letters, digits and dashes")
        if any(card.uuid == wanted for card in self.cards):
            raise SimError(f"{wanted} is already plugged in")
        return wanted

    def _refcount(self) -> int:
        dependent_modules = len(self.modules) - 1
        return dependent_modules + len(self._clients) + sum(len(card.holders) for card in self.cards)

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


def _os_error(code: int) -> OSError:
    return OSError(code, os.strerror(code))
