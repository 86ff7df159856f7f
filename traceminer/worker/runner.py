"""Check kernels from a process that never imports torch."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Literal, Self

from traceminer.core.exceptions import TraceminerError
from traceminer.core.taxonomy import CATEGORIES, severity_of
from traceminer.worker import faults, machine
from traceminer.worker.contain.isolation import LEVELS
from traceminer.worker.contain.launcher import Contained, Server
from traceminer.worker.job import CHECKS_VERSION, Decided, Job, Result, unavailable
from traceminer.worker.run import ContextLost, Crowded, GpuRefused, Run
from traceminer.worker.second_opinions import with_second_opinions

__all__ = ["Runner"]

# Slow work that a batch keeps out of its other checks' way.
Detour = Literal["stock build", "run alone"]
Aside = Callable[[Detour], contextlib.AbstractContextManager[object]]

_TOOLS = {"nvcc": "nvcc", "g++": "c++", "sanitizer": "compute-sanitizer"}


class Runner:
    """Owns a fork server that has imported torch. Any number of threads may use it at once."""

    def __init__(self) -> None:
        level = os.environ.get("TRACEMINER_ISOLATION") or "full"
        if level not in LEVELS:
            raise TraceminerError(f"TRACEMINER_ISOLATION must be one of {', '.join(LEVELS)}.")
        self._torch = machine.torch_versions()
        self._lock = threading.Lock()
        self._live: set[Contained] = set()
        self._closed = False
        self._server = Server(level) if self._torch and sys.platform == "linux" else None
        self._retired: list[Server] = []
        self._used = False
        # Each problem is probed, and its reference timed, only once.
        self._known: defaultdict[tuple[object, ...], dict[str, Any]] = defaultdict(dict)
        pool = ThreadPoolExecutor(2)
        self._gpus = pool.submit(machine.find_gpus)
        self._versions = pool.submit(_versions)
        pool.shutdown(wait=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every process that was started. Checks in progress return `inconclusive`."""
        with self._lock:
            self._closed = True
            servers = [*self._retired, *filter(None, [self._server])]
            self._retired, self._server = [], None
        self.cancel()
        for server in servers:
            server.close(wait=self._used)

    def cancel(self) -> None:
        """End the checks in progress."""
        with self._lock:
            for process in self._live:
                process.stop()

    def devices(self) -> list[str]:
        return [f"cuda:{index}" for index in range(len(self._gpus.result()))]

    def gpu(self, device: str) -> machine.Gpu | None:
        """None for `cpu`, and for a GPU that is not there."""
        if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
            raise TraceminerError(f"Unknown device {device!r}; use cuda, cuda:N or cpu.")
        gpus = [] if device == "cpu" else self._gpus.result()
        index = int(device.partition(":")[2] or 0)
        return gpus[index] if index < len(gpus) else None

    def environment(self, device: str) -> dict[str, str]:
        """Everything about this machine that a verdict may depend on."""
        if self._torch is None:
            raise TraceminerError(f"torch is not installed; {machine.INSTALL['torch']}.")
        gpu = self.gpu(device)
        found = {"device": gpu.name if gpu else "cpu" if device == "cpu" else "none"}
        found |= {"arch": gpu.arch} if gpu else {}
        found |= {"torch": self._torch[0], "cuda": self._torch[1] or "none"}
        return found | self._versions.result() | {"checks": CHECKS_VERSION}

    def prepare(self, job: Job, device: str, arch: str | None = None) -> list[str]:
        """Build a job's extensions into the cache, without a GPU. Returns their keys."""
        gpu = None if arch else self.gpu(device)
        keys: list[str] = []
        for code in filter(None, (job.code, job.repaired_code)):
            with contextlib.suppress(Decided, OSError):
                run = self._run(replace(job, code=code), device, gpu)
                keys += run.prepare(arch or (gpu.arch if gpu else None))
        return list(dict.fromkeys(keys))

    def check(
        self,
        job: Job,
        device: str,
        *,
        shared: bool = False,
        aside: Aside = contextlib.nullcontext,
    ) -> Result:
        """A verdict, whatever the kernel does and whatever this machine lacks.

        A job with no code only probes its problem for weaknesses. A `shared` check lets others
        use the GPU too. `aside` surrounds a stock build that confirms a verdict, and a second
        try with the GPU to itself.
        """
        started = time.monotonic()
        gpu = self.gpu(device)

        def once(one: Job, run: int) -> Result:
            if one.settings.stock_build and not job.settings.stock_build:
                with aside("stock build"):
                    self.prepare(one, device)
            with contextlib.suppress(Crowded):
                return self._once(one, device, gpu, {"run": run, "shared": shared and bool(gpu)})
            with aside("run alone"):
                return self._once(one, device, gpu, {"run": run, "shared": False})

        result = with_second_opinions(job, once)
        if self._torch:
            result.environment = self.environment(device)
        result.device = gpu.name if gpu else "cpu" if device == "cpu" else None
        category = "kernel_not_used" if result.cause == "no_custom_kernel" else result.category
        if category and result.verdict != "inconclusive":
            known = CATEGORIES[category]
            result.severity = severity_of(
                category, known.stage, result.cause, result.blame or known.blame
            )
        result.seconds = time.monotonic() - started
        return result

    def _once(
        self, job: Job, device: str, gpu: machine.Gpu | None, orders: dict[str, Any]
    ) -> Result:
        """One run's result, retried after a lost context or a refused sandbox. Raises `Crowded`."""
        skipped: list[str] = []
        known = self._known[job.reference, job.settings, device] if job.code else {}
        while True:
            server = self._server
            try:
                result = self._run(job, device, gpu).check(
                    orders | {"skipped": skipped, "known": dict(known)}
                )
                known.update(result.details.pop("known", {}))
                return result
            except Decided as decided:
                return decided.result
            except OSError as error:
                return unavailable(f"A worker could not be started: {error}.", "worker").result
            except ContextLost as lost:
                if lost.probe in skipped:
                    return unavailable("The reference breaks the GPU's context.", "worker").result
                skipped.append(lost.probe)
            except GpuRefused as refusal:
                if not self._lower_isolation(server):
                    return unavailable(str(refusal), "no_gpu").result

    def _run(self, job: Job, device: str, gpu: machine.Gpu | None) -> Run:
        """Set up a run with a live fork server. Raises `Decided` if none is possible."""
        if (job.code or job.reference is None) and (
            fault := faults.source_fault(job.code, job.entry)
        ):
            raise fault
        folders = tuple(map(os.path.abspath, job.settings.python_path))  # it runs elsewhere
        job = replace(job, settings=replace(job.settings, python_path=folders))
        if self._closed:
            raise unavailable("The check was cancelled.", "cancelled")
        if self._torch is None or self._server is None:
            need = f"torch is not installed; {machine.INSTALL['torch']}"
            need = "Running a kernel needs Linux" if self._torch else need
            raise unavailable(f"It parses; it was not built or run. {need}.", "no_torch")
        with self._lock:
            if self._server.process.poll() is not None:
                self._retired.append(self._server)
                self._server = Server(self._server.level)
        return Run(job, device, gpu, bool(self._torch[1]), self._server, self._tracked)

    def _lower_isolation(self, failed: Server | None) -> bool:
        """Switch to a server one isolation level below `failed`; return whether to retry.

        Some drivers refuse a sandboxed process. No code from a log has run at that point.
        """
        levels = list(LEVELS)
        with self._lock:
            if failed is None or self._closed or failed.level == levels[-1]:
                return False
            if self._server is failed:
                self._retired.append(failed)
                self._server = Server(levels[levels.index(failed.level) + 1])
        return True

    @contextlib.contextmanager
    def _tracked(self, process: Contained) -> Iterator[Contained]:
        """Register a process so that `cancel` can stop it, and close it afterwards."""
        with self._lock:
            self._live.add(process)
            self._used = True
            if self._closed:
                process.stop()
        try:
            yield process
        finally:
            with self._lock:
                self._live.discard(process)
                process.close()


def _versions() -> dict[str, Any]:
    found = {name: machine.tool_version(tool) for name, tool in _TOOLS.items()}
    found["triton"] = machine.package_version("triton")
    return {name: version or "none" for name, version in found.items()}
