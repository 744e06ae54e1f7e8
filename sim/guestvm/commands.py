"""Runs shell scripts in the guest. Each has a connection of its own, so one that hangs delays no other."""

import socket
import subprocess

from gpulab.support import LabError, scaled

# As in init.sh. serve-command.sh describes the reply.
GUEST_PORT = 514
ANNOUNCEMENT = b"init: taking commands"


def unused_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def execute(port: int, script: str, timeout: float) -> subprocess.CompletedProcess[str]:
    try:
        with socket.create_connection(("127.0.0.1", port), scaled(timeout)) as connection:
            connection.sendall(script.encode())
            connection.shutdown(socket.SHUT_WR)
            with connection.makefile("rb") as reply:
                header, body = reply.readline(), reply.read()
    except TimeoutError:
        raise TimeoutError(f"waited {scaled(timeout):g} s for the guest to run: {script}") from None
    if not header:
        raise LabError(f"the guest hung up while running: {script}")
    status, size = map(int, header.split())
    output, errors = (part.decode(errors="replace") for part in (body[:size], body[size:]))
    return subprocess.CompletedProcess(["sh", "-ec", script], status, output, errors)
