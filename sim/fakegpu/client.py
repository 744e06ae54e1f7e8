"""Works one node's simulated GPUs. Each call returns once its effects are visible and its uevents sent."""

import json
import socket
from pathlib import Path
from typing import Any

from fakegpu.model import DEFAULT_DRIVER_VERSION, DEFAULT_MODEL, Gpu, HangPoint, Layout, OtherDriver, SimError
from fakegpu.paths import CONTROL_SOCKET

_MAX_REPLY = 1 << 18


class Gpus:
    """Wherever a GPU is wanted, its address, its UUID or a unique start of that will also do."""

    def __init__(self, node_root: Path) -> None:
        self._socket = node_root / "dev" / CONTROL_SOCKET

    def plug(
        self,
        *,
        address: str | None = None,
        uuid: str | None = None,
        model: str = DEFAULT_MODEL,
        numa_node: int = 0,
        driver: OtherDriver | None = None,
        bars_assigned: bool = True,
        audio: bool = False,
        silent: bool = False,
    ) -> Gpu:
        """Adds a GPU, by default in the first free slot. nvidia binds it if loaded, unless `driver` does."""
        return Gpu(
            **self._call(
                "plug",
                address=address,
                uuid=uuid,
                model=model,
                numa_node=numa_node,
                driver=driver,
                bars_assigned=bars_assigned,
                audio=audio,
                silent=silent,
            )
        )

    def pull(self, gpu: Gpu | str, *, silent: bool = False, surprise: bool = False) -> None:
        """`silent` sends no uevents. After a `surprise` the kernel still lists the GPU, which is gone."""
        self._call("pull", gpu=_name(gpu), silent=silent, surprise=surprise)

    def get(self, gpu: Gpu | str) -> Gpu:
        """The GPU as it is now."""
        return Gpu(**self._call("get", gpu=_name(gpu)))

    def all(self) -> list[Gpu]:
        return [Gpu(**fields) for fields in self._call("all")]

    def hold(self, gpu: Gpu | str) -> int:
        """Starts a process on the node that keeps the GPU open until it is killed, and returns its ID."""
        return int(self._call("hold", gpu=_name(gpu)))

    def hang(self, gpu: Gpu | str, at: HangPoint | None = "open") -> None:
        """Blocks whoever opens the GPU (inside nvmlInit) or queries it. None lets them go on."""
        self._call("hang", gpu=_name(gpu), at=at)

    def fault(self, gpu: Gpu | str, code: int) -> None:
        """Makes every NVML call on the GPU return `code`. 0 mends it."""
        self._call("fault", gpu=_name(gpu), code=code)

    def configure(
        self, *, cold_start_seconds: float | None = None, persistence_error: int | None = None
    ) -> None:
        """Sets what opening a cold GPU costs, and the NVML code that setting persistence mode returns."""
        self._call("configure", cold_start_seconds=cold_start_seconds, persistence_error=persistence_error)

    def modprobe_calls(self) -> list[str]:
        """What modprobe has been run for, failures included, such as ["nvidia", "nvidia-uvm"]."""
        return list(self._call("modprobe_calls"))

    def install_driver(
        self,
        layout: Layout = "host",
        *,
        version: str = DEFAULT_DRIVER_VERSION,
        old_nvml: bool = False,
        load: bool = False,
        device_nodes: bool = False,
        toolkit: bool = False,
    ) -> None:
        self._call(
            "install_driver",
            layout=layout,
            version=version,
            old_nvml=old_nvml,
            load=load,
            device_nodes=device_nodes,
            toolkit=toolkit,
        )

    def load_driver(self, *, device_nodes: bool = False) -> None:
        """Loads nvidia and nvidia_uvm. As on real hardware, that fails on a node without a GPU."""
        self._call("load_driver", device_nodes=device_nodes)

    def unload_driver(self) -> None:
        self._call("unload_driver")

    def replace_libraries(self, version: str) -> None:
        """Leaves the modules as they are, like a package upgrade before the reboot."""
        self._call("replace_libraries", version=version)

    def make_device_nodes(self) -> None:
        """Makes the control nodes, and one for each GPU that is bound now."""
        self._call("make_device_nodes")

    def _call(self, method: str, **arguments: object) -> Any:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
            connection.connect(str(self._socket))
            connection.send(json.dumps([method, arguments]).encode())
            packet = connection.recv(_MAX_REPLY)
        if not packet:
            raise SimError("the node's simulated kernel has died; see its kernel.log")
        reply = json.loads(packet)
        if "error" in reply:
            raise SimError(reply["error"])
        return reply["result"]


def _name(gpu: Gpu | str) -> str:
    return gpu.uuid if isinstance(gpu, Gpu) else gpu
