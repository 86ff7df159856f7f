"""A fork server: it imports torch once, without touching the GPU, and forks contained processes.

`python -m traceminer.worker.contain.server DESCRIPTOR LEVEL READABLE_PATH...`
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import os
import signal
import socket
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from traceminer.worker.build import cache_root, service
from traceminer.worker.contain import isolation
from traceminer.worker.contain.channel import Channel
from traceminer.worker.contain.isolation import Sandbox
from traceminer.worker.contain.supervisor import Task, supervise

_ROLES = {
    "judge": "traceminer.worker.judge.main",
    "candidate": "traceminer.worker.candidate.main",
    "sanitized": "traceminer.worker.candidate.sanitized",
}


def serve(requests: socket.socket, limit: str, readable: list[str]) -> None:
    level = isolation.strongest(limit, readable)
    with contextlib.suppress(Exception):  # the forked process meets the error and reports it
        _import_torch()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        data, descriptors, _, _ = socket.recv_fds(requests, 1 << 16, 16)
        if not data:
            break
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            request = json.loads(data)
            control, *handed = descriptors
            folder = os.path.realpath(tempfile.mkdtemp(prefix="traceminer-"))
            sandbox = Sandbox(level, folder, [*readable, *request["shown"]])
            tasks = _tasks(request, handed, sandbox)
            supervise(Channel.over(control), tasks, folder, request["memory_gb"])
        for descriptor in descriptors:
            os.close(descriptor)
    with contextlib.suppress(ChildProcessError):
        os.wait()  # with SIGCHLD ignored, this returns when every child has ended


def _tasks(request: dict[str, Any], handed: list[int], sandbox: Sandbox) -> list[Task]:
    """The role's process and, for a kernel, the builder that alone may write to the build cache."""
    if request["role"] == "judge":
        return [Task(functools.partial(_play, request, sandbox), handed)]
    near, far = (end.detach() for end in socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET))
    own = _writable(cache_root() / "triton" / request["kernel"])
    os.environ["TRITON_CACHE_DIR"] = own[0] if own else sandbox.work
    return [
        Task(functools.partial(_play, request, replace(sandbox, writable=own)), [near, *handed]),
        Task(functools.partial(_build, replace(sandbox, writable=_writable(cache_root()))), [far]),
    ]


def _writable(folder: Path) -> list[str]:
    """`[folder]`, created if need be, or an empty list if it can't be written."""
    with contextlib.suppress(OSError):  # a build will report it
        folder.mkdir(parents=True, exist_ok=True)
    return [str(folder)] if folder.is_dir() and os.access(folder, os.W_OK) else []


def _import_torch() -> None:
    import torch

    # cpp_extension asks on import, and a process that has asked the driver cannot fork.
    ask, torch.cuda.is_available = torch.cuda.is_available, lambda: True
    try:
        importlib.import_module("torch.utils.cpp_extension")
    finally:
        torch.cuda.is_available = ask
    importlib.import_module(_ROLES["judge"])
    importlib.import_module(_ROLES["candidate"])


def _play(request: dict[str, Any], sandbox: Sandbox, *descriptors: int) -> None:
    """Enter the sandbox and run the `main` of the requested role."""
    sandbox.enter()
    os.environ["CUDA_VISIBLE_DEVICES"] = request["gpu"]
    if request["role"] != "candidate":  # the driver makes one context at a time; keep ours light
        os.environ["CUDA_DEVICE_MAX_CONNECTIONS"] = "1"
    importlib.import_module(_ROLES[request["role"]]).main(*descriptors, **request["options"])


def _build(sandbox: Sandbox, descriptor: int) -> None:
    sandbox.enter(keep_privileges=True)  # to confine each compiler further
    service.serve(socket.socket(fileno=descriptor), sandbox.confine_thread)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], sys.argv[3:])
    os._exit(0)  # tearing torch down takes half a second
