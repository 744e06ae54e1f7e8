"""The images that every lab node has."""

from pathlib import Path

from fakegpu.paths import BUILD, TOOLS
from gpulab.support import run
from imagetar import Directory, Entry, Symlink, shared_libraries, write_image

BUSYBOX = "busybox:lab"
CUDA_CHECK = "cuda-check:lab"

# A container's first process ignores SIGTERM unless it has a handler, and deleting its pod then takes 30 s.
_EXIT_ON_SIGNAL = "trap 'exit 0' TERM INT"
_IDLE = "sleep 2147483647 & wait"


def build(directory: Path) -> list[Path]:
    busybox = TOOLS / "bin/busybox"
    base: dict[str, Entry] = {f"/bin/{name}": Symlink("busybox") for name in run([busybox, "--list"]).split()}
    base |= {"/bin/busybox": busybox, "/tmp": Directory(0o1777)}
    archives = [directory / "busybox.tar", directory / "cuda-check.tar"]
    write_image(archives[0], BUSYBOX, base, cmd=_shell(_EXIT_ON_SIGNAL, _IDLE), env={"PATH": "/bin"})

    check = BUILD / "sim/cuda-check"
    libraries = shared_libraries(check, ["libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"])
    write_image(
        archives[1],
        CUDA_CHECK,
        {**base, **libraries, "/bin/cuda-check": check},
        cmd=_shell(_EXIT_ON_SIGNAL, f"cuda-check --hold & {_IDLE}"),
        # As in NVIDIA's CUDA images.
        env={"PATH": "/usr/local/nvidia/bin:/bin", "LD_LIBRARY_PATH": "/usr/local/nvidia/lib64"},
    )
    return archives


def _shell(*commands: str) -> list[str]:
    return ["/bin/sh", "-c", "; ".join(commands)]
