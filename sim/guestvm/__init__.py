"""A virtual machine in the lab, for what only a real kernel and real PCIe hot-plug can show."""

from guestvm.guest import Guest, unavailable

__all__ = ["Guest", "unavailable"]
