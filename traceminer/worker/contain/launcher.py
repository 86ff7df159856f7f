"""Start a fork server, and ask it for contained processes."""

from __future__ import annotations

import contextlib
import json
import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from traceminer.core.model import content_id
from traceminer.worker.contain.channel import Channel, Closed
from traceminer.worker.contain.exposure import readable_paths, scrubbed_environment
from traceminer.worker.contain.supervisor import Ending
from traceminer.worker.job import Job


class Contained:
    """A handle on a sandboxed process, which is ended when the handle's sockets close."""

    def __init__(self, channel: Channel, control: Channel) -> None:
        self.channel = channel
        self._control = control
        self._ending: Ending | None = None

    @property
    def ended(self) -> bool:
        return self._ending is not None

    def stop(self) -> None:
        """Start ending its whole tree. Any thread may call this."""
        with contextlib.suppress(OSError):
            self._control.socket.shutdown(socket.SHUT_WR)

    def end(self, grace: float = 0.0) -> Ending:
        """End its whole tree and say how it went. It has `grace` seconds to end by itself."""
        for patience in (grace, 40.0):
            if self._ending is None and patience:
                with contextlib.suppress(Closed, OSError):
                    self._ending = Ending(**self._control.receive(patience))
            self.stop()
        self._ending = self._ending or Ending()
        self.close()
        return self._ending

    def close(self) -> None:
        """End its whole tree without waiting."""
        self._control.close()
        self.channel.close()


class Launcher:
    """A connection to a fork server. The server ends when the last connection is closed."""

    def __init__(self, requests: socket.socket) -> None:
        self.requests = requests

    def spawn(
        self, role: str, job: Job, *, gpu: str = "", handed: Sequence[int] = (), **options: Any
    ) -> Contained:
        """Call the role's `main(channel, *handed, **options)` in a sandbox made for `job`.

        `gpu` is the value of CUDA_VISIBLE_DEVICES there.
        """
        (control, far_control), (channel, far_channel) = socket.socketpair(), socket.socketpair()
        request: dict[str, Any] = {
            "role": role,
            "gpu": gpu,
            "options": options,
            "kernel": content_id(job.code),
        }
        request |= {"memory_gb": job.settings.memory_gb, "shown": job.settings.python_path}
        # If the server is gone, the caller finds the channel closed.
        with far_control, far_channel, contextlib.suppress(OSError):
            descriptors = [far_control.fileno(), far_channel.fileno(), *handed]
            socket.send_fds(self.requests, [json.dumps(request).encode()], descriptors)
        return Contained(Channel(channel), Channel(control))


class Server(Launcher):
    """A fork server of our own. Requests may be made at once: they wait until it is ready."""

    def __init__(self, level: str) -> None:
        near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        super().__init__(near)
        self.level = level
        module = "traceminer.worker.contain.server"
        arguments = [str(far.fileno()), level, *readable_paths()]
        with far:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                env=scrubbed_environment(),
                cwd="/",
                pass_fds=[far.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the owner, who then ends us in order
            )

    def close(self, wait: bool = True) -> None:
        self.requests.close()
        if wait:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(10)
        self.process.kill()
        self.process.wait()
