"""Limit which files a thread may use, with Landlock. It needs no privileges or namespaces."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterable

from traceminer.worker.contain import linux

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF, _PATH_BENEATH = 444, 445, 446, 1
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_FOLDER
_OF_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_EVERY_RIGHT = {2: (1 << 14) - 1, 3: (1 << 15) - 1}  # by Landlock's version


def restrict(readable: Iterable[str], writable: Iterable[str]) -> None:
    """Deny the calling thread, and all that it starts, every other file."""
    version = linux.call("syscall", _CREATE_RULESET, None, 0, 1)
    if version < 2:
        raise OSError("The first version of Landlock forbids moving a file between folders.")
    every = _EVERY_RIGHT[min(version, 3)]
    ruleset = linux.call("syscall", _CREATE_RULESET, struct.pack("Q", every), 8, 0)
    for paths, rights in ((readable, _READ), (writable, every)):
        for path in paths:
            with contextlib.suppress(FileNotFoundError, PermissionError, NotADirectoryError):
                descriptor = os.open(path, os.O_PATH)
                granted = rights if os.path.isdir(path) else rights & _OF_A_FILE
                rule = struct.pack("=Qi", granted, descriptor)
                linux.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)
                os.close(descriptor)
    linux.drop_privileges()
    linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
