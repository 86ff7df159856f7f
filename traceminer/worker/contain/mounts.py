"""Give a process in its own mount namespace a root folder that holds only chosen paths."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterable
from pathlib import Path

from traceminer.worker.contain import linux

NEW_NAMESPACE = 0x20000
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_MOUNT_SETATTR, _AT_CWD, _AT_RECURSIVE, _READ_ONLY = 442, -100, 0x8000, 1
_STREAMS = {"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"}


def make_private() -> None:
    _mount(None, "/", None, _RECURSIVE | _PRIVATE)


def mount_proc(root: str = "") -> None:
    os.makedirs(f"{root}/proc", exist_ok=True)
    _mount("proc", f"{root}/proc", "proc")


def change_root(root: str, tmp: str, readable: Iterable[str], writable: Iterable[str]) -> None:
    """Build the new root at the empty folder `root`, with `tmp` as its /tmp, and enter it."""
    _mount("tmpfs", root, "tmpfs")
    os.makedirs(f"{root}/dev/shm")
    _mount("tmpfs", f"{root}/dev/shm", "tmpfs")
    for name, target in _STREAMS.items():
        os.symlink(f"/proc/self/fd{target}", f"{root}/dev/{name}")
    _bind(tmp, f"{root}/tmp")
    shown: list[Path] = []
    for path in sorted(
        {_with_links(Path(path), root) for path in readable if os.path.exists(path)}
    ):
        if not any(map(path.is_relative_to, shown)):
            shown.append(path)
            _bind(str(path), f"{root}{path}")
            _set_read_only(f"{root}{path}", _AT_RECURSIVE)
    for folder in writable:
        _bind(folder, f"{root}{folder}")
    mount_proc(root)
    os.chroot(root)
    os.chdir("/")


def protect(tree: str, but: Iterable[str]) -> None:
    """Make the mount at `tree` read-only for the calling thread, but for some folders in it."""
    linux.call("unshare", NEW_NAMESPACE)
    for folder in but:
        _bind(folder, folder)
    _set_read_only(tree)


def _with_links(path: Path, root: str) -> Path:
    """Where `path` really is. Each symbolic link on the way is copied into the new root."""
    real = Path("/")
    for part in path.parts[1:]:
        real = real.parent if part == ".." else real / part
        if real.is_symlink():
            copy, target = Path(f"{root}{real}"), os.readlink(real)
            if not copy.is_symlink():
                copy.parent.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileExistsError):  # another sandbox shares this /tmp
                    copy.symlink_to(target)
            real = _with_links(real.parent / target, root)
    return real


def _bind(source: str, target: str) -> None:
    is_folder = os.path.isdir(source)
    os.makedirs(target if is_folder else os.path.dirname(target), exist_ok=True)
    if not is_folder:
        Path(target).touch()
    _mount(source, target, None, _BIND | _RECURSIVE)


def _set_read_only(path: str, flags: int = 0) -> None:
    change = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
    linux.call("syscall", _MOUNT_SETATTR, _AT_CWD, os.fsencode(path), flags, change, len(change))


def _mount(source: str | None, target: str, kind: str | None, flags: int = 0) -> None:
    names = [name and os.fsencode(name) for name in (source, target, kind)]
    linux.call("mount", *names, flags, None)
