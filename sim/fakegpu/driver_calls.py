"""What the fake NVML and modprobe ask of the kernel.

A request is one packet of words. A reply is a decimal status and then words, its numbers in hexadecimal.

    init VERSION             NVML status, then "serial minor domain bus slot" for each GPU
    open SERIAL              NVML status; the GPU is held until the connection closes
    query SERIAL             NVML status, device ID, subsystem ID, MiB, compute capability, mode, UUID, name
    persistence 0|1 SERIAL   NVML status
    modprobe WORDS           0; only recorded
    insmod NAME VERSION      errno
    rmmod NAME               errno
"""

import time
from collections.abc import Generator

from fakegpu.kernel import Card, Client, Kernel
from fakegpu.model import NVIDIA_VENDOR

_DRIVER_NOT_LOADED = 9
_GPU_IS_LOST = 15
_VERSION_MISMATCH = 18

# A call that must wait yields the time at which to resume it, or None for "when something has changed".
Call = Generator[float | None, None, str]


def serve(kernel: Kernel, client: Client, request: str) -> Call:
    match request.split():
        case ["init", version]:
            return _init(kernel, client, version)
        case ["open", serial]:
            return (yield from _open(kernel, client, serial))
        case ["query", serial]:
            card = yield from _reach(kernel, serial)
            return _describe(card) if isinstance(card, Card) else str(card)
        case ["persistence", mode, serial]:
            card = yield from _reach(kernel, serial)
            return _set_persistence(kernel, card, mode == "1") if isinstance(card, Card) else str(card)
        case ["modprobe", *words]:
            kernel.modprobe_calls.append(" ".join(words))
            return "0"
        case ["insmod", name, version]:
            kernel.insert_module(name, version)
            return "0"
        case ["rmmod", name]:
            kernel.remove_module(name)
            return "0"
    return "-1"


def _init(kernel: Kernel, client: Client, version: str) -> str:
    if "nvidia" not in kernel.modules:
        return str(_DRIVER_NOT_LOADED)
    if kernel.modules["nvidia"] != version:
        return str(_VERSION_MISMATCH)
    kernel.attach(client)
    listing = [
        f"{card.serial:x} {card.minor:x} {card.address[:-2].replace(':', ' ')}"
        for card in kernel.cards
        if card.minor is not None
    ]
    return " ".join(["0", *listing])


def _present(kernel: Kernel, serial: str) -> Card | None:
    return next((card for card in kernel.cards if card.serial == int(serial, 16) and not card.lost), None)


def _open(kernel: Kernel, client: Client, serial: str) -> Call:
    if card := _present(kernel, serial):
        kernel.open(card, client)
    while card := _present(kernel, serial):
        if card.hang == "open":
            yield None
        elif time.monotonic() < card.warm_at:
            yield card.warm_at
        else:
            kernel.finish_initialising(card)
            return "0"
    return str(_GPU_IS_LOST)


def _reach(kernel: Kernel, serial: str) -> Generator[None, None, Card | int]:
    """The card once it answers, or the NVML error that it gives."""
    while card := _present(kernel, serial):
        if card.hang != "query":
            return card.fault or card
        yield None
    return _GPU_IS_LOST


def _describe(card: Card) -> str:
    numbers = (
        card.model.device_id << 16 | NVIDIA_VENDOR,
        card.functions[0].subsystem_device << 16 | NVIDIA_VENDOR,
        card.model.memory_mib,
        *card.model.compute_capability,
        card.persistence,
    )
    return " ".join(["0", *(f"{number:x}" for number in numbers), card.uuid, card.model.name])


def _set_persistence(kernel: Kernel, card: Card, enabled: bool) -> str:
    if not kernel.persistence_error:
        card.persistence = enabled
    return str(kernel.persistence_error)
