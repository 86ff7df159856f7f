"""Cut a process off from the network, other processes and the user's files, where Linux lets us."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import os
import socket
import struct
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from traceminer.worker.contain import landlock, linux, mounts

NETWORK, PROCESSES, FILES = "network", "processes", "files"
# Strongest first. TRACEMINER_ISOLATION names the strongest level to try.
LEVELS = {
    "full": (NETWORK, PROCESSES, FILES),  # by namespaces
    "files": (FILES,),  # by Landlock
    "processes": (NETWORK, PROCESSES),
    "network": (NETWORK,),
    "none": (),
}
_NEW_USER, _NEW_PIDS, _NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_DEVICES = ("null", "zero", "full", "random", "urandom", "nvidia*", "dri", "kfd", "dxg")


@dataclass(frozen=True, slots=True)
class Sandbox:
    """What a process may use, besides its own `work` folder inside the throw-away `folder`."""

    level: str
    folder: str
    readable: Sequence[str] = ()
    writable: Sequence[str] = ()

    @property
    def work(self) -> str:
        return f"{self.folder}/work"

    def enter(self, keep_privileges: bool = False) -> None:
        """Confine this process. It may return in a descendant, whose exit status is passed up."""
        for name in ("work", "tmp", "root"):
            os.makedirs(f"{self.folder}/{name}", exist_ok=True)
        devices = [path for pattern in _DEVICES for path in glob.glob(f"/dev/{pattern}")]
        writable, limits = [*self.writable, self.work], LEVELS[self.level]
        if self.level == "files":
            # The GPU's driver writes its threads' names in /proc.
            landlock.restrict(self.readable, [*writable, *devices, "/proc", "/dev/shm"])
        if NETWORK in limits:
            _unshare(_NEW_NETWORK | (mounts.NEW_NAMESPACE | _NEW_PIDS) * (PROCESSES in limits))
            with contextlib.suppress(OSError), socket.socket() as handle:
                # compute-sanitizer talks to its target over a loopback, here a private one.
                fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        if PROCESSES in limits:
            _continue_in_child()
            mounts.make_private()
            if FILES in limits:
                root, tmp = f"{self.folder}/root", f"{self.folder}/tmp"
                mounts.change_root(root, tmp, [*self.readable, *devices], writable)
            else:
                mounts.mount_proc()
        if NETWORK in limits and not keep_privileges:
            linux.drop_privileges()
        if PROCESSES in limits:
            _continue_in_child()  # process 1 ignores most signals, so the work is done by process 2
        os.chdir(self.work)
        os.environ.update(HOME=self.work, TMPDIR=self.work, TORCH_EXTENSIONS_DIR=self.work)
        tempfile.tempdir = self.work

    def confine_thread(self, folder: Path) -> None:
        """Of the writable paths, leave the calling thread and what it starts only `folder`."""
        inside = [str(folder)] if any(map(folder.is_relative_to, self.writable)) else []
        if self.level == "files":
            landlock.restrict(["/"], [*inside, self.work, "/dev"])
        if self.level == "full":
            for tree in self.writable:
                mounts.protect(tree, inside)
        if NETWORK in LEVELS[self.level]:
            linux.drop_privileges()


def strongest(limit: str, readable: Sequence[str]) -> str:
    """The strongest level, no stronger than `limit`, that this system grants."""
    names = list(LEVELS)
    for level in names[names.index(limit) : -1]:
        with tempfile.TemporaryDirectory(prefix="traceminer-") as folder:
            child = os.fork()
            if child == 0:
                try:
                    Sandbox(level, os.path.realpath(folder), readable).enter()
                    os._exit(0)
                finally:
                    os._exit(1)
            if os.waitpid(child, 0)[1] == 0:
                return level
    return "none"


def _unshare(flags: int) -> None:
    """Enter new namespaces, by way of a user namespace if permission is lacking."""
    try:
        linux.call("unshare", flags)
    except PermissionError:
        user, group = os.getuid(), os.getgid()
        linux.call("unshare", flags | _NEW_USER)
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            Path(f"/proc/self/{name}").write_text(text)


def _continue_in_child() -> None:
    """Fork and return in the child. The parent waits, then exits with the child's status."""
    child = os.fork()
    if child == 0:
        linux.die_with_parent()
        return
    os.closerange(0, 1024)  # peers must see the end of a socket when the worker closes it
    while True:
        ended, status = os.wait()
        if ended == child:
            os._exit(linux.exit_code(status))
