"""The real binary on a real kernel, with real PCIe hot-plug of an emulated display."""

import pytest
from harness import SANITIZED, Command

from gpulab import wait_for
from guestvm import Guest, unavailable
from scenes.product import BINARY, GPUNODES

NODE = "guest"
AGENT = (
    f"exec gpusteward agent --node-name {NODE} --kubeconfig /etc/kubeconfig --drm 1234=example.com/display"
)


@pytest.fixture
def guest(cluster):
    if reason := unavailable():
        pytest.skip(reason)
    cluster.api.create("/api/v1/nodes", {"metadata": {"name": NODE}})
    try:
        with Guest(
            NODE, {"/usr/bin/gpusteward": BINARY, "/etc/kubeconfig": cluster.agent_kubeconfig}
        ) as guest:
            agent = guest.spawn(AGENT)
            yield guest
            print(guest.output(agent))
    finally:
        cluster.api.delete(f"/api/v1/nodes/{NODE}")


@pytest.mark.long
def test_a_device_is_seen_held_released_taken_back_and_lost(cluster, guest, tmp_path):
    def status():
        return (cluster.api.find(f"{GPUNODES}/{NODE}") or {}).get("status", {})

    def await_phase(phase):
        wait_for(phase, lambda: [gpu["phase"] for gpu in status()["gpus"]] == [phase], timeout=120)

    def begin(command):
        return Command([SANITIZED / "gpusteward", command, NODE, address], tmp_path / command)

    def driver():
        return guest.run(f"readlink /sys/bus/pci/devices/{address}/driver || true").strip().rpartition("/")[2]

    wait_for("the agent", status, timeout=120)
    address = guest.plug()
    await_phase("Ready")

    holder = guest.spawn("exec sleep 9999 </dev/dri/card0")
    wait_for("it to be open", lambda: "card0" in guest.run(f"ls -l /proc/{holder}/fd"))
    detach = begin("detach")
    detach.await_output(f"It is held by sleep (pid {holder})")
    assert driver() == "bochs-drm"

    guest.run(f"kill {holder}")
    assert f"The GPU at {address} in slot 1 on {NODE} is safe to unplug" in detach.finish()
    assert address not in guest.run("ls /sys/bus/pci/devices")

    begin("attach").finish()
    assert driver() == "bochs-drm"

    guest.unplug()
    await_phase("Lost")
