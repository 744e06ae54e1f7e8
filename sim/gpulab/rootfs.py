"""A node's file systems: the host's programs under a throwaway layer, and none of the host's GPUs."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from fakegpu import linux
from fakegpu.files import make_device_node, write_atomically
from fakegpu.paths import BUILD, CHECKOUT, LAB, TOOLS
from gpulab.cgroups import Cgroup

# Private to the node's mount namespace, like everything mounted below it.
_STAGING = Path("/run/node")

# The host's state and settings that a node must not inherit. Those that do not exist are skipped.
_EMPTIED = (
    "/etc/cdi",
    "/etc/cni",
    "/etc/containerd",
    "/etc/kubernetes",
    "/etc/modprobe.d",
    "/etc/nvidia-container-runtime",
    "/home/kubernetes",
    "/lib/firmware",
    "/lib/modules",
    "/usr/lib/wsl",
    "/usr/local/nvidia",
)
_LIBRARY_DIRECTORIES = ("lib*", "lib*/*-linux-gnu", "usr/lib*", "usr/lib*/*-linux-gnu", "usr/local/lib*")
_PROGRAM_DIRECTORIES = ("bin", "sbin", "usr/bin", "usr/sbin", "usr/local/bin", "usr/local/sbin")
_DRIVER_LIBRARY = re.compile(r"nvidia|libnvidia-|libcuda\.so|libcudadebugger|libnvcuvid|libnvoptix")
_DRIVER_PROGRAM = re.compile(r"nvidia-|nv-|(modprobe|insmod|rmmod|kmod)$")

# The kubelet rewrites these machine-wide settings, unless they already read like this.
_KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}
_DEVICE_NODES = {
    "null": (1, 3),
    "zero": (1, 5),
    "full": (1, 7),
    "random": (1, 8),
    "urandom": (1, 9),
    "tty": (5, 0),
    "fuse": (10, 229),
}


def enter(cgroup: Cgroup, shared: Iterable[Path]) -> None:
    """Makes the node's root, and this process's. It must have a mount namespace of its own."""
    linux.set_propagation(linux.MS_PRIVATE)
    linux.mount_tmpfs(_STAGING)
    root = _STAGING / "root"
    _mount_overlay(Path("/"), root)
    if Path("/usr").is_mount():
        _mount_overlay(Path("/usr"), root / "usr")
    # What the host keeps in these never shows, and containerd needs something other than an overlay.
    for directory in ("run", "var/lib", "var/lib/kubelet", "var/log"):
        linux.mount_tmpfs(root / directory)
    (root / "tmp").chmod(0o1777)
    _mount_dev(root / "dev")
    _mount_proc(root / "proc")
    _mount_sys(root / "sys")
    cgroup.mount(root / "sys/fs/cgroup")

    tools = [tool.resolve() for tool in (*TOOLS.glob("bin/*"), TOOLS / "cni")]
    for path in (*shared, *(tool for tool in tools if not (root / tool.relative_to("/")).exists())):
        linux.bind(path, root / path.relative_to("/"), read_only=True)
    for path in (CHECKOUT, BUILD, LAB):
        linux.bind(path, root / path.relative_to("/"))

    linux.switch_root(root)
    # Only now can an absolute link not lead out to the host's own files.
    _hide_host_driver()
    write_atomically(Path("/etc/machine-id"), f"{os.urandom(16).hex()}\n".encode())
    linux.set_propagation(linux.MS_SHARED)


def _mount_overlay(lower: Path, target: Path) -> None:
    upper, work = _STAGING / f"upper-{lower.name}", _STAGING / f"work-{lower.name}"
    upper.mkdir()
    work.mkdir()
    linux.mount("overlay", target, f"lowerdir={lower},upperdir={upper},workdir={work}")


def _mount_dev(dev: Path) -> None:
    linux.mount_tmpfs(dev)
    for name, (major, minor) in _DEVICE_NODES.items():
        make_device_node(dev / name, major, minor)
    # The simulated kernel mounts its own log here. The host's may speak of real GPUs.
    (dev / "kmsg").touch()
    linux.mount("devpts", dev / "pts", "newinstance,ptmxmode=0666")
    linux.mount_tmpfs(dev / "shm", 0o1777)
    (dev / "ptmx").symlink_to("pts/ptmx")
    (dev / "fd").symlink_to("/proc/self/fd")
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        (dev / name).symlink_to(f"/proc/self/fd/{number}")


def _mount_proc(proc: Path) -> None:
    linux.mount("proc", proc)
    linux.mount_tmpfs(proc / "driver")
    if (proc / "bus/pci").exists():
        linux.mount_tmpfs(proc / "bus/pci")
    files = {"devices": "", "modules": ""} | {f"sys/{name}": f"{n}\n" for name, n in _KUBELET_SYSCTLS.items()}
    files["sys/kernel/random/boot_id"] = f"{uuid.uuid4()}\n"
    for name, content in files.items():
        if (proc / name).exists():
            write_atomically(_STAGING / "proc" / name, content.encode())
            linux.bind(_STAGING / "proc" / name, proc / name)


def _mount_sys(sys: Path) -> None:
    real = _STAGING / "sys"
    linux.mount("sysfs", real)
    linux.mount("sysfs", sys)
    for name in (
        "devices",
        "module",
        "block",
        "bus/pci",
        "class/drm",
        "class/pci_bus",
        "kernel/iommu_groups",
    ):
        if (sys / name).exists():
            linux.mount_tmpfs(sys / name)
    # The kubelet counts processors and memory here.
    for name in ("system", "virtual"):
        linux.bind(real / "devices" / name, sys / "devices" / name)


def _hide_host_driver() -> None:
    overlays = {os.stat(directory).st_dev for directory in ("/", "/usr")}
    for path in (*map(Path, _EMPTIED), *_host_driver_files()):
        if path.is_dir():
            linux.mount_tmpfs(path)
        # Anywhere but on an overlay, this would delete the host's own file.
        elif os.path.lexists(path) and path.parent.stat().st_dev in overlays:
            path.unlink()


def _host_driver_files() -> Iterator[Path]:
    for patterns, unwanted in (
        (_LIBRARY_DIRECTORIES, _DRIVER_LIBRARY),
        (_PROGRAM_DIRECTORIES, _DRIVER_PROGRAM),
    ):
        for directory in {path.resolve() for pattern in patterns for path in Path("/").glob(pattern)}:
            if directory.is_dir():
                yield from (directory / name for name in os.listdir(directory) if unwanted.match(name))
    # The loader's cache knows of driver libraries in unusual places.
    if (cache := Path("/etc/ld.so.cache")).exists():
        for found in re.findall(rb"\0(/[^\0]*/lib(?:nvidia-ml|cuda)\.so[^\0/]*)", cache.read_bytes()):
            yield Path(os.fsdecode(found))
