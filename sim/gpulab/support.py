"""Waiting, and running programs so that a failure explains itself."""

import itertools
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from fakegpu.paths import LAB

T = TypeVar("T")
Argv = Sequence[str | Path]
Process = subprocess.Popen[bytes]


class LabError(Exception):
    """The lab, or something run in it, failed. The message is meant for a person."""


def scaled(seconds: float) -> float:
    """A time limit, stretched by LAB_TIMEOUT_SCALE for a slow machine."""
    return seconds * float(os.environ.get("LAB_TIMEOUT_SCALE", "1"))


def wait_for(
    description: str, predicate: Callable[[], T | None], timeout: float = 30, interval: float | None = None
) -> T:
    """Polls until `predicate` returns something true, and returns that.

    Without an `interval` it gradually slows down. Give one to time something, or to catch a brief state.
    """
    started = time.monotonic()
    while not (result := predicate()):
        waited = time.monotonic() - started
        if waited > scaled(timeout):
            raise TimeoutError(f"waited {scaled(timeout):g} s for {description}")
        # Answering a steady poll costs the API server more than all its other work.
        time.sleep(min(0.02 + waited / 8, 0.2) if interval is None else interval)
    return result


def run(argv: Argv, input: str | None = None, check: bool = True) -> str:
    """Returns the output. Without `check`, a failed program's complaint is part of it."""
    result = subprocess.run(argv, input=input or "", capture_output=True, text=True)
    if check:
        raise_if_failed(result)
    return result.stdout + (result.stderr if result.returncode else "")


def raise_if_failed(result: subprocess.CompletedProcess[str]) -> None:
    if result.returncode != 0:
        command = shlex.join(map(str, result.args))
        raise LabError(f"{command} exited with {result.returncode}: {result.stderr or result.stdout}".strip())


def raise_if_ended(process: Process, log: Path) -> None:
    if process.poll() is not None:
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
        raise LabError(f"{log.stem} exited with {process.returncode}; {log} ends:\n{tail}")


def kill(process: Process) -> None:
    process.kill()
    process.wait()


def new_log_directory(name: str) -> Path:
    """Names get reused, and an earlier holder's logs are worth keeping apart."""
    logs = Path(os.environ.get("LAB_LOGS") or LAB / "logs")
    for attempt in itertools.count(1):
        directory = logs / (name if attempt == 1 else f"{name}.{attempt}")
        try:
            directory.mkdir(parents=True)
        except FileExistsError:
            continue
        return directory
    raise AssertionError


def require_lab() -> None:
    if not LAB.is_dir():
        raise LabError("this works only inside the lab: start it with `sim/lab run -- COMMAND`")
