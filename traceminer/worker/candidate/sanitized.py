"""Run the kernel's process under compute-sanitizer, whose report becomes this process's output."""

from __future__ import annotations

import os
import select
import socket
import subprocess
import sys

_ADDRESS = "handover.socket"


def main(builder: int, channel: int, window: int, command: list[str]) -> None:
    # With torch's allocator a whole pool is one allocation, and an overrun inside it goes unseen.
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    target = [sys.executable, "-P", "-m", __name__]
    # The sanitizer does not promise to pass descriptors on, so its target fetches them.
    with socket.create_server(_ADDRESS, family=socket.AF_UNIX) as listener:
        process = subprocess.Popen([*command, *target], env=environment)
        while process.poll() is None:
            if select.select([listener], [], [], 0.1)[0]:
                with listener.accept()[0] as connection:
                    socket.send_fds(connection, [b"."], [builder, channel, window])
                break
    os.close(channel)
    process.wait()


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as handover:
        handover.connect(_ADDRESS)
        descriptors = socket.recv_fds(handover, 1, 3)[1]
    from traceminer.worker.candidate.main import main as serve

    serve(*descriptors)
    os._exit(0)
