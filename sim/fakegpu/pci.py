"""A PCI function as sysfs shows it, and the uevents that go with each change."""

import shutil
import struct
import time
from dataclasses import dataclass
from pathlib import Path

from fakegpu.files import write_atomically
from fakegpu.uevents import Uevents

SYS = Path("/sys")
BUS = SYS / "bus/pci"

_CONFIG_SIZE = 256
_RESOURCE_LINES = 13
_MEMORY_32 = 0x40200
_MEMORY_64_PREFETCHABLE = 0x14220C


@dataclass
class Function:
    address: str
    vendor: int
    device: int
    pci_class: int
    numa_node: int = -1
    subsystem_device: int = 0x12A2
    driver: str | None = None
    bound_at: float | None = None

    @property
    def devpath(self) -> str:
        domain, bus, _ = self.address.split(":")
        return f"/devices/pci{domain}:{bus}/{self.address}"

    @property
    def directory(self) -> Path:
        return SYS / self.devpath[1:]

    def add(self, uevents: Uevents) -> None:
        """The function appears whole, and as yet without its BARs."""
        staging = self.directory.with_name(f".{self.address}")
        staging.mkdir(parents=True)
        attributes = {
            "vendor": f"{self.vendor:#06x}",
            "device": f"{self.device:#06x}",
            "class": f"{self.pci_class:#08x}",
            "revision": "0xa1",
            "subsystem_vendor": f"{self.vendor:#06x}",
            "subsystem_device": f"{self.subsystem_device:#06x}",
            "numa_node": str(self.numa_node),
            "modalias": self._uevent_keys()["MODALIAS"],
        }
        for name, value in attributes.items():
            (staging / name).write_text(value + "\n")
        (staging / "uevent").write_text(self._uevent_file())
        (staging / "resource").write_text(_resource_file({}))
        (staging / "config").write_bytes(self._config_space())
        (staging / "subsystem").symlink_to("../../../bus/pci")
        staging.rename(self.directory)
        (BUS / "devices" / self.address).symlink_to(f"../../..{self.devpath}")
        uevents.send("add", self.devpath, "pci", self._uevent_keys())

    def assign_bars(self) -> None:
        _, bus, rest = self.address.split(":")
        window = 0x380000000000 + (int(bus, 16) << 36) + (int(rest[-1]) << 32)
        bars = {0: (0x80000000 + (int(bus, 16) % 112 << 24), 16 << 20, _MEMORY_32)}
        if self.pci_class >> 16 == 0x03:
            bars[1] = (window, 256 << 20, _MEMORY_64_PREFETCHABLE)
            bars[3] = (window + (256 << 20), 32 << 20, _MEMORY_64_PREFETCHABLE)
        write_atomically(self.directory / "resource", _resource_file(bars).encode())

    def bind(self, driver: str, uevents: Uevents) -> None:
        self.driver = driver
        (BUS / "drivers" / driver).mkdir(exist_ok=True)
        (BUS / "drivers" / driver / self.address).symlink_to(f"../../../..{self.devpath}")
        (self.directory / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
        write_atomically(self.directory / "uevent", self._uevent_file().encode())
        self.bound_at = time.monotonic()
        uevents.send("bind", self.devpath, "pci", self._uevent_keys())

    def unbind(self, uevents: Uevents) -> None:
        if self.driver is None:
            return
        (self.directory / "driver").unlink()
        (BUS / "drivers" / self.driver / self.address).unlink()
        self.driver = None
        write_atomically(self.directory / "uevent", self._uevent_file().encode())
        # The kernel leaves the alias out, or udev would load the driver again.
        keys = {key: value for key, value in self._uevent_keys().items() if key != "MODALIAS"}
        uevents.send("unbind", self.devpath, "pci", keys)

    def remove(self, uevents: Uevents) -> None:
        self.unbind(uevents)
        (BUS / "devices" / self.address).unlink()
        shutil.rmtree(self.directory.rename(self.directory.with_name(f".{self.address}")))
        uevents.send("remove", self.devpath, "pci", self._uevent_keys())

    def stop_answering(self) -> None:
        """Only the configuration space is read live; every other file keeps its cached value."""
        with open(self.directory / "config", "r+b") as config:
            config.write(b"\xff" * _CONFIG_SIZE)

    def _config_space(self) -> bytes:
        config = bytearray(_CONFIG_SIZE)
        memory_and_bus_master, revision = 0x0006, 0xA1
        header = self.vendor, self.device, memory_and_bus_master, 0, self.pci_class << 8 | revision
        struct.pack_into("<HHHHI", config, 0, *header)
        struct.pack_into("<HH", config, 0x2C, self.vendor, self.subsystem_device)
        return bytes(config)

    def _uevent_keys(self) -> dict[str, str]:
        base, sub, interface = self.pci_class.to_bytes(3, "big")
        return {
            **({"DRIVER": self.driver} if self.driver else {}),
            "PCI_CLASS": f"{self.pci_class:04X}",
            "PCI_ID": f"{self.vendor:04X}:{self.device:04X}",
            "PCI_SUBSYS_ID": f"{self.vendor:04X}:{self.subsystem_device:04X}",
            "PCI_SLOT_NAME": self.address,
            "MODALIAS": f"pci:v{self.vendor:08X}d{self.device:08X}sv{self.vendor:08X}"
            f"sd{self.subsystem_device:08X}bc{base:02X}sc{sub:02X}i{interface:02X}",
        }

    def _uevent_file(self) -> str:
        return "".join(f"{key}={value}\n" for key, value in self._uevent_keys().items())


def _resource_file(bars: dict[int, tuple[int, int, int]]) -> str:
    lines = [(0, 0, 0)] * _RESOURCE_LINES
    for index, (start, size, flags) in bars.items():
        lines[index] = (start, start + size - 1, flags)
    return "".join(f"{start:#018x} {end:#018x} {flags:#018x}\n" for start, end, flags in lines)


def populate_mainboard() -> None:
    """What a server has without any GPU. The management VGA is there to be mistaken for one."""
    for name in ("devices", "drivers", "slots"):
        (BUS / name).mkdir()
    mainboard = [
        (Function("0000:00:00.0", 0x8086, 0x2020, 0x060000), None),
        (Function("0000:01:00.0", 0x8086, 0x1521, 0x020000), "igb"),
        (Function("0000:02:00.0", 0x144D, 0xA808, 0x010802), "nvme"),
        (Function("0000:03:00.0", 0x1A03, 0x2000, 0x030000), "ast"),
    ]
    with Uevents(silent=True) as uevents:
        for function, driver in mainboard:
            function.add(uevents)
            if driver:
                function.assign_bars()
                function.bind(driver, uevents)
