"""The system calls that Python's own modules lack, or lack in some builds."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import signal
import struct
import sys

_DEATH_SIGNAL, _DUMPABLE, _DROP_CAPABILITY, _ADOPT_ORPHANS, _NO_NEW_PRIVILEGES = 1, 4, 24, 36, 38
_OVERRIDE_FILE_MODES = 1  # the one capability that root keeps, or it could not read a user's venv
_ALLOW_SEALING, _ADD_SEALS, _SEAL_SIZE = 2, 1033, 2 | 4


def call(name: str, *arguments: object) -> int:
    """Call a function of the C library. Python integers are passed as longs."""
    given = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), name)(*given)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def sealed_memory(size: int) -> int:
    """A file in memory that nobody can resize. conda's Python has no `os.memfd_create`."""
    descriptor = call("memfd_create", b"traceminer", _ALLOW_SEALING)
    os.ftruncate(descriptor, size)
    fcntl.fcntl(descriptor, _ADD_SEALS, _SEAL_SIZE)
    return descriptor


def die_with_parent() -> None:
    _prctl(_DEATH_SIGNAL, signal.SIGKILL)


def adopt_orphans() -> None:
    """Become the parent of orphaned descendants, so that they can be found and ended."""
    _prctl(_ADOPT_ORPHANS, 1)


def forbid_tracing() -> None:
    """Keep other processes of this user out of this one's memory and files."""
    _prctl(_DUMPABLE, 0)


def drop_privileges() -> None:
    """Drop the capabilities of this thread and its children, so they can't undo the sandbox."""
    kept = 1 << _OVERRIDE_FILE_MODES if os.getuid() == 0 else 0
    for capability in range(64):
        if not kept >> capability & 1:
            _prctl(_DROP_CAPABILITY, capability)
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0))
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
    _prctl(_NO_NEW_PRIVILEGES, 1)


def exit_code(status: int) -> int:
    """As a shell gives it: 128 and the signal's number for a process that was killed."""
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            call("prctl", option, value, 0, 0, 0)
