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
from traceminer.worker.runner import Runner

__all__ = ["run_batch"]

# A check in progress holds two or more CUDA contexts, even while it waits to be admitted.
_BYTES_A_CHECK = 5 << 30


def run_batch(
    runner: Runner, jobs: Sequence[Job], devices: Sequence[str], cores: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each job's index and result as it arrives. Closing this ends the work in progress."""
    cores = cores or usable_cores()
    devices = devices or ["cuda"]
    unbuilt: queue.SimpleQueue[int] = queue.SimpleQueue()
    built: queue.SimpleQueue[int] = queue.SimpleQueue()
    done: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()
    stopping, threads = threading.Event(), list[threading.Thread]()
    stock_builders = threading.Semaphore(max(1, cores // 2))  # each runs two compilers

    def build(index: int) -> None:
        runner.prepare(jobs[index], devices[0])
        built.put(index)

    def check(device: str, places: threading.Semaphore, index: int) -> bool:
        """Returns whether another thread has taken over from this one."""
        replaced = False

        @contextlib.contextmanager
        def aside() -> Iterator[None]:
            """Give this check's place to the next job while it waits for a stock build."""
            nonlocal replaced
            places.release()
            if not replaced:
                replaced = True
                start(built, functools.partial(check, device, places))
            try:
                with stock_builders:
                    if stopping.is_set():
                        raise CancelledError
                    yield
            finally:
                places.acquire()

        with places:
            if not stopping.is_set():
                result = runner.check(jobs[index], device, shared=len(jobs) > 1, aside=aside)
                done.put((index, result))
        return replaced

    def work(waiting: queue.SimpleQueue[int], step: Callable[[int], bool | None]) -> None:
        while not stopping.is_set():
            try:
                if step(waiting.get(timeout=0.05)):
                    return
            except queue.Empty:
                continue
            except BaseException as error:
                done.put(error)

    def start(waiting: queue.SimpleQueue[int], step: Callable[[int], bool | None]) -> None:
        thread = threading.Thread(target=work, args=(waiting, step), daemon=True)
        thread.start()
        threads.append(thread)

    # A kernel with nothing to build need not wait for the first build's headers.
    for index, job in enumerate(jobs):
        (unbuilt if traits_of(job.repaired_code or job.code).builds else built).put(index)
    finished = 0
    try:
        for _ in range(min(cores, unbuilt.qsize())):
            start(unbuilt, build)
        for device in devices:
            gpu = runner.gpu(device)
            width = max(2, min(cores, gpu.budget // _BYTES_A_CHECK)) if gpu else cores
            step = functools.partial(check, device, threading.Semaphore(width))
            for _ in range(min(width, len(jobs))):
                start(built, step)
        while finished < len(jobs):
            item = done.get()
            if isinstance(item, BaseException):
                raise item
            finished += 1
            yield item
    finally:
        stopping.set()
        for thread in threads:
            while thread.is_alive():
                if finished < len(jobs):
                    runner.cancel()  # again and again, as a check may go on to its next run
                thread.join(0.05)
