"""Turn a kernel's file into a job, and find the problem that it solves."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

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
from traceminer.verify import folders
from traceminer.verify.options import VerifyOptions
from traceminer.verify.records import (
    JobIdentity,
    job_key,
    missing_reference,
)
from traceminer.worker.job import Job


def file_job(
    file: Path, reference: PathLike | None, problems: PathLike | None, options: VerifyOptions
) -> tuple[Job, JobIdentity]:
    """The job that runs the kernel in `file` against its problem, and what identifies it."""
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
