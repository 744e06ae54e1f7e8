"""Images that stand in for driver installers. Each function writes an image tar where nodes can reach it."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from fakegpu.model import DEFAULT_DRIVER_VERSION
from fakegpu.paths import BUILD, CHECKOUT, LAB, TOOLS
from gpulab.support import require_lab
from imagetar import Directory, Entry, Symlink, shared_libraries, write_image

COS_INSTALLER = "cos-nvidia-installer:fixed"
GKE_UBUNTU_INSTALLER = "gke-nvidia-installer:fixed"
LATEST_DRIVER_VERSION = "595.91.07"

_SCRIPTS = CHECKOUT / "sim/installers"
# Not busybox's shell, which prefers its own rmmod to the one on the PATH. That one speaks to the real kernel.
_SHELL = Path("/bin/sh")
_APPLETS = ("awk", "cat", "chmod", "grep", "ls", "mkdir", "mount", "rm", "sleep", "stat", "touch", "umount")


def driver_container(name: str, version: str, fails: str | None = None, skips_gpu: bool = False) -> Path:
    """NVIDIA's driver container, as the image `name`.

    It prints `fails` and exits instead of loading. With `skips_gpu` it leaves the node's last GPU unbound.
    """
    files = {"/usr/bin/nvidia-driver": _SCRIPTS / "nvidia-driver.sh", "/usr/sbin/rmmod": BUILD / "sim/rmmod"}
    env = {"DRIVER_VERSION": version, "LAB_FAILS": fails or "", "LAB_SKIPS_GPU": "1" if skips_gpu else ""}
    return _write(name, files, ["nvidia-driver", "init"], env)


def cos_installer() -> Path:
    files = {"/cos-gpu-installer": _SCRIPTS / "cos-gpu-installer.sh"}
    env = {"LAB_DEFAULT_VERSION": DEFAULT_DRIVER_VERSION, "LAB_LATEST_VERSION": LATEST_DRIVER_VERSION}
    return _write(COS_INSTALLER, files, ["/cos-gpu-installer", "install"], env)


def gke_ubuntu_installer() -> Path:
    files = {"/entrypoint.sh": _SCRIPTS / "gke-ubuntu-installer.sh"}
    env = {"LAB_DEFAULT_VERSION": DEFAULT_DRIVER_VERSION}
    return _write(GKE_UBUNTU_INSTALLER, files, ["/entrypoint.sh"], env)


def _write(name: str, files: Mapping[str, Entry], entrypoint: Sequence[str], env: Mapping[str, str]) -> Path:
    require_lab()
    kernel_call = BUILD / "sim/kernel-call"
    base: dict[str, Entry] = {
        **shared_libraries(_SHELL),
        **shared_libraries(kernel_call),
        **{f"/bin/{applet}": Symlink("busybox") for applet in _APPLETS},
        "/bin/busybox": TOOLS / "bin/busybox",
        "/bin/sh": _SHELL,
        "/bin/kernel-call": kernel_call,
        "/lib/installer.sh": _SCRIPTS / "common.sh",
        "/tmp": Directory(0o1777),
    }
    archive = Path(tempfile.mkdtemp(dir=LAB / "tmp")) / "installer.tar"
    env = {"PATH": "/usr/sbin:/usr/bin:/bin", **env}
    write_image(archive, name, {**base, **files}, entrypoint=entrypoint, env=env)
    return archive
