"""Calls the device plugin as the kubelet does, until standard input closes, and prints each delay."""

import select
import sys
import time

import grpc

PAUSE = 0.01


def main() -> None:
    delays = []
    with grpc.insecure_channel(f"unix://{sys.argv[1]}") as channel:
        call = channel.unary_unary("/v1beta1.DevicePlugin/GetDevicePluginOptions")
        call(b"")
        print("ready", flush=True)
        while not select.select([sys.stdin], [], [], PAUSE)[0]:
            started = time.monotonic()
            call(b"")
            delays.append(time.monotonic() - started)
    print(*delays)


if __name__ == "__main__":
    main()
