"""Verify one file. This path needs no database, so it runs on a bare GPU host."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.support.config import PathLike
from traceminer.verify import results_file
from traceminer.verify.options import VerifyOptions
from traceminer.verify.records import Target, Verification, not_python
from traceminer.worker.build import cache_root
from traceminer.worker.runner import Runner


def verify_file(
    kernel: PathLike,
    reference: PathLike | None = None,
    options: VerifyOptions | None = None,
    *,
    problems: PathLike | None = None,
) -> Verification:
    """Run the file `kernel` against the problem at `reference`, or its match in `problems`."""
    if why := not_python(str(kernel)):
        raise TraceminerError(why)
    options = options or VerifyOptions()
    device = options.chosen_device()
    with Runner() as runner:  # first, so that torch loads while we prepare
        from traceminer.verify.file_job import file_job
        from traceminer.verify.refine import refine

        job, subject = file_job(Path(kernel), reference, problems, options)
        remembered = _verdicts() / f"{subject.job_key}.jsonl"
        if not options.force and (earlier := _reusable(remembered, runner, device)):
            return earlier
        verification = Verification.of(Target(subject, job), runner.check(job, device))
    refine(verification, job.code)
    if verification.result.verdict != "inconclusive" or remembered.exists():
        with suppress(OSError):  # the verdict stands without its copy
            results_file.append(remembered, verification)
    return verification


def forget_verdicts() -> None:
    shutil.rmtree(_verdicts(), ignore_errors=True)


def _verdicts() -> Path:
    return cache_root() / "verdicts"


def _reusable(file: Path, runner: Runner, device: str) -> Verification | None:
    """The latest verdict in `file` from this environment, unless it is inconclusive."""
    if not file.exists():
        return None
    with suppress(TraceminerError):
        environment = runner.environment(device)
        here = [v for v in results_file.read(file) if v.result.environment == environment]
        if here and here[-1].result.verdict != "inconclusive":
            here[-1].reused = True
            return here[-1]
    return None
