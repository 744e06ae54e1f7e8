"""The kernel's end of the control socket: one method for each request of client.Gpus, which explains them."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from fakegpu.files import make_device_node
from fakegpu.installer import Installation, install_toolkit
from fakegpu.kernel import Card, Client, Kernel
from fakegpu.model import NVIDIA_MAJOR, Gpu, HangPoint, Layout, SimError


class Transport(Protocol):
    def listen_under(self, dev: Path) -> None:
        """Makes the driver reachable through another /dev directory."""

    def adopt(self, pid: int) -> Client:
        """A client that lasts as long as the process does."""


class Control:
    def __init__(self, kernel: Kernel, transport: Transport) -> None:
        self._kernel = kernel
        self._transport = transport
        self._installation: Installation | None = None

    def plug(self, **options: Any) -> Gpu:
        return self._kernel.plug(**options).snapshot()

    def pull(self, gpu: str, silent: bool, surprise: bool) -> None:
        if surprise:
            self._kernel.lose(self._kernel.find(gpu))
        else:
            self._kernel.pull(self._kernel.find(gpu), silent)

    def get(self, gpu: str) -> Gpu:
        return self._kernel.find(gpu).snapshot()

    def all(self) -> list[Gpu]:
        return [card.snapshot() for card in self._kernel.cards]

    def hold(self, gpu: str) -> int:
        card = self._kernel.find(gpu)
        node = self._reference_node(card)
        holder = subprocess.Popen(["sleep", "infinity"], pass_fds=[node], start_new_session=True)
        os.close(node)
        client = self._transport.adopt(holder.pid)
        self._kernel.attach(client)
        self._kernel.open(card, client)
        self._kernel.finish_initialising(card)
        return client.pid

    def hang(self, gpu: str, at: HangPoint | None) -> None:
        if at not in ("open", "query", None):
            raise SimError(f"a GPU hangs at 'open' or at 'query', not at '{at}'")
        self._kernel.find(gpu).hang = at

    def fault(self, gpu: str, code: int) -> None:
        self._kernel.find(gpu).fault = code

    def configure(self, cold_start_seconds: float | None, persistence_error: int | None) -> None:
        if cold_start_seconds is not None:
            self._kernel.cold_start_seconds = cold_start_seconds
        if persistence_error is not None:
            self._kernel.persistence_error = persistence_error

    def modprobe_calls(self) -> list[str]:
        return self._kernel.modprobe_calls

    def install_driver(
        self, layout: Layout, version: str, old_nvml: bool, load: bool, device_nodes: bool, toolkit: bool
    ) -> None:
        if device_nodes and not load:
            raise SimError("device nodes can be made only if the modules are loaded too")
        self._installation = Installation(layout, version, old_nvml)
        if toolkit:
            install_toolkit()
        self._installation.write_files()
        self._transport.listen_under(self._installation.dev)
        if load:
            self.load_driver(device_nodes)
        self._installation.publish()

    def load_driver(self, device_nodes: bool) -> None:
        try:
            self._kernel.insert_module("nvidia_uvm", self._installed().version)
        except OSError as error:
            raise SimError(
                f"cannot load the modules ({error.strerror}): they need a GPU that is free to bind, "
                "and no other version loaded"
            ) from None
        if device_nodes:
            self.make_device_nodes()

    def unload_driver(self) -> None:
        if users := self._kernel.users():
            raise SimError(f"the driver is in use by process {', '.join(map(str, users))}")
        self._kernel.remove_module("nvidia_uvm")
        self._kernel.remove_module("nvidia")

    def replace_libraries(self, version: str) -> None:
        replace(self._installed(), version=version).write_libraries()

    def make_device_nodes(self) -> None:
        if "nvidia" not in self._kernel.modules:
            raise SimError("the modules are not loaded")
        self._kernel.make_device_nodes(self._installed().dev)

    def _installed(self) -> Installation:
        if self._installation is None:
            raise SimError("no driver is installed")
        return self._installation

    def _reference_node(self, card: Card) -> int:
        """An O_PATH descriptor for the GPU, through a node of its own if nobody has made the usual one."""
        if card.minor is None or card.lost:
            raise SimError(f"{card.address} cannot be opened: it is lost, or nvidia is not its driver")
        usual = self._installed().dev / f"nvidia{card.minor}"
        if usual.is_char_device() and usual.stat().st_rdev == os.makedev(NVIDIA_MAJOR, card.minor):
            return os.open(usual, os.O_PATH)
        private = Path("/dev/.gpusim", usual.name)
        make_device_node(private, NVIDIA_MAJOR, card.minor)
        node = os.open(private, os.O_PATH)
        private.unlink()
        return node
