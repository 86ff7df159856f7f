"""Where jobs run. This machine is one such place; a Ray cluster is the other."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Protocol

from traceminer.core.exceptions import TraceminerError
from traceminer.verify.records import Target, Verification
from traceminer.worker.batch import run_batch
from traceminer.worker.job import Job, Result
from traceminer.worker.runner import Runner


class Executor(Protocol):
    def environments(self) -> list[dict[str, str]]:
        """The GPU and versions that a job may meet; a verdict from one of them is reused."""

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[int, Result], None, None]:
        """Each job's index with its result, as they arrive."""


class LocalExecutor:
    """Every local GPU for `cuda`, or the one device named."""

    def __init__(self, runner: Runner, device: str, cores: int | None = None) -> None:
        self._runner, self._device, self._cores = runner, device, cores

    def environments(self) -> list[dict[str, str]]:
        try:
            return [self._runner.environment(device) for device in self._devices()]
        except TraceminerError:  # no torch: each result will say so
            return []

    def run(self, jobs: Sequence[Job]) -> Generator[tuple[int, Result], None, None]:
        yield from run_batch(self._runner, jobs, self._devices(), self._cores)

    def _devices(self) -> list[str]:
        return (self._runner.devices() if self._device == "cuda" else []) or [self._device]


def execute(executor: Executor, targets: Sequence[Target]) -> Generator[Verification, None, None]:
    """The verdict of every target, as they arrive."""
    for target in targets:
        if target.job is None:
            yield Verification.of(target, Result("inconclusive", cause="not_runnable"))
    runnable = [(target, target.job) for target in targets if target.job]
    if runnable:
        with closing(executor.run([job for _, job in runnable])) as results:
            for index, result in results:
                yield Verification.of(runnable[index][0], result)
