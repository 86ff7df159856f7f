"""Share a GPU among checks, also those of other traceminer processes.

A check is admitted when its share of the GPU's memory is free. Timing holds the GPU alone: the
others stop between two steps of their work. All of it is locks on bytes of one file, which the
system frees when their holder dies.
"""

from __future__ import annotations

import contextlib
import fcntl
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

_TURNSTILE, _WORKING, _ADMISSION, _NEXT_TO_TIME, _FIRST_SLOT = 0, 1, 2, 3, 8
_SLOTS = 64  # each stands for an equal part of the memory
_SPARE_SLOTS = 16  # for checks that need next to none, and so need not queue behind large ones
# A timing that has to wait lets the others go on for a while, and then holds them twice as long.
_FIRST_HOLD_SECONDS, _BREAK_SECONDS = 0.5, 1.0


def open_lock_file(uuid: str) -> int:
    folder = Path(tempfile.gettempdir()) / f"traceminer-locks-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    return os.open(folder / uuid, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


class Gate:
    """One for each process. Without a lock file, as on a CPU, it never waits."""

    def __init__(self, file: int | None) -> None:
        self._file = file
        self._slots: set[int] = set()
        self.waited = self.waited_for_memory = 0.0  # seconds

    def admit(self, share: float, only: bool = False) -> None:
        """Wait until this share of the memory is ours, in place of any that we held.

        As the `only` check, wait until every other has left.
        """
        wanted = max(1, min(_SLOTS, math.ceil(share * _SLOTS)))
        choice = range(_FIRST_SLOT, _FIRST_SLOT + _SLOTS + _SPARE_SLOTS * only)
        wanted = len(choice) if only else wanted
        while len(self._slots) > wanted:
            self._lock(self._slots.pop(), fcntl.LOCK_UN)
        if len(self._slots) < wanted:
            self.leave()  # two checks that each wait while holding some would never get on
            spare = range(choice.stop, choice.stop + _SPARE_SLOTS)
            if wanted > 1 or not self._take_slots(wanted, spare):
                self._queue_for(wanted, choice)
        self.step()

    def leave(self) -> None:
        """Release this check's share of the GPU's memory."""
        self.pause()
        while self._slots:
            self._lock(self._slots.pop(), fcntl.LOCK_UN)

    def pause(self) -> None:
        """Say that we are not using the GPU until the next `step`."""
        self._lock(_WORKING, fcntl.LOCK_UN)

    def step(self) -> None:
        """Let any timing that is waiting go first, and then carry on."""
        self.pause()
        with self._timed():
            self._lock(_TURNSTILE, fcntl.LOCK_EX)
            self._lock(_WORKING, fcntl.LOCK_SH)
            self._lock(_TURNSTILE, fcntl.LOCK_UN)

    @contextlib.contextmanager
    def alone(self, is_quiet: Callable[[], bool]) -> Iterator[bool]:
        """Stop the other checks at their next step. Yields whether all of them have stopped.

        A step can spend seconds on the host, loading a library. It is not waited for once the
        GPU `is_quiet`, so it may still disturb the timing, and the caller must look for that.
        """
        self.pause()
        with self._timed():
            self._lock(_NEXT_TO_TIME, fcntl.LOCK_EX)
            hold = _FIRST_HOLD_SECONDS
            while (stopped := self._stop_others(is_quiet, hold)) is None:
                time.sleep(_BREAK_SECONDS)
                hold *= 2
            self._lock(_NEXT_TO_TIME, fcntl.LOCK_UN)
        try:
            yield stopped
        finally:
            self._lock(_WORKING, fcntl.LOCK_SH)
            self._lock(_TURNSTILE, fcntl.LOCK_UN)

    def _stop_others(self, is_quiet: Callable[[], bool], seconds: float) -> bool | None:
        """Close the turnstile, and say whether all have stopped once the GPU is ours.

        None, with the turnstile open again, if a long step keeps the GPU busy for `seconds`.
        """
        self._lock(_TURNSTILE, fcntl.LOCK_EX)
        deadline = time.monotonic() + seconds
        while not (stopped := self._try(_WORKING)) and not is_quiet():
            if time.monotonic() > deadline:
                self._lock(_TURNSTILE, fcntl.LOCK_UN)
                return None
            time.sleep(0.002)
        return stopped

    def _queue_for(self, wanted: int, choice: range) -> None:
        before = self.waited
        with self._timed():
            self._lock(_ADMISSION, fcntl.LOCK_EX)
            while not self._take_slots(wanted, choice):
                time.sleep(0.01)
            self._lock(_ADMISSION, fcntl.LOCK_UN)
        self.waited_for_memory += self.waited - before

    def _take_slots(self, wanted: int, choice: range) -> bool:
        """Lock free memory slots from `choice`; return whether `wanted` are now held."""
        for slot in choice:
            if len(self._slots) < wanted and slot not in self._slots and self._try(slot):
                self._slots.add(slot)
        return len(self._slots) == wanted

    def _try(self, byte: int) -> bool:
        try:
            self._lock(byte, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.waited += time.monotonic() - started

    def _lock(self, byte: int, mode: int) -> None:
        if self._file is not None:
            fcntl.lockf(self._file, mode, 1, byte)
