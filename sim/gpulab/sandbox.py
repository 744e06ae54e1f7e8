"""Runs a command in the lab: fresh namespaces, with no network and with all state in memory."""

# Three processes take part. The supervisor stays outside, to remove the control groups afterwards. Its child
# is the first process inside, and everything there ends with it. The command is that one's child.

import argparse
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from fakegpu import linux
from fakegpu.paths import BUILD, CHECKOUT, LAB, NODES, TOOLS
from gpulab.cgroups import ROOT as CGROUP_ROOT
from gpulab.cgroups import Cgroup
from gpulab.cluster import ADMIN_KUBECONFIG
from gpulab.support import LabError, run, scaled

_FORWARDED = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_AWAITED = {*_FORWARDED, signal.SIGCHLD}
_SI_KERNEL = 0x80
_GRACE_SECONDS = 5
_KEPT_THROUGH_SUDO = ("PATH", "GPUSTEWARD_", "LAB_", "PYTEST_", "NO_COLOR", "CLUSTER_AUTOSCALER")


def main() -> int:
    parser = argparse.ArgumentParser(prog="sim/lab", description=__doc__, usage="sim/lab run -- COMMAND...")
    parser.add_argument("action", choices=["run"])
    parser.add_argument("command", nargs="+", help="gets kubectl, helm, gpusim and the gpulab module")
    command = parser.parse_args().command
    try:
        _check_prerequisites()
        if os.geteuid() != 0:
            _rerun_as_root()
        return _supervise(command)
    except (LabError, OSError) as error:
        return _complain(error)


def _complain(error: Exception) -> int:
    print(f"lab: {error}", file=sys.stderr)
    if isinstance(error, PermissionError):
        print("lab: it needs root's full rights; a container must be privileged", file=sys.stderr)
    return 1


def _check_prerequisites() -> None:
    if not (TOOLS / "bin/kubelet").exists():
        raise LabError("Kubernetes is missing: run `scripts/setup.sh lab`")
    if not (BUILD / "sim/modprobe").exists():
        raise LabError(f"the simulated driver is not in {BUILD}: build with Meson's -Dsim=true")


def _rerun_as_root() -> NoReturn:
    kept = [f"{name}={value}" for name, value in os.environ.items() if name.startswith(_KEPT_THROUGH_SUDO)]
    print("lab: namespaces and mounts need root, so this runs under sudo", file=sys.stderr)
    try:
        os.execvp("sudo", ["sudo", "env", *kept, sys.executable, "-B", *sys.argv])
    except FileNotFoundError:
        raise LabError("there is no sudo: run this as root") from None


def _supervise(command: list[str]) -> int:
    # From here on signals are only waited for, so none can cut the clean-up short.
    signal.pthread_sigmask(signal.SIG_BLOCK, {*_AWAITED, signal.SIGTTOU})
    had_terminal = _in_foreground()
    cgroup = Cgroup(f"gpulab-{os.getpid()}-{os.urandom(2).hex()}")
    try:
        cgroup.create()
        if weight := os.environ.pop("LAB_CPU_WEIGHT", None):
            if not weight.isdecimal() or not 1 <= int(weight) <= 10000:
                raise LabError(f"LAB_CPU_WEIGHT must be from 1 to 10000, not '{weight}'")
            cgroup.set_cpu_weight(int(weight))
        linux.unshare(linux.CLONE_NEWPID)
        return _wait(_fork(lambda: _init(cgroup, command)), while_stopping=cgroup.thaw)
    finally:
        cgroup.remove()
        # An interactive shell inside cannot name our process group, so it cannot hand the terminal back.
        if had_terminal:
            with suppress(OSError):
                os.tcsetpgrp(0, os.getpgrp())


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _init(cgroup: Cgroup, command: list[str]) -> int:
    linux.signal_on_parent_death(signal.SIGKILL)
    cgroup.enter_as_root()
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET | linux.CLONE_NEWUTS | linux.CLONE_NEWIPC)
    linux.set_propagation(linux.MS_PRIVATE)
    linux.mount("proc", Path("/proc"))
    linux.mount("sysfs", Path("/sys"))
    cgroup.mount(CGROUP_ROOT)
    _mount_scratch_space()
    _set_environment()
    socket.sethostname("lab")
    run(["ip", "link", "set", "lo", "up"])
    return _wait(_fork(lambda: _execute(command)))


def _mount_scratch_space() -> None:
    # Covering /run also hides the host's own container runtime. Removable disks are mounted there, though.
    covered = {path: os.open(path, os.O_PATH) for path in (CHECKOUT, BUILD) if path.is_relative_to("/run")}
    linux.mount_tmpfs(Path("/run"))
    for path, descriptor in covered.items():
        linux.bind(Path(f"/proc/self/fd/{descriptor}"), path)
        os.close(descriptor)
    NODES.mkdir(parents=True)
    (LAB / "tmp").mkdir()
    (LAB / "tmp").chmod(0o1777)


def _set_environment() -> None:
    # Nothing outside can be reached, and nothing inside may be steered at the user's own cluster.
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("KUBERNETES_SERVICE", "HELM_", "CONTAINERD_")):
            del os.environ[name]
    os.environ.pop("NOTIFY_SOCKET", None)
    if logs := os.environ.get("LAB_LOGS"):
        os.environ["LAB_LOGS"] = os.path.abspath(logs)
    os.environ.update(
        PATH=f"{TOOLS}/bin:{CHECKOUT}/sim:{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin",
        PYTHONPATH=f"{CHECKOUT}/sim:{CHECKOUT}/scripts",
        PYTHONDONTWRITEBYTECODE="1",
        GPUSTEWARD_BUILD=str(BUILD),
        TMPDIR=f"{LAB}/tmp",
        HISTFILE=f"{LAB}/shell-history",
        KUBECONFIG=str(ADMIN_KUBECONFIG),
        KUBECACHEDIR=f"{LAB}/kubectl",
        **{f"HELM_{kind}_HOME": f"{LAB}/helm" for kind in ("CACHE", "CONFIG", "DATA")},
    )


def _execute(command: list[str]) -> int:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"lab: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return 127


def _fork(body: Callable[[], int]) -> int:
    if pid := os.fork():
        return pid
    status = 1
    try:
        status = body()
    except (LabError, OSError) as error:
        _complain(error)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(status)


def _wait(child: int, while_stopping: Callable[[], None] = lambda: None) -> int:
    """Passes signals on, reaps, and returns the child's status as a shell would."""
    kill_at = float("inf")
    while True:
        received = signal.sigtimedwait(_AWAITED, 1)
        # What the terminal sends has reached the command already.
        if received and received.si_signo in _FORWARDED and received.si_code != _SI_KERNEL:
            os.kill(child, received.si_signo)
        if received and received.si_signo in (signal.SIGTERM, signal.SIGHUP):
            kill_at = min(kill_at, time.monotonic() + scaled(_GRACE_SECONDS))
        if time.monotonic() > kill_at:
            os.kill(child, signal.SIGKILL)

        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == child:
                code = os.waitstatus_to_exitcode(reaped[1])
                return code if code >= 0 else 128 - code
        if _is_exiting(child):
            while_stopping()


def _is_exiting(pid: int) -> bool:
    """A process gives up its root early in its exit, before it waits for the rest of its namespace."""
    return not os.path.exists(f"/proc/{pid}/root")
