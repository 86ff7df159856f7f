"""Verify one file. This path needs no database, so it runs on a bare GPU host."""

from __future__ import annotations

import re
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import (
    Extraction,
    Kernel,
    KernelVersion,
    ProblemMatch,
    Transcript,
)
from traceminer.core.problems import from_text
from traceminer.kernels import ProblemLibrary, analyse
from traceminer.kernels.on_disk import read_kernel
from traceminer.kernels.problems import ProblemReader, location
from traceminer.support import config
from traceminer.support.config import PathLike
from traceminer.verify import folders, results_file
from traceminer.verify.options import VerifyOptions
from traceminer.verify.records import (
    JobIdentity,
    Target,
    Verification,
    job_key,
    missing_reference,
    not_python,
)
from traceminer.verify.refine import refine
from traceminer.worker.build import cache_root
from traceminer.worker.job import Job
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
        job, subject = _job(Path(kernel), reference, problems, options)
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


def _job(
    file: Path, reference: PathLike | None, problems: PathLike | None, options: VerifyOptions
) -> tuple[Job, JobIdentity]:
    kernel = analyse(read_kernel(file))
    match = _match(file, kernel, reference, problems, ProblemReader(options.formats()))
    problem = match.problem
    if problem:
        kernel = analyse(read_kernel(file, from_text(problem.code).files))
    job = Job(
        kernel.code, problem.code if problem else None, options.settings(), kernel.repaired_code
    )
    against = ["--reference", str(problem.path)] if problem else []
    return job, JobIdentity(
        kernel.kernel_id,
        job_key(job, folders.version(job.settings.python_path)),
        job.settings.protocol,
        shlex.join(["traceminer", "verify", str(file), *against, *options.arguments(), "--force"]),
        reference_id=problem.reference_id if problem else None,
        reference_match=match.how,
        note=None if problem else missing_reference(match.note),
    )


def _match(
    file: Path,
    kernel: Kernel,
    reference: PathLike | None,
    problems: PathLike | None,
    reader: ProblemReader,
) -> ProblemMatch:
    """Find the problem: the one given, else by the kernel's folder, name or source."""
    if reference:
        return ProblemMatch(reader.one(Path(reference), file), "option")
    if not (folder := config.optional_path("problems", problems)):
        return ProblemMatch()
    known = reader.under(folder)
    beside = [problem for problem in known if Path(problem.path or "") in file.resolve().parents]
    if beside:
        return ProblemMatch(beside[-1], "name")
    about = Transcript()
    if named := re.search(r"level_(\d+)_problem_(\d+)", file.name):
        about.level, about.problem = int(named[1]), named[2]
    elif file.suffix == ".json":
        about.problem_name = location(file).json(file.name).get("definition", "").of(str)
    return ProblemLibrary(known).match(about, Extraction([KernelVersion(kernel, "file")]))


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
