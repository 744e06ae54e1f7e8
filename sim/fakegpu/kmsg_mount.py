"""/dev/kmsg, as a FUSE mount of a single file. A character device would need the host's CUSE."""

import errno
import itertools
import os
import select
import stat
import struct
from dataclasses import dataclass
from pathlib import Path

from fakegpu import linux
from fakegpu.fuse import ATTRIBUTES, DIRECT_IO, Mount, Op
from fakegpu.kmsg import KernelLog

_TRANSFER = struct.Struct("=QQI12xI4x")  # handle, offset, size, open flags
_POLL = struct.Struct("=QQI")  # handle, the kernel's name for it, flags
_WANTS_WAKEUP = 1
_GETATTR_HAS_HANDLE = 1
_USER_WARNING = 12
# FUSE does not pass a seek on. So to a seek, the file's size is the next sequence number shifted this far
# left, and the offset of the following read tells where the reader went.
_SEEK_SHIFT = 32


@dataclass
class _Reader:
    sequence: int
    offset: int = 0
    wakeup: int | None = None


class KmsgMount(Mount):
    def __init__(self, target: Path, log: KernelLog) -> None:
        super().__init__(target, stat.S_IFREG)
        self._log = log
        self._handles = itertools.count(1)
        self._readers: dict[int, _Reader] = {}
        # By request ID, the reader and the size of its buffer.
        self._blocked: dict[int, tuple[_Reader, int]] = {}
        log.on_append = self._wake

    def answer(self, opcode: int, request: int, node: int, body: bytes) -> bytes | None:
        match opcode:
            case Op.GETATTR:
                is_seek = struct.unpack_from("=I", body)[0] & _GETATTR_HAS_HANDLE
                size = self._log.end << _SEEK_SHIFT if is_seek else 0
                return bytes(16) + ATTRIBUTES.pack(node, size, stat.S_IFREG | 0o644, 1)
            case Op.OPEN:
                self._readers[handle := next(self._handles)] = _Reader(self._log.start)
                return struct.pack("=QI4x", handle, DIRECT_IO)
            case Op.RELEASE:
                del self._readers[struct.unpack_from("=Q", body)[0]]
                return b""
            case Op.READ:
                return self._read(request, *_TRANSFER.unpack_from(body))
            case Op.WRITE:
                data = body[_TRANSFER.size :]
                self._log.append(data.decode(errors="surrogateescape").removesuffix("\n"), _USER_WARNING)
                return struct.pack("=I4x", len(data))
            case Op.POLL:
                return self._poll(*_POLL.unpack_from(body))
        return super().answer(opcode, request, node, body)

    def interrupt(self, request: int) -> None:
        if self._blocked.pop(request, None):
            self.reply(request, linux.error(errno.EINTR))

    def _read(self, request: int, handle: int, offset: int, size: int, flags: int) -> bytes | None:
        reader = self._readers[handle]
        if offset != reader.offset:
            reader.offset, reader.sequence = offset, offset >> _SEEK_SHIFT or self._log.start
        if reader.sequence < self._log.end:
            self.reply(request, self._take(reader, size))
        elif flags & os.O_NONBLOCK:
            raise linux.error(errno.EAGAIN)
        else:
            self._blocked[request] = reader, size
        return None

    def _take(self, reader: _Reader, size: int) -> bytes | OSError:
        if reader.sequence < self._log.start:
            reader.sequence = self._log.start
            return linux.error(errno.EPIPE)
        record = self._log[reader.sequence]
        # As with the real one, a record that does not fit is lost.
        reader.sequence += 1
        if len(record) > size:
            return linux.error(errno.EINVAL)
        reader.offset += len(record)
        return record

    def _poll(self, handle: int, wakeup: int, flags: int) -> bytes:
        reader, events = self._readers[handle], 0
        if flags & _WANTS_WAKEUP:
            reader.wakeup = wakeup
        if reader.sequence < self._log.end:
            events |= select.POLLIN | select.POLLRDNORM
        if reader.sequence < self._log.start:
            events |= select.POLLERR | select.POLLPRI
        return struct.pack("=I4x", events)

    def _wake(self) -> None:
        for request, (reader, size) in list(self._blocked.items()):
            if reader.sequence < self._log.end:
                del self._blocked[request]
                self.reply(request, self._take(reader, size))
        for reader in self._readers.values():
            if reader.wakeup is not None:
                self.wake_poller(reader.wakeup)
