"""The system calls that Python 3.10 lacks."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWNS = 0x00020000
CLONE_NEWCGROUP = 0x02000000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_RDONLY = 0x1
MS_REMOUNT = 0x20
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000
MS_SHARED = 0x100000

_MNT_DETACH = 2
_PR_SET_PDEATHSIG = 1
_AT_FDCWD = -100
_AT_STATX_DONT_SYNC = 0x4000
_STATX_TYPE = 1
_STATX = struct.Struct("=28xH98xII120x")  # mode, and a device's major and minor

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{what}: {os.strerror(code)}")


def error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


def char_device_number(path: str) -> int | None:
    """None for anything else. Unlike stat(), this never asks a FUSE server, which may be the caller."""
    result = ctypes.create_string_buffer(_STATX.size)
    if _libc.statx(_AT_FDCWD, os.fsencode(path), _AT_STATX_DONT_SYNC, _STATX_TYPE, result) < 0:
        return None
    mode, major, minor = _STATX.unpack(result.raw)
    return os.makedev(major, minor) if stat.S_ISCHR(mode) else None


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")


def setns(namespace: int) -> None:
    _check(_libc.setns(namespace, 0), "setns")


@contextmanager
def visiting(namespace: int, kind: str) -> Iterator[None]:
    """Puts this thread in another namespace for a while. `kind` is its name under /proc/self/ns."""
    home = os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)
    try:
        setns(namespace)
        yield
    finally:
        setns(home)
        os.close(home)


def signal_on_parent_death(signal_number: int) -> None:
    _check(_libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal_number)), "prctl")


def _mount(source: str | Path, target: str | Path, kind: str, flags: int, options: str) -> None:
    names = os.fsencode(source), os.fsencode(target), kind.encode()
    _check(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()), f"mount {source} on {target}")


def mount(kind: str, target: Path, options: str = "") -> None:
    if not target.exists():
        target.mkdir(parents=True)
    _mount(kind, target, kind, 0, options)


def mount_tmpfs(target: Path, mode: int = 0o755) -> None:
    mount("tmpfs", target, f"mode={mode:o}")


def bind(source: Path, target: Path, read_only: bool = False) -> None:
    """Shows a file or directory at `target` too, with the mounts below it."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            target.mkdir()
        else:
            target.touch()
    _mount(source, target, "", MS_BIND | MS_REC, "")
    if read_only:
        _mount(source, target, "", MS_BIND | MS_REMOUNT | MS_RDONLY, "")


def set_propagation(flag: int, top: Path = Path("/")) -> None:
    _mount("none", top, "", flag | MS_REC, "")


def unmount(target: Path) -> None:
    _check(_libc.umount2(os.fsencode(target), _MNT_DETACH), f"unmount {target}")


def switch_root(new_root: Path) -> None:
    os.chdir(new_root)
    # This stacks the old root on the new one, from where it can be dropped.
    _check(_libc.pivot_root(b".", b"."), "pivot_root")
    unmount(Path("."))
    os.chdir("/")
