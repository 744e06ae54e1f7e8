"""The lab's network: a bridge, a veth for each node, and routes. The ranges are reserved for examples."""

from dataclasses import dataclass

from gpulab.machine import Machine
from gpulab.support import run

API_ADDRESS = "192.0.2.1"
SERVICE_RANGE = "198.51.100.0/24"
# The bridge has the kubernetes Service's address too, so pods reach the API server without kube-proxy.
API_SERVICE_ADDRESS = "198.51.100.1"
SLOTS = range(1, 245)

_BRIDGE = "lab0"


def create_bridge() -> None:
    # Without a hardware address of its own, a bridge changes it as ports come and go.
    _ip(
        f"link add {_BRIDGE} address 02:00:00:00:01:00 up type bridge",
        f"address add {API_ADDRESS}/24 dev {_BRIDGE}",
        f"address add {API_SERVICE_ADDRESS}/32 dev {_BRIDGE}",
    )
    with open("/proc/sys/net/ipv4/ip_forward", "w") as forwarding:
        forwarding.write("1")


def delete_bridge() -> None:
    _ip(f"link delete {_BRIDGE}")


@dataclass(frozen=True)
class Port:
    """One node's place. The next node in a slot has the same addresses, so no ARP entry goes stale."""

    slot: int

    @property
    def address(self) -> str:
        return f"192.0.2.{10 + self.slot}"

    @property
    def pod_range(self) -> str:
        return f"198.18.{self.slot}.0/24"

    def connect(self, machine: Machine) -> None:
        _ip(
            f"link add node{self.slot} up master {_BRIDGE} type veth "
            f"peer name eth0 address 02:00:00:00:00:{self.slot:02x} netns {machine.pid}",
            f"route replace {self.pod_range} via {self.address}",
        )
        commands = [
            "link set lo up",
            "link set eth0 up",
            f"address add {self.address}/24 dev eth0",
            f"route add default via {API_ADDRESS}",
        ]
        run(["nsenter", f"--net=/proc/{machine.pid}/ns/net", "ip", "-batch", "-"], "\n".join(commands))

    def disconnect(self) -> None:
        # The kernel deletes a dead node's veth too, but in its own time.
        run(["ip", "link", "delete", f"node{self.slot}"], check=False)


def _ip(*commands: str) -> None:
    run(["ip", "-batch", "-"], "\n".join(commands))
