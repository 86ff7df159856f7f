"""Probe a folder of problems for weaknesses, with no kernels. This needs no database."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from traceminer.kernels.problems import ProblemReader
from traceminer.support.config import PathLike
from traceminer.verify.executors import LocalExecutor
from traceminer.verify.options import VerifyOptions
from traceminer.worker.job import Job
from traceminer.worker.runner import Runner


@dataclass(frozen=True, slots=True)
class ProblemCheck:
    """What one problem's probe found."""

    path: str | None
    reference_id: str
    problem_weaknesses: list[str] | None  # None when it could not be probed here
    evidence: dict[str, str]  # a sentence for each weakness
    reason: str | None  # why it could not be probed
    device: str | None


def check_problems(
    path: PathLike, options: VerifyOptions | None = None, *, jobs: int | None = None
) -> Generator[ProblemCheck, None, None]:
    """Probe one problem, or each one in a folder, and yield the results as they arrive.

    This runs the problems' code, in the same sandbox as a kernel's.
    """
    options, path = options or VerifyOptions(), Path(path)
    reader, settings = ProblemReader(options.formats()), options.settings()
    problems = reader.under(path) if path.is_dir() else [reader.one(path)]
    with Runner() as runner:
        executor = LocalExecutor(runner, options.chosen_device(), jobs)
        with closing(executor.run([Job("", p.code, settings) for p in problems])) as results:
            for index, result in results:
                problem, found = problems[index], result.problem_weaknesses
                known = result.details.get("weaknesses", {})
                evidence = {name: known.get(name, result.reason) for name in found or ()}
                reason = result.reason if found is None else None
                yield ProblemCheck(
                    problem.path, problem.reference_id, found, evidence, reason, result.device
                )
