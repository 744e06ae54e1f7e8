"""Just enough of the FUSE protocol (linux/fuse.h) for files that the simulated kernel serves.

Until a request is answered the kernel keeps its caller, even through SIGKILL. If this process dies, the
connection is aborted and every caller goes free. It must never touch one of its mounts itself.
"""

import errno
import os
import struct
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from fakegpu import linux

ATTRIBUTES = struct.Struct("=QQ44xII20x")  # inode, size, mode, links
DIRECT_IO = 1
PAGE = 4096

_REQUEST = struct.Struct("=IIQQ16x")  # length, opcode, request ID, node ID
_REPLY = struct.Struct("=IiQ")  # length, negative errno or kind of notice, request ID
_STATFS = struct.Struct("=40xII32x")  # block size, longest name

_VERSION = 7, 23
_ATOMIC_O_TRUNC = 1 << 3
_NOTIFY_POLL = 1


class Op(IntEnum):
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
    POLL = 40
    BATCH_FORGET = 42


class Mount:
    def __init__(self, target: Path, file_type: int) -> None:
        self.device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        options = f"rootmode={file_type:o},user_id=0,group_id=0,allow_other,default_permissions"
        linux.mount("fuse", target, f"fd={self.device},{options}")

    def serve(self) -> None:
        try:
            packet = os.read(self.device, 4 * PAGE)
        except (BlockingIOError, FileNotFoundError):
            # The caller was killed before we got to its request.
            return
        _, opcode, request, node = _REQUEST.unpack_from(packet)
        body = packet[_REQUEST.size :]
        if opcode == Op.INTERRUPT:
            self.interrupt(*struct.unpack_from("=Q", body))
        elif opcode not in (Op.FORGET, Op.BATCH_FORGET):
            try:
                if (answer := self.answer(opcode, request, node, body)) is not None:
                    self.reply(request, answer)
            except OSError as error:
                self.reply(request, error)

    def answer(self, opcode: int, request: int, node: int, body: bytes) -> bytes | None:
        """None if the subclass calls `reply` itself, now or later."""
        match opcode:
            case Op.INIT:
                return struct.pack("=IIII4xI40x", *_VERSION, 0, _ATOMIC_O_TRUNC, PAGE)
            case Op.STATFS:
                return _STATFS.pack(PAGE, 255)
        raise linux.error(errno.ENOSYS)

    def interrupt(self, request: int) -> None:
        """Its caller got a signal. By default it goes on waiting."""

    def reply(self, request: int, outcome: bytes | OSError) -> None:
        code, body = (outcome.errno or errno.EIO, b"") if isinstance(outcome, OSError) else (0, outcome)
        self._send(-code, request, body)

    def wake_poller(self, wakeup: int) -> None:
        self._send(_NOTIFY_POLL, 0, struct.pack("=Q", wakeup))

    def _send(self, code: int, request: int, body: bytes) -> None:
        with suppress(FileNotFoundError):
            os.write(self.device, _REPLY.pack(_REPLY.size + len(body), code, request) + body)
