"""A computer with simulated GPUs and no Kubernetes: a set of namespaces, and ways to reach into them."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from fakegpu import linux
from fakegpu.client import Gpus
from fakegpu.paths import NODES, TOOLS
from gpulab.cgroups import Cgroup
from gpulab.support import (
    Argv,
    LabError,
    Process,
    kill,
    new_log_directory,
    raise_if_ended,
    raise_if_failed,
    require_lab,
    scaled,
    wait_for,
)

_ENVIRONMENT = {"PATH": f"{TOOLS}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}


class Machine:
    def __init__(self, name: str, shared: Iterable[Path] = ()) -> None:
        """Boots it. `shared` paths show inside, read-only, even if they are not on the root file system."""
        require_lab()
        if not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?", name):
            raise LabError(f"'{name}' is not a host name: use lower-case letters, digits and dashes")
        if (NODES / name).is_symlink():
            raise LabError(f"there is already a node named {name}")
        self.name = name
        self.logs = new_log_directory(name)
        self._children: list[Process] = []
        self._cgroup = Cgroup(f"node-{name}")
        self._cgroup.create()
        self._keeper, self.pid = self._boot(shared)
        self._root = Path(f"/proc/{self.pid}/root")
        self._destroyed = False
        (NODES / name).symlink_to(self._root)
        self.gpus = Gpus(self._root)

    def path(self, path: str | Path) -> Path:
        """How the caller reaches one of the machine's files. An absolute symbolic link leads out again."""
        return self._root / str(path).lstrip("/")

    def run(
        self, argv: Argv, env: Mapping[str, str] | None = None, *, check: bool = True, timeout: float = 60
    ) -> subprocess.CompletedProcess[str]:
        with self._start(argv, env, subprocess.PIPE, subprocess.PIPE) as process:
            try:
                stdout, stderr = process.communicate(timeout=scaled(timeout))
            finally:
                process.kill()
        result = subprocess.CompletedProcess(argv, process.returncode, stdout.decode(), stderr.decode())
        if check:
            raise_if_failed(result)
        return result

    def spawn(self, argv: Argv, env: Mapping[str, str] | None = None, log: Path | None = None) -> Process:
        """Starts a program, with `env` added to a bare PATH. Its pid is the program's own."""
        with open(log or self.logs / f"{Path(argv[0]).name}.log", "ab") as output:
            return self._start(argv, env, output, output)

    def processes(self, comm: str) -> list[int]:
        """The live processes of that name, in pods or not, by the IDs that the caller can signal."""
        found = []
        for pid in sorted(self._cgroup.processes()):
            with suppress(FileNotFoundError, ProcessLookupError):
                # The kernel keeps 15 characters of a name.
                if Path(f"/proc/{pid}/comm").read_text() == f"{comm[:15]}\n":
                    found.append(pid)
        return found

    def reboot(self) -> None:
        """Ends every process and forgets what is not on a disk. The simulated kernel and its GPUs stay."""
        self.gpus.kill_processes()
        self._cgroup.thaw()
        while self._children:
            kill(self._children.pop())
        wait_for(f"the processes of {self.name} to end", lambda: self._cgroup.processes() == {self.pid})
        # The next kubelet would spend seconds on each group of a container that is gone.
        self._cgroup.remove_children()
        self.gpus.boot_again()

    def destroy(self) -> None:
        """Cuts the power. Safe to call twice."""
        if self._destroyed:
            return
        self._destroyed = True
        if self._keeper.poll() is None:
            os.kill(self.pid, signal.SIGKILL)
        # The namespace cannot end until we have reaped the children that we put there.
        for child in self._children:
            kill(child)
        self._cgroup.thaw()
        self._keeper.wait()
        self._cgroup.remove()
        (NODES / self.name).unlink()

    def _boot(self, shared: Iterable[Path]) -> tuple[Process, int]:
        log = self.logs / "kernel.log"
        boot = [sys.executable, "-S", "-m", "gpulab.boot", self.name, *(str(p.resolve()) for p in shared)]
        with open(log, "ab") as errors:
            keeper = subprocess.Popen(
                ["unshare", "--pid", "--fork", "--kill-child", *boot],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        assert keeper.stdout
        with keeper.stdout:
            pid = keeper.stdout.readline()
        if not pid:
            keeper.wait()
            self._cgroup.remove()
            raise_if_ended(keeper, log)
        return keeper, int(pid)

    def _start(
        self, argv: Argv, env: Mapping[str, str] | None, stdout: IO[bytes] | int, stderr: IO[bytes] | int
    ) -> Process:
        # nsenter would have to fork, and the caller would then hold the wrong process.
        with ExitStack() as stack:
            pid_namespace, *others = (
                stack.enter_context(open(f"/proc/{self.pid}/ns/{kind}", "rb")).fileno()
                for kind in ("pid", "cgroup", "ipc", "uts", "net", "mnt")
            )

            def enter() -> None:
                self._cgroup.join()
                for namespace in others:
                    linux.setns(namespace)

            with linux.visiting(pid_namespace, "pid"):
                process = subprocess.Popen(
                    argv,
                    env={**_ENVIRONMENT, **(env or {})},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                    preexec_fn=enter,
                )
        self._children.append(process)
        return process
