"""Nothing that is held is ever unbound. Each holder is named, with its cure."""

import os
import signal

from harness import paused

from gpulab import wait_for


def assert_blocked_until_it_ends(host, gpu, holder, *explanation):
    detach = host.begin("detach", gpu.uuid, "--force")
    for text in explanation:
        detach.await_output(text)
    assert host.gpus.get(gpu).driver == "nvidia"
    os.kill(holder, signal.SIGKILL)
    assert "safe to unplug" in detach.finish()


def test_a_host_process_blocks_the_detach_however_it_holds_the_gpu(host):
    """With a driver that gives no verdict, so that the scan alone must find each."""
    host.start_agent()
    ways = ["fd", "mapping", "other-node", "thread", "audio"]
    gpus = host.ready_gpus(len(ways), audio=True)
    host.gpus.configure(drain_error=3)

    for gpu, how in zip(gpus, ways, strict=True):
        holder = host.gpus.hold(gpu, how, name=f"by-{how}")
        assert_blocked_until_it_ends(host, gpu, holder, f"It is held by by-{how} (pid ", "End that process")


def test_well_known_holders_come_with_their_cure(host):
    host.start_service()
    (gpu,) = host.ready_gpus(1)
    cures = {
        "dcgm-exporter": "Stop dcgm-exporter",
        "Xorg": "systemctl stop display-manager",
        "kubelet": "DisableAcceleratorUsageMetrics",
    }
    holders = [host.gpus.hold(gpu, name=name) for name in cures]
    journal = host.gpus.journal()

    dry_run = host.command("detach", gpu.uuid, "--dry-run", status=1)

    assert all(f"is held by {name} (pid" in dry_run and cure in dry_run for name, cure in cures.items())
    assert (host.gpus.journal(), host.gpu(gpu)["phase"], host.spec().get("gpus", {})) == (
        journal,
        "Ready",
        {},
    )
    timed_out = host.command("detach", gpu.uuid, "--timeout=3s", status=1)
    assert "Do not unplug yet" in timed_out
    assert "and by 2 more" in host.await_gpu(gpu, "Blocked", "HeldByProcess")["message"]
    assert host.await_event("GPUBlocked")["type"] == "Warning"
    for holder in holders:
        os.kill(holder, signal.SIGKILL)
    host.await_gpu(gpu, "Detached")


def test_persistenced_is_asked_to_let_go_and_to_hold_again_after_a_cancel(new_host):
    host = new_host(driver=False)
    host.gpus.install_driver("container")
    host.start_agent()
    (gpu,) = host.ready_gpus(1)
    daemon = host.gpus.hold(gpu, "persistenced")
    assert "nothing in sight would block it" in host.command("detach", gpu.uuid, "--dry-run")
    blocker = host.gpus.hold(gpu, name="blocker")
    host.begin("detach", gpu.uuid).await_output("It is held by blocker")
    assert host.gpus.get(gpu).holders == [blocker]

    host.command("attach", gpu.uuid)

    wait_for("the daemon to hold it again", lambda: daemon in host.gpus.get(gpu).holders)
    os.kill(blocker, signal.SIGKILL)
    host.command("detach", gpu.uuid)
    assert os.path.exists(f"/proc/{daemon}")


def test_holders_that_no_scan_shows(host):
    host.start_service()
    attached, modeset, pinned = host.ready_gpus(3)

    assert_blocked_until_it_ends(
        host, attached, host.gpus.hold(attached, "invisible"), "the driver says that it is in use"
    )

    host.gpus.configure(modeset=True)
    detach = host.begin("detach", modeset.uuid, "--force")
    detach.await_output("modprobe -r nvidia_drm")
    host.gpus.configure(modeset=False)
    detach.finish()

    host.gpus.configure(peermem=True, drain_error=3)
    detach = host.begin("detach", pinned.uuid, "--force")
    detach.await_output("modprobe -r nvidia_peermem")
    host.gpus.configure(peermem=False)
    detach.finish()


def test_a_holder_that_arrives_between_the_scan_and_the_unbind(host):
    """The driver would not even mention this one: it holds the card's audio function."""
    host.start_service()
    (gpu,) = host.ready_gpus(1, audio=True)
    host.gpus.pause(gpu, "nvml-remove")
    host.ask(gpu, detach={})
    wait_for("the scan to have passed", lambda: host.gpus.paused_at(gpu) == "nvml-remove")
    holder = host.gpus.hold(gpu, "audio", name="latecomer", force=True)

    host.gpus.pause(gpu, None)

    assert "latecomer" in host.await_gpu(gpu, "Blocked")["message"]
    assert f"nvml-remove {gpu.address} -> 0" in host.gpus.journal()
    os.kill(holder, signal.SIGKILL)
    host.await_gpu(gpu, "Detached")


def test_an_invisible_holder_that_arrives_after_a_good_verdict(host):
    host.start_service()
    (gpu,) = host.ready_gpus(1)
    host.gpus.pause(gpu, "nvml-remove")
    host.ask(gpu, detach={})
    wait_for("the verdict to be asked for", lambda: host.gpus.paused_at(gpu) == "nvml-remove")

    with paused(host.service.pid):
        host.gpus.pause(gpu, None)
        wait_for("it to be given", lambda: f"nvml-remove {gpu.address} -> 0" in host.gpus.journal())
        host.gpus.hold(gpu, "invisible", force=True)

    host.await_gpu(gpu, "Blocked", "DriverSaysInUse")


def test_an_error_from_the_driver_is_not_taken_for_consent(host):
    host.start_service()
    (gpu,) = host.ready_gpus(1)
    host.gpus.configure(drain_error=999)

    host.begin("detach", gpu.uuid, "--force").await_output(
        "Asking whether it is in use failed with error 999"
    )

    assert host.gpus.get(gpu).driver == "nvidia"


def test_persistenced_is_asked_again_if_it_comes_after_the_fence(host):
    host.start_service()
    (gpu,) = host.ready_gpus(1)
    blocker = host.gpus.hold(gpu)
    host.ask(gpu, detach={})
    host.await_gpu(gpu, "Blocked")

    host.gpus.hold(gpu, "persistenced", force=True)
    os.kill(blocker, signal.SIGKILL)

    host.await_gpu(gpu, "Detached")


def test_a_gpu_that_is_passed_through_is_not_ours_to_release(host):
    host.start_service()
    gpu = host.gpus.plug(driver="vfio-pci")
    host.await_gpu(gpu, "NoDriver")

    host.begin("detach", gpu.address, "--force").await_output("A virtual machine may have it")

    assert host.gpus.journal() == []
