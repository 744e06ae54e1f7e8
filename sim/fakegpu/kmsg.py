"""A node's kernel log: a ring of records, each as a read of /dev/kmsg gives it."""

import re
import time
from collections.abc import Callable

_CAPACITY = 20_000
_LONGEST_TEXT = 1024


class KernelLog:
    def __init__(self) -> None:
        self.on_append: Callable[[], None] = lambda: None
        # The sequence number that the next record will get.
        self.end = 0
        self._records: dict[int, bytes] = {}
        self.restart()

    @property
    def start(self) -> int:
        """The sequence number of the oldest record that is kept."""
        return self.end - len(self._records)

    def __getitem__(self, sequence: int) -> bytes:
        return self._records[sequence]

    def restart(self) -> None:
        self.end = 0
        self._records.clear()
        self.append("Linux version 6.1.0-lab (simulated)", priority=5)

    def append(self, text: str, priority: int = 4, count: int = 1) -> None:
        raw = text.encode(errors="surrogateescape")[:_LONGEST_TEXT]
        escaped = re.sub(rb"[^ -~]|\\", lambda byte: b"\\x%02x" % byte[0][0], raw)
        # Not from the simulated boot: a reader may hold it against its own CLOCK_MONOTONIC.
        microseconds = time.monotonic_ns() // 1000
        for sequence in range(self.end, self.end + count):
            self._records[sequence] = b"%d,%d,%d,-;%s\n" % (priority, sequence, microseconds, escaped)
            self._records.pop(sequence - _CAPACITY, None)
            self.end += 1
        self.on_append()
