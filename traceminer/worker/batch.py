"""Many jobs at once: builds on all cores, while each GPU runs one kernel at a time."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator, Sequence

from traceminer.support.cores import usable_cores
from traceminer.worker.job import Job, Result
from traceminer.worker.runner import Runner

__all__ = ["run_batch"]

# Checks that set up while another has the GPU. Each holds two CUDA contexts.
_MOST_IN_FLIGHT = 5
_BYTES_IN_FLIGHT = 12 << 30


def run_batch(
    runner: Runner, jobs: Sequence[Job], devices: Sequence[str], cores: int | None = None
) -> Iterator[tuple[int, Result]]:
    """Yield each job's index and result as it arrives. Closing this ends the work in progress."""
    cores = cores or usable_cores()
    devices = devices or ["cuda"]
    unbuilt: queue.SimpleQueue[int] = queue.SimpleQueue()
    built: queue.SimpleQueue[int] = queue.SimpleQueue()
    done: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()
    stopping = threading.Event()

    def build(index: int, device: str) -> None:
        runner.prepare(jobs[index], device)
        built.put(index)

    def check(index: int, device: str) -> None:
        done.put((index, runner.check(jobs[index], device)))

    def work(
        waiting: queue.SimpleQueue[int], step: Callable[[int, str], None], device: str
    ) -> None:
        while not stopping.is_set():
            try:
                index = waiting.get(timeout=0.05)
            except queue.Empty:
                continue
            try:
                step(index, device)
            except BaseException as error:
                done.put(error)

    for index in range(len(jobs)):
        unbuilt.put(index)
    plans = [(unbuilt, build, devices[0])] * min(cores, len(jobs))
    for device in devices:
        gpu = runner.gpu(device)
        width = min(_MOST_IN_FLIGHT, max(2, gpu.memory // _BYTES_IN_FLIGHT)) if gpu else cores
        plans += [(built, check, device)] * min(width, len(jobs))
    threads = [threading.Thread(target=work, args=plan, daemon=True) for plan in plans]
    for thread in threads:
        thread.start()
    finished = 0
    try:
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
