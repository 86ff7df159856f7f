"""Choose kernels from the database and make a job of each."""

from __future__ import annotations

import random
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.files import split_files
from traceminer.core.model import Problem
from traceminer.core.problems import declared_entry
from traceminer.core.source.entry import defined_entry, defines, kernel_files, required_entry
from traceminer.store import selection, verifications
from traceminer.store.verifications import Candidate
from traceminer.verify import folders
from traceminer.verify.options import VerifyOptions
from traceminer.verify.records import JobIdentity, Target, job_key, missing_reference, not_python
from traceminer.worker.job import Job, Settings

_LOGGED_PASSES = "SELECT kernel_id FROM checks WHERE ok AND purpose <> 'compile'"


@dataclass(frozen=True, slots=True)
class Choice:
    """Which kernels to verify: by id, by `where`, or every one."""

    ids: Sequence[str] = ()
    where: str | None = None
    everything: bool = False
    limit: int | None = None
    sample: int | None = None  # this many at random, from the logged passes unless others are named
    seed: int = 0

    def __post_init__(self) -> None:
        ways = bool(self.ids) + (self.where is not None) + self.everything
        if ways > 1 or not (ways or self.sample):
            raise TraceminerError("Name the kernels in one way: by id, with --all or with --where.")

    def kernel_ids(self, connection: DuckDBPyConnection) -> list[str]:
        if self.sample and not (self.ids or self.everything or self.where):
            chosen = selection.kernel_ids(connection, _LOGGED_PASSES)
        elif self.where is not None:
            chosen = selection.kernel_ids(connection, self.where)
        elif self.everything:
            chosen = verifications.all_kernel_ids(connection)
        else:
            chosen = [selection.one_id(connection, prefix, "kernel")[1] for prefix in self.ids]
        chosen = list(dict.fromkeys(chosen))
        if self.sample:
            chosen = random.Random(self.seed).sample(sorted(chosen), min(self.sample, len(chosen)))
        return chosen[: self.limit]


def targets(
    connection: DuckDBPyConnection,
    db: Path,
    choice: Choice,
    options: VerifyOptions,
    reference: Problem | None,
) -> list[Target]:
    """A target for each problem and precision that a chosen kernel was logged with."""
    settings = options.settings()
    supplied = folders.version(settings.python_path)
    words = ["--db", str(db), *options.arguments(), "--force"]
    words += ["--reference", str(reference.path)] if reference else []
    found = {}
    for candidate in verifications.candidates(connection, choice.kernel_ids(connection)):
        if reference:
            candidate = replace(
                candidate,
                reference=reference.code,
                reference_id=reference.reference_id,
                reference_match="option",
            )
        obstacle = _obstacle(candidate, settings)
        job = None if obstacle else _job(candidate, settings)
        unmatched = None if candidate.reference else missing_reference(candidate.reference_note)
        about = (candidate.kernel_id, candidate.precision, candidate.tolerance)
        subject = JobIdentity(
            candidate.kernel_id,
            job_key(job, supplied, *about, reference is not None),
            settings.protocol,
            shlex.join(["traceminer", "verify", candidate.kernel_id, *words]),
            candidate.reference_id,
            candidate.reference_match,
            candidate.precision,
            candidate.tolerance,
            obstacle or unmatched,
        )
        found[subject.job_key] = Target(subject, job)
    return list(found.values())


def _job(candidate: Candidate, settings: Settings) -> Job:
    tolerance = candidate.tolerance if settings.tolerance is None else settings.tolerance
    return Job(
        candidate.code or "",
        candidate.reference,
        replace(
            settings,
            precision=settings.precision or candidate.precision,
            tolerance=tolerance,
            entry=settings.entry or _logged_entry(candidate),
            trials=settings.trials or candidate.trials,
        ),
        candidate.repaired_code,
        tuple(candidate.other_readings),
        candidate.logged_built,
        candidate.logged_correct,
        logged_both=candidate.logged_both,
    )


def _obstacle(candidate: Candidate, settings: Settings) -> str | None:
    """Why running this source would say nothing about the agent's kernel."""
    if candidate.code is None:
        harm = "cut the kernel short" if candidate.damage == "cut" else "lost its indentation"
        return f"The log {harm}, so what the agent sent is not known and nothing was run."
    joined = len(split_files(candidate.code)) > 1
    if candidate.path and not joined and (why := not_python(candidate.path)):
        return why
    if _had_own_harness(candidate) and not (
        joined or settings.entry or defined_entry(candidate.code)
    ):
        return "It defines no entry point of a known format. Name one with --entry NAME."
    return None


def _had_own_harness(candidate: Candidate) -> bool:
    """Whether the logged harness may have used another entry point than the format's."""
    return bool(candidate.logged_correct or (candidate.path and not candidate.expects_submission))


def _logged_entry(candidate: Candidate) -> str | None:
    """The entry point that the kernel defines, if its harness may not have used the usual one."""
    code = candidate.code or ""
    required = required_entry(code, candidate.reference)
    if (
        required
        and not declared_entry(kernel_files(code))
        and not defines(code, required)
        and _had_own_harness(candidate)
    ):
        return defined_entry(code)
    return None
