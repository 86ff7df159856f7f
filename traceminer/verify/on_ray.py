"""Verify on a Ray cluster. Sources and builds travel with the tasks, never by a shared disk."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import ray

from traceminer.core.exceptions import TraceminerError
from traceminer.support.cluster import RETRIES, capacity, lost_errors
from traceminer.verify import folders
from traceminer.worker.build import export_builds, import_builds
from traceminer.worker.job import Job, Result
from traceminer.worker.runner import Runner


class RayExecutor:
    """Each job is a build that asks for a core, then a check that asks for a GPU."""

    def __init__(self, device: str) -> None:
        if device not in ("cuda", "cpu"):
            raise TraceminerError("With --ray the cluster picks the GPU: use --device cuda or cpu.")
        if device == "cuda" and not capacity("GPU"):
            raise TraceminerError("The Ray cluster has no GPU. C++ kernels run with --device cpu.")
        self._device = device
        # max_calls=0 keeps a GPU worker, and the torch that it has loaded, between tasks.
        self._beside_gpu = {"num_gpus": int(device == "cuda"), "max_calls": 0}

    def environments(self) -> list[dict[str, str]]:
        return [self._environment]

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[int, Result], None, None]:
        build, check = _task(_build), _task(_check, **self._beside_gpu)
        supplied = ray.put(folders.pack(jobs[0].settings.python_path))
        arch = self._environment.get("arch")
        waiting = enumerate(jobs)
        running: dict[Any, int] = {}
        try:
            while True:
                for index, job in waiting:
                    built = build.remote(job, supplied, self._device, arch)
                    running[check.remote(job, supplied, self._device, built)] = index
                    if len(running) >= 2 * capacity("CPU"):
                        break
                if not running:
                    return
                (ready,), _ = ray.wait(list(running))
                try:
                    result = ray.get(ready)
                except lost_errors():
                    reason = f"The cluster lost this job's worker {RETRIES + 1} times."
                    result = Result("inconclusive", reason=reason)
                yield running.pop(ready), result
        finally:
            for promise in running:
                ray.cancel(promise, force=True)

    @cached_property
    def _environment(self) -> dict[str, str]:
        found: dict[str, str] = ray.get(_task(_describe, **self._beside_gpu).remote(self._device))
        return found


def _task(function: Any, **resources: int) -> Any:
    remote: Any = ray.remote
    return remote(num_cpus=1, max_retries=RETRIES, **resources)(function)


def _describe(device: str) -> dict[str, str]:
    return _runner().environment(device)


def _build(job: Job, supplied: bytes, device: str, arch: str | None) -> bytes:
    with _at_home(job, supplied) as local:
        return export_builds(_runner().prepare(local, device, arch))


def _check(job: Job, supplied: bytes, device: str, builds: bytes) -> Result:
    import_builds(builds)
    with _at_home(job, supplied) as local:
        return _runner().check(local, device)


@contextmanager
def _at_home(job: Job, supplied: bytes) -> Iterator[Job]:
    """Unpack the zipped `--python-path` folders on this node; yield a job that uses them."""
    with tempfile.TemporaryDirectory(prefix="traceminer-") as root:
        folders.unpack(supplied, Path(root))
        yield folders.relocated(job, Path(root))


def _runner() -> Runner:
    # Ray may give one worker another GPU for its next task.
    return _runner_for(os.environ.get("CUDA_VISIBLE_DEVICES"))


@lru_cache(maxsize=8)
def _runner_for(_visible_devices: str | None) -> Runner:
    return Runner()
