"""Changing files so that a reader never meets one half made."""

import os
import stat
from pathlib import Path


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> None:
    staging = _staging(path)
    staging.write_bytes(content)
    staging.chmod(mode)
    staging.replace(path)


def symlink_atomically(path: Path, target: str) -> None:
    staging = _staging(path)
    staging.symlink_to(target)
    staging.replace(path)


def make_device_node(path: Path, major: int, minor: int) -> None:
    staging = _staging(path)
    os.mknod(staging, stat.S_IFCHR, os.makedev(major, minor))
    staging.chmod(0o666)
    staging.replace(path)


def _staging(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.new")
