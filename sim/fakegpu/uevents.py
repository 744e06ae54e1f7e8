"""Real uevents: the kernel passes on what root hands it, to the listeners of one network namespace."""

import os
import socket
import struct
from collections.abc import Mapping
from contextlib import suppress

from fakegpu import linux

_NETLINK_KOBJECT_UEVENT = 15
_NLMSG_MIN_TYPE = 16
_NLM_F_REQUEST = 1
_HEADER = struct.Struct("=IHHII")


class Uevents:
    """Sends to the node and to each of its pods, as hardware would. Use one for each burst of events."""

    def __init__(self, silent: bool = False) -> None:
        self._sockets = [] if silent else _socket_per_namespace()

    def __enter__(self) -> "Uevents":
        return self

    def __exit__(self, *exception: object) -> None:
        # A socket that stayed open would keep a finished pod's namespace alive.
        for netlink in self._sockets:
            netlink.close()

    def send(self, action: str, devpath: str, subsystem: str, keys: Mapping[str, str] | None = None) -> None:
        variables = {"ACTION": action, "DEVPATH": devpath, "SUBSYSTEM": subsystem, **(keys or {})}
        event = f"{action}@{devpath}\0" + "".join(f"{key}={value}\0" for key, value in variables.items())
        header = _HEADER.pack(_HEADER.size + len(event), _NLMSG_MIN_TYPE, _NLM_F_REQUEST, 0, 0)
        for netlink in self._sockets:
            netlink.sendto(header + event.encode(), (0, 0))


def _socket_per_namespace() -> list[socket.socket]:
    sockets: dict[str, socket.socket] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        link = f"/proc/{pid}/ns/net"
        # The process may end at any moment.
        with suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            if os.readlink(link) in sockets:
                continue
            with open(link, "rb") as namespace, linux.visiting(namespace.fileno(), "net"):
                name = os.readlink("/proc/self/ns/net")
                if name not in sockets:
                    sockets[name] = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_KOBJECT_UEVENT)
    return list(sockets.values())
