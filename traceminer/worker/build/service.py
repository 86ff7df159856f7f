"""Build for a kernel's process, which can't reach the cache itself.

The builder works out each entry's key on its own, and confines every compiler to the folder of the
entry that it is making. So no kernel chooses what another kernel is given.
"""

from __future__ import annotations

import base64
import os
import signal
import socket
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from traceminer.worker.build import builder, toolchain
from traceminer.worker.build.builder import BuildPath, Built, Outcome
from traceminer.worker.build.recipe import Recipe
from traceminer.worker.build.toolchain import ToolchainMissing
from traceminer.worker.contain import linux
from traceminer.worker.contain.channel import Channel, Closed

# What a kernel may set that changes a build. Each is part of the key, or can't change the result.
_FORWARDED = (*toolchain.HIDDEN_SETTINGS, "MAX_JOBS")


class BuildClient:
    """Called like `builder.build`. Each build has its own connection, so threads may share it."""

    def __init__(self, descriptor: int) -> None:
        """Take over `descriptor`, a socket whose other end `serve` reads."""
        self._requests = socket.socket(fileno=descriptor)

    def __call__(self, recipe: Recipe, path: BuildPath, culprit: str | None) -> Built:
        """Have the build process compile `recipe`, and return the library and the outcome."""
        near, far = socket.socketpair()
        settings = {name: os.environ.get(name) for name in _FORWARDED}
        try:
            with near:
                with far:
                    socket.send_fds(self._requests, [b"."], [far.fileno()])
                channel = Channel(near)
                channel.send(
                    {
                        "recipe": asdict(recipe),
                        "path": path,
                        "culprit": culprit,
                        "settings": settings,
                    }
                )
                reply = channel.receive()
        except (Closed, OSError):
            raise ToolchainMissing("Cannot build: the process that builds has ended") from None
        if "trouble" in reply:
            raise ToolchainMissing(reply["trouble"])
        library = base64.b64decode(reply["library"])
        return Built(reply["key"], library, Outcome(**reply["outcome"]), reply["cached"])


def serve(requests: socket.socket, confine: Callable[[Path], None]) -> None:
    """Answer each request in a child, until the kernel's process is gone."""
    linux.forbid_tracing()
    toolchain.confine = confine
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        if os.fork() == 0:
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                channel = Channel.over(descriptors[0])
                channel.send(_answer(**channel.receive()))
            finally:
                os._exit(0)
        os.close(descriptors[0])


def _answer(
    recipe: dict[str, Any], path: BuildPath, culprit: str | None, settings: dict[str, str | None]
) -> dict[str, Any]:
    """Run one build with the client's settings, and return the result or error as a reply."""
    for name in _FORWARDED:
        os.environ.pop(name, None)
        if (value := settings.get(name)) is not None:
            os.environ[name] = value
    try:
        built = builder.build(Recipe(**recipe), "fast" if path == "fast" else "stock", culprit)
    except Exception as error:
        return {"trouble": str(error)}
    return asdict(built) | {"library": base64.b64encode(built.library).decode()}
