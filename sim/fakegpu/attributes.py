"""What reading and writing each control file under /sys/bus/pci does."""

import errno

from fakegpu import linux
from fakegpu.bus import Bus
from fakegpu.waiting import Waiting


class BusAttributes:
    """A name is ATTRIBUTE@OWNER, the owner being an address, a driver or the bus."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    def is_readable(self, name: str) -> bool:
        return name.startswith(("driver_override@", "power@"))

    def show(self, name: str) -> str:
        match name.split("@"):
            case ["driver_override", address]:
                return f"{self._bus.function_at(address).driver_override or '(null)'}\n"
            case ["power", address] if address in self._bus.slots:
                return f"{self._bus.slots[address].powered:d}\n"
        raise linux.error(errno.ENODEV)

    def store(self, name: str, text: str) -> Waiting[None]:
        bus, value = self._bus, text.removesuffix("\n")
        match name.split("@"):
            case ["rescan", _]:
                if _number(value):
                    yield from bus.rescan()
            case ["drivers_probe", _]:
                yield from bus.probe(bus.function_at(value))
            case ["bind", driver]:
                yield from bus.bind(bus.function_at(value), driver)
            case ["unbind", driver]:
                yield from bus.unbind(bus.function_at(value), driver)
            case ["remove", address]:
                if _number(value):
                    yield from bus.remove(bus.function_at(address))
            case ["driver_override", address]:
                bus.function_at(address).driver_override = value or None
            case ["power", address] if address in bus.slots:
                if _number(value) > 1:
                    raise linux.error(errno.EINVAL)
                yield from bus.set_power(bus.slots[address], on=_number(value) == 1)
            case _:
                raise linux.error(errno.ENODEV)


def _number(value: str) -> int:
    if not (value.isascii() and value.isdigit()):
        raise linux.error(errno.EINVAL)
    return int(value)
