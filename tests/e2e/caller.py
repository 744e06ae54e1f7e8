"""Calls the plugin through a second real gRPC implementation: caller.py SOCKET METHOD < REQUEST

It is a program of its own because the library's threads do not survive the lab's forking.
"""

import sys

import grpc


def main():
    with grpc.insecure_channel(f"unix://{sys.argv[1]}") as channel:
        method = channel.unary_unary(f"/v1beta1.DevicePlugin/{sys.argv[2]}")
        try:
            sys.stdout.buffer.write(b"OK: " + method(sys.stdin.buffer.read(), timeout=30))
        except grpc.RpcError as error:
            sys.stdout.buffer.write(f"{error.code().name}: {error.details()}".encode())


if __name__ == "__main__":
    main()
