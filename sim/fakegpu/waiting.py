"""The simulated kernel has one thread, so whatever must wait is a generator."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

T = TypeVar("T")

# Yields the time.monotonic() at which to resume it, or None for "when something has changed".
Waiting = Generator[float | None, None, T]


class Scheduler:
    def __init__(self) -> None:
        self._parked: dict[Waiting[Any], tuple[float | None, Callable[[Any], None]]] = {}

    @property
    def deadline(self) -> float | None:
        return min((at for at, _ in self._parked.values() if at is not None), default=None)

    def start(self, work: Waiting[T], on_end: Callable[[T | OSError], None] | None = None) -> None:
        """Runs it now, as far as it gets. `on_end` is given what it returns, or the OSError it raises."""
        try:
            self._parked[work] = next(work), on_end or _raise_if_failed
        except StopIteration as finished:
            self._parked.pop(work, None)
            (on_end or _raise_if_failed)(finished.value)
        except OSError as error:
            self._parked.pop(work, None)
            (on_end or _raise_if_failed)(error)

    def cancel(self, work: Waiting[Any]) -> None:
        self._parked.pop(work, None)
        work.close()

    def resume_all(self) -> None:
        """One that ends may have freed a lock that another waits for, so then all get another turn."""
        parked_before = 0
        while len(self._parked) != parked_before:
            parked_before = len(self._parked)
            for work, (_, on_end) in list(self._parked.items()):
                self.start(work, on_end)


def _raise_if_failed(outcome: object) -> None:
    if isinstance(outcome, OSError):
        raise outcome
