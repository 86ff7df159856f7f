"""Many jobs at once: builds on all cores, and as many checks on each GPU as its memory takes."""

from __future__ import annotations

import contextlib
import functools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError

from traceminer.core.source.traits import traits_of
from traceminer.support.cores import usable_cores
from traceminer.worker.job import Job, Result
from traceminer.worker.runner import Detour, Runner

__all__ = ["run_batch"]

# A check in progress holds two or more CUDA contexts, even while it waits to be admitted.
_BYTES_A_CHECK = 5 << 30


def run_batch(
    runner: Runner, jobs: Sequence[Job], devices: Sequence[str], cores: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each job's index and result as it arrives. Closing this ends the work in progress."""
    batch, finished = _Batch(runner, jobs, cores or usable_cores()), 0
    try:
        batch.start(devices or ["cuda"])
        while finished < len(jobs):
            item = batch.done.get()
            if isinstance(item, BaseException):
                raise item
            finished += 1
            yield item
    finally:
        batch.stop(cancel=finished < len(jobs))


class _Device:
    def __init__(self, name: str, width: int) -> None:
        self.name, self.places = name, threading.Semaphore(width)
        self.last_places = threading.Semaphore(2)  # one has the GPU alone while the next starts


class _Batch:
    def __init__(self, runner: Runner, jobs: Sequence[Job], cores: int) -> None:
        self._runner, self._jobs, self._cores = runner, jobs, cores
        self._unbuilt: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._built: queue.SimpleQueue[int] = queue.SimpleQueue()
        self.done: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._stopping = threading.Event()
        self._stock_builders = threading.Semaphore(max(1, cores // 2))  # each runs two compilers
        self._in_line = set(range(len(jobs)))  # neither finished nor set aside
        self._line_is_empty = threading.Event()

    def start(self, devices: Sequence[str]) -> None:
        # A kernel with nothing to build need not wait for the first build's headers.
        for index, job in enumerate(self._jobs):
            builds = traits_of(job.repaired_code or job.code).builds
            (self._unbuilt if builds else self._built).put(index)
        for _ in range(min(self._cores, self._unbuilt.qsize())):
            self._serve(self._unbuilt, functools.partial(self._build, devices[0]))
        for name in devices:
            gpu = self._runner.gpu(name)
            width = max(2, min(self._cores, gpu.budget // _BYTES_A_CHECK)) if gpu else self._cores
            check = functools.partial(self._check, _Device(name, width))
            for _ in range(min(width, len(self._jobs))):
                self._serve(self._built, check)

    def stop(self, cancel: bool) -> None:
        self._stopping.set()
        self._line_is_empty.set()
        for thread in self._threads:
            while thread.is_alive():
                if cancel:
                    self._runner.cancel()  # again and again, as a check may go on to its next run
                thread.join(0.05)

    def _serve(self, waiting: queue.SimpleQueue[int], step: Callable[[int], bool]) -> None:
        """Start a thread that takes jobs from `waiting`, for as long as `step` returns true."""

        def work() -> None:
            going = True
            while going and not self._stopping.is_set():
                try:
                    going = step(waiting.get(timeout=0.05))
                except queue.Empty:
                    continue
                except BaseException as error:
                    self.done.put(error)

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _build(self, device: str, index: int) -> bool:
        self._runner.prepare(self._jobs[index], device)
        self._built.put(index)
        return True

    def _check(self, device: _Device, index: int) -> bool:
        """Returns false if the job was set aside, since another thread has then taken over."""
        aside = functools.partial(self._aside, device, index)
        with device.places:
            if not self._stopping.is_set():
                job, shared = self._jobs[index], len(self._jobs) > 1
                result = self._runner.check(job, device.name, shared=shared, aside=aside)
                self.done.put((index, result))
        return self._leave_line(index)

    @contextlib.contextmanager
    def _aside(self, device: _Device, index: int, detour: Detour) -> Iterator[None]:
        """Give this check's place to the next job. What needs the GPU alone goes last."""
        device.places.release()
        try:
            if self._leave_line(index):
                self._serve(self._built, functools.partial(self._check, device))
            if detour == "run alone":
                self._line_is_empty.wait()
            with device.last_places if detour == "run alone" else self._stock_builders:
                if self._stopping.is_set():
                    raise CancelledError
                yield
        finally:
            device.places.acquire()

    def _leave_line(self, index: int) -> bool:
        """Returns whether the job was still in line."""
        was_in_line = index in self._in_line
        self._in_line.discard(index)
        if not self._in_line:
            self._line_is_empty.set()
        return was_in_line
