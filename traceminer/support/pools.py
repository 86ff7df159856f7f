"""Run one function over many tasks: on this machine's cores, or on a Ray cluster."""

from __future__ import annotations

import importlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from traceminer.core.exceptions import TraceminerError
from traceminer.support.cluster import RETRIES, capacity, connected, lost_errors
from traceminer.support.cores import usable_cores

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Answer = TypeVar("Answer")

_MOST_BY_DEFAULT = 8  # beyond this the single writer is the limit, and memory only grows


class Pool(Protocol):
    size: int  # how many processes one large job is worth dividing among

    def start(self, module: str) -> None:
        """Start the workers and have them import `module`, while the caller does other work."""

    def map(
        self,
        function: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Iterable[Task],
        *,
        in_process: bool,
    ) -> Iterator[tuple[Task, Answer | None]]:
        """Each task with its answer, in order; None when the task kills its worker.

        `in_process` says that the work is too small to be worth starting processes for.
        """


@contextmanager
def open_pool(jobs: int | None, ray: str | None) -> Iterator[Pool]:
    """A pool on the Ray cluster at the address `ray`, or else of `jobs` local processes."""
    if ray:
        with connected(ray):
            yield RayPool()
        return
    pool = LocalPool(jobs)
    try:
        yield pool
    finally:
        pool.close()


class RayPool:
    """Runs each task on one core of a Ray cluster. Every node must see the same log paths."""

    size = _MOST_BY_DEFAULT

    def start(self, module: str) -> None:
        """Ray keeps its own workers ready."""

    def map(
        self,
        function: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Iterable[Task],
        *,
        in_process: bool,
    ) -> Iterator[tuple[Task, Answer | None]]:
        import ray

        remote: Any = ray.remote(num_cpus=1, max_retries=RETRIES)(function)
        shared_once = ray.put(shared)
        running = deque[tuple[Task, Any]]()

        def oldest() -> tuple[Task, Answer | None]:
            task, promise = running.popleft()
            try:
                return task, ray.get(promise)
            except lost_errors():
                return task, None

        for task in tasks:
            running.append((task, remote.remote(shared_once, task)))
            if len(running) > 2 * capacity("CPU"):
                yield oldest()
        while running:
            yield oldest()


class LocalPool:
    """Fresh processes, started on first use. Only a few tasks are in flight, to bound memory."""

    def __init__(self, jobs: int | None) -> None:
        if jobs is not None and jobs < 1:
            raise TraceminerError("The number of jobs must be at least 1.")
        self.size = jobs or min(usable_cores(), _MOST_BY_DEFAULT)
        self._executor: Any = None

    def start(self, module: str) -> None:
        for _ in range(self.size if self.size > 1 else 0):
            self._submit(_import, module)

    def map(
        self,
        function: Callable[[Shared, Task], Answer],
        shared: Shared,
        tasks: Iterable[Task],
        *,
        in_process: bool,
    ) -> Iterator[tuple[Task, Answer | None]]:
        if in_process or self.size == 1:
            yield from ((task, function(shared, task)) for task in tasks)
            return
        from loky import BrokenProcessPool

        waiting, running = iter(tasks), deque[tuple[Task, Any]]()
        while True:
            try:
                for task in waiting:
                    running.append((task, None))
                    running[-1] = task, self._submit(function, shared, task)
                    if len(running) > self.size + 1:
                        break
                if not running:
                    return
                answer = running[0][1].result()
            except BrokenProcessPool:
                # Any of the tasks in flight may be the cause, so each is tried alone.
                self.close()
                while running:
                    task = running.popleft()[0]
                    yield task, self._alone(function, shared, task)
            else:
                yield running.popleft()[0], answer

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None

    def _alone(self, function: Callable[..., Answer], *arguments: object) -> Answer | None:
        """Run one task with no other in flight. Returns None if it kills its worker."""
        from loky import BrokenProcessPool

        try:
            answer: Answer = self._submit(function, *arguments).result()
        except BrokenProcessPool:
            self.close()
            return None
        return answer

    def _submit(self, function: Callable[..., object], *arguments: object) -> Any:
        if self._executor is None:
            # loky, unlike multiprocessing, asks for no __main__ guard in the user's script.
            from loky import ProcessPoolExecutor

            self._executor = ProcessPoolExecutor(
                self.size,
                initializer=_start_worker,
                initargs=(os.getpid(),),
                env={"POLARS_MAX_THREADS": "1"},
            )
        return self._executor.submit(function, *arguments)


def _import(module: str) -> None:
    importlib.import_module(module)


def _start_worker(parent: int) -> None:
    """Set up a worker process: it ignores Ctrl-C, and exits when its parent does."""
    import gc
    import signal

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    gc.set_threshold(50_000)  # syntax trees allocate fast and hold no cycles
    threading.Thread(target=leave_with_parent, daemon=True).start()
