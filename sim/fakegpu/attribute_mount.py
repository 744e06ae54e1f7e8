"""One folder of files that behave like sysfs attributes. A write is answered when its work is done."""

import errno
import itertools
import os
import stat
import struct
from functools import partial
from pathlib import Path
from typing import Protocol

from fakegpu import linux
from fakegpu.fuse import ATTRIBUTES, DIRECT_IO, PAGE, Mount, Op
from fakegpu.waiting import Scheduler, Waiting

_TRANSFER = struct.Struct("=8xQI20x")  # offset, size
_ROOT = 1


class Attributes(Protocol):
    def is_readable(self, name: str) -> bool: ...

    def show(self, name: str) -> str: ...

    def store(self, name: str, text: str) -> Waiting[None]: ...


class AttributeMount(Mount):
    """Every name exists in it, and none is listed: it is reached through symbolic links."""

    def __init__(self, target: Path, attributes: Attributes, scheduler: Scheduler) -> None:
        super().__init__(target, stat.S_IFDIR)
        self._attributes = attributes
        self._scheduler = scheduler
        self._names: list[str] = []
        self._lookups = itertools.count(1)

    def answer(self, opcode: int, request: int, node: int, body: bytes) -> bytes | None:
        match opcode:
            case Op.LOOKUP:
                found = self._new_node(os.fsdecode(body.rstrip(b"\0")))
                return struct.pack("=Q32x", found) + self._stat(found)
            case Op.GETATTR:
                return bytes(16) + self._stat(node)
            case Op.OPEN:
                (flags,) = struct.unpack_from("=I", body)
                if flags & os.O_ACCMODE != os.O_WRONLY and not self._attributes.is_readable(self._name(node)):
                    raise linux.error(errno.EACCES)
                return struct.pack("=8xI4x", DIRECT_IO)
            case Op.READ:
                offset, size = _TRANSFER.unpack_from(body)
                return self._attributes.show(self._name(node)).encode()[offset : offset + size]
            case Op.WRITE:
                self._scheduler.start(self._write(node, body[_TRANSFER.size :]), partial(self.reply, request))
                return None
            case Op.OPENDIR:
                return bytes(16)
            case Op.READDIR | Op.RELEASE | Op.RELEASEDIR:
                return b""
        return super().answer(opcode, request, node, body)

    def _write(self, node: int, data: bytes) -> Waiting[bytes]:
        yield from self._attributes.store(self._name(node), data.decode(errors="replace"))
        return struct.pack("=I4x", len(data))

    def _new_node(self, name: str) -> int:
        """FUSE locks an inode for a write and sysfs does not, so each look-up gets an inode of its own."""
        if name not in self._names:
            self._names.append(name)
        return next(self._lookups) << 32 | self._names.index(name)

    def _name(self, node: int) -> str:
        return self._names[node & 0xFFFFFFFF]

    def _stat(self, node: int) -> bytes:
        if node == _ROOT:
            return ATTRIBUTES.pack(node, 0, stat.S_IFDIR | 0o755, 2)
        permissions = 0o644 if self._attributes.is_readable(self._name(node)) else 0o200
        return ATTRIBUTES.pack(node, PAGE, stat.S_IFREG | permissions, 1)
