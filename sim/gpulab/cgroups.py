"""Control groups, v1 and v2. The lab and each of its nodes get a group, and see it as the root."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fakegpu import linux
from gpulab.support import LabError, wait_for

ROOT = Path("/sys/fs/cgroup")

# Under v2, a group that hands controllers down may hold no process itself, so ours live in this leaf.
_LEAF = "init"
# runc cannot start a pod's containers without these.
_NEEDED_CONTROLLERS = {"cpu", "memory", "pids"}


@dataclass(frozen=True)
class Hierarchy:
    mount_point: Path
    kind: str
    options: str
    # The group that this process is in.
    current: Path


class Cgroup:
    """The group of one name in every hierarchy."""

    def __init__(self, name: str) -> None:
        self._hierarchies = list(_hierarchies())
        if not self._hierarchies:
            raise LabError(f"no control groups are mounted under {ROOT}")
        self._unified = self._hierarchies[0].mount_point == ROOT
        # Under v1, stay within the caller's limits. Under v2 its group holds processes, and cannot be used.
        self._directories = [(ROOT if self._unified else each.current) / name for each in self._hierarchies]
        self._enabled_by_us: set[str] = set()

    def create(self) -> None:
        if self._unified:
            self._enabled_by_us = _delegate(ROOT)
        for directory in self._directories:
            directory.mkdir()
            for name in ("cpuset.cpus", "cpuset.mems"):
                if not self._unified and (directory / name).exists():
                    (directory / name).write_text((directory.parent / name).read_text())

    def set_cpu_weight(self, weight: int) -> None:
        """Its share of a busy machine, from 1 to 10000. Other groups have 100."""
        name, value = ("cpu.weight", weight) if self._unified else ("cpu.shares", weight * 1024 // 100)
        files = [directory / name for directory in self._directories if (directory / name).exists()]
        if not files:
            raise LabError(f"cannot set a CPU weight: no control group has {name}")
        files[0].write_text(str(value))

    def enter_as_root(self) -> None:
        """Moves this process in, and gives it a cgroup namespace that starts here."""
        for directory in self._directories:
            (directory / "cgroup.procs").write_text("0")
        linux.unshare(linux.CLONE_NEWCGROUP)
        if self._unified:
            (self._directories[0] / _LEAF).mkdir()
            self.join()
            _delegate(self._directories[0])

    def join(self) -> None:
        for directory in self._directories:
            (directory / (_LEAF if self._unified else "") / "cgroup.procs").write_text("0")

    def mount(self, target: Path) -> None:
        """Mounts the hierarchies as the host has them, but as this process's namespace sees them."""
        if not self._unified:
            linux.mount_tmpfs(target)
        for hierarchy in self._hierarchies:
            linux.mount(hierarchy.kind, target / hierarchy.mount_point.relative_to(ROOT), hierarchy.options)
            if "," in hierarchy.mount_point.name:
                for controller in hierarchy.mount_point.name.split(","):
                    (target / controller).symlink_to(hierarchy.mount_point.name)

    def processes(self) -> set[int]:
        pids: set[int] = set()
        for top in self._directories:
            for directory, _, _ in os.walk(top):
                # A container's group may go at any moment.
                with suppress(OSError):
                    pids.update(map(int, Path(directory, "cgroup.procs").read_text().split()))
        return pids

    def thaw(self) -> None:
        """Under v1 a frozen process cannot die, and runc freezes a container to update it."""
        for top in self._directories:
            for directory, _, files in os.walk(top):
                if "freezer.state" in files:
                    with suppress(OSError):
                        Path(directory, "freezer.state").write_text("THAWED")

    def remove_children(self) -> None:
        """All but the one that our own processes are in."""
        children = [path for top in self._directories for path in top.iterdir() if path.is_dir()]
        unwanted = [path for path in children if path.name != _LEAF]
        wait_for(f"the groups in {self._directories[0]} to empty", lambda: all(map(_remove_tree, unwanted)))

    def remove(self) -> None:
        wait_for(f"{self._directories[0]} to empty", lambda: all(map(_remove_tree, self._directories)))
        for controller in self._enabled_by_us:
            # The kernel refuses while another lab depends on it.
            with suppress(OSError):
                (ROOT / "cgroup.subtree_control").write_text(f"-{controller}")


def _hierarchies() -> Iterator[Hierarchy]:
    memberships = [line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    mounts: dict[Path, Hierarchy] = {}
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        fields = line.split()
        root, mount_point, kind, options = fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")
        if mount_point == ROOT:
            # Whatever was mounted here before is now covered.
            mounts.clear()
        if kind not in ("cgroup", "cgroup2") or not mount_point.is_relative_to(ROOT):
            continue
        for controllers, group in memberships:
            if kind == "cgroup2" if not controllers else set(controllers.split(",")) <= set(options):
                current = mount_point / os.path.relpath(group, root)
                mounts[mount_point] = Hierarchy(mount_point, kind, controllers, current)
    yield from mounts.values()


def _delegate(directory: Path) -> set[str]:
    """Hands the needed controllers down, and returns those that were not already."""
    control = directory / "cgroup.subtree_control"
    if missing := sorted(_NEEDED_CONTROLLERS - set(control.read_text().split())):
        try:
            control.write_text(" ".join(f"+{name}" for name in missing))
        except OSError as error:
            raise LabError(f"cannot enable {', '.join(missing)} in {control}: {error.strerror}") from None
    return set(missing)


def _remove_tree(top: Path) -> bool:
    for directory, _, _ in os.walk(top, topdown=False):
        try:
            os.rmdir(directory)
        except OSError as error:
            if error.errno == errno.EBUSY:
                return False
            if error.errno != errno.ENOENT:
                raise
    return True
