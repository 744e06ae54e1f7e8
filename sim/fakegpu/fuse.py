"""Just enough of the FUSE protocol (linux/fuse.h) for one folder of files that behave like sysfs attributes.

A write is answered when its work is done. Until then the kernel keeps the writer, even through SIGKILL. If
this process dies, the connection is aborted and every writer goes free. It must never touch the mount itself.
"""

import errno
import itertools
import os
import stat
import struct
from contextlib import suppress
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Protocol

from fakegpu import linux
from fakegpu.waiting import Scheduler, Waiting

_REQUEST = struct.Struct("=IIQQ16x")  # length, opcode, request ID, node ID
_REPLY = struct.Struct("=IiQ")  # length, negative errno, request ID
_TRANSFER = struct.Struct("=8xQI20x")  # offset, size
_ATTRIBUTES = struct.Struct("=QQ44xII20x")  # inode, size, mode, links
_STATFS = struct.Struct("=40xII32x")  # block size, longest name

_VERSION = 7, 23
_ATOMIC_O_TRUNC = 1 << 3
_DIRECT_IO = 1
_ROOT = 1
_PAGE = 4096


class _Op(IntEnum):
    LOOKUP = 1
    FORGET = 2
    GETATTR = 3
    OPEN = 14
    READ = 15
    WRITE = 16
    STATFS = 17
    RELEASE = 18
    INIT = 26
    OPENDIR = 27
    READDIR = 28
    RELEASEDIR = 29
    INTERRUPT = 36
    BATCH_FORGET = 42


class Attributes(Protocol):
    def is_readable(self, name: str) -> bool: ...

    def show(self, name: str) -> str: ...

    def store(self, name: str, text: str) -> Waiting[None]: ...


class AttributeMount:
    """Every name exists in it, and none is listed: it is reached through symbolic links."""

    def __init__(self, target: Path, attributes: Attributes, scheduler: Scheduler) -> None:
        self._attributes = attributes
        self._scheduler = scheduler
        self._names: list[str] = []
        self._lookups = itertools.count(1)
        self.device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        options = f"rootmode={stat.S_IFDIR:o},user_id=0,group_id=0,allow_other,default_permissions"
        linux.mount("fuse", target, f"fd={self.device},{options}")

    def serve(self) -> None:
        try:
            packet = os.read(self.device, 4 * _PAGE)
        except (BlockingIOError, FileNotFoundError):
            # The caller was killed before we got to its request.
            return
        _, opcode, request, node = _REQUEST.unpack_from(packet)
        body = packet[_REQUEST.size :]
        if opcode == _Op.WRITE:
            self._scheduler.start(self._write(node, body[_TRANSFER.size :]), partial(self._reply, request))
        elif opcode not in (_Op.FORGET, _Op.BATCH_FORGET, _Op.INTERRUPT):
            try:
                self._reply(request, self._answer(opcode, node, body))
            except OSError as error:
                self._reply(request, error)

    def _answer(self, opcode: int, node: int, body: bytes) -> bytes:
        match opcode:
            case _Op.INIT:
                return struct.pack("=IIII4xI40x", *_VERSION, 0, _ATOMIC_O_TRUNC, _PAGE)
            case _Op.LOOKUP:
                found = self._new_node(os.fsdecode(body.rstrip(b"\0")))
                return struct.pack("=Q32x", found) + self._stat(found)
            case _Op.GETATTR:
                return bytes(16) + self._stat(node)
            case _Op.OPEN:
                (flags,) = struct.unpack_from("=I", body)
                if flags & os.O_ACCMODE != os.O_WRONLY and not self._attributes.is_readable(self._name(node)):
                    raise linux.error(errno.EACCES)
                return struct.pack("=8xI4x", _DIRECT_IO)
            case _Op.READ:
                offset, size = _TRANSFER.unpack_from(body)
                return self._attributes.show(self._name(node)).encode()[offset : offset + size]
            case _Op.STATFS:
                return _STATFS.pack(_PAGE, 255)
            case _Op.OPENDIR:
                return bytes(16)
            case _Op.READDIR | _Op.RELEASE | _Op.RELEASEDIR:
                return b""
        raise linux.error(errno.ENOSYS)

    def _write(self, node: int, data: bytes) -> Waiting[bytes]:
        yield from self._attributes.store(self._name(node), data.decode(errors="replace"))
        return struct.pack("=I4x", len(data))

    def _reply(self, request: int, outcome: bytes | OSError) -> None:
        code, body = (outcome.errno or errno.EIO, b"") if isinstance(outcome, OSError) else (0, outcome)
        with suppress(FileNotFoundError):
            os.write(self.device, _REPLY.pack(_REPLY.size + len(body), -code, request) + body)

    def _new_node(self, name: str) -> int:
        """FUSE locks an inode for a write and sysfs does not, so each look-up gets an inode of its own."""
        if name not in self._names:
            self._names.append(name)
        return next(self._lookups) << 32 | self._names.index(name)

    def _name(self, node: int) -> str:
        return self._names[node & 0xFFFFFFFF]

    def _stat(self, node: int) -> bytes:
        if node == _ROOT:
            return _ATTRIBUTES.pack(node, 0, stat.S_IFDIR | 0o755, 2)
        permissions = 0o644 if self._attributes.is_readable(self._name(node)) else 0o200
        return _ATTRIBUTES.pack(node, _PAGE, stat.S_IFREG | permissions, 1)
