"""Verify kernels of a database: reuse what is known, run the rest, store each verdict."""

from __future__ import annotations

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.ingest.output_guard import check_output
from traceminer.ingest.pipeline import reclassify
from traceminer.kernels.problems import ProblemReader
from traceminer.store import library, verifications
from traceminer.store.database import DatabaseBusyError, connect
from traceminer.store.locations import pending_folder
from traceminer.store.schema import transaction
from traceminer.support.config import PathLike
from traceminer.support.progress import Progress, silent
from traceminer.verify import journal
from traceminer.verify.bundle import write_bundle
from traceminer.verify.executors import Executor, LocalExecutor, execute
from traceminer.verify.options import VerifyOptions
from traceminer.verify.records import Target, Verification
from traceminer.verify.refine import refine
from traceminer.verify.targets import Choice, targets
from traceminer.worker.runner import Runner

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Plan:
    """The jobs for the chosen kernels, and their earlier verdicts, which may be reused."""

    db: Path
    device: str
    targets: list[Target]
    earlier: list[Verification]
    inputs: tuple[PathLike, ...] = ()  # the files that the options named


def plan(
    db: Path,
    choice: Choice,
    options: VerifyOptions | None = None,
    problems: PathLike | None = None,
    reference: PathLike | None = None,
) -> Plan:
    """Work out the jobs for the chosen kernels, after storing any new problems."""
    options = options or VerifyOptions()
    problem = ProblemReader(options.formats()).one(Path(reference)) if reference else None
    journal.flush(db)
    if problems:
        reclassify(db, problems=Path(problems), problem_formats=options.formats())
    if problem:
        with connect(db, write=True) as connection, transaction(connection):
            library.add_reference(connection, [problem])
    with connect(db) as connection:
        found = targets(connection, db, choice, options, problem)
        keys = [] if options.force else [target.subject.job_key for target in found]
        rows = verifications.latest(connection, keys)
    earlier = [Verification.from_dict(row) for row in rows if row["verdict"] != "inconclusive"]
    inputs = tuple(file for file in (reference, options.inject) if file)
    return Plan(db, options.chosen_device(), found, earlier, inputs)


def bundle(plan: Plan, file: Path) -> int:
    """Write the jobs that have no verdict from any machine to `file`, and return how many."""
    settled = {verification.subject.job_key for verification in plan.earlier}
    todo = [target for target in plan.targets if target.subject.job_key not in settled]
    if not todo:
        why = "Each has a verdict; --force bundles them anyway." if settled else "None matches."
        raise TraceminerError(f"There is no kernel to bundle. {why}")
    check_output(plan.db, file, inputs=plan.inputs)
    write_bundle(file, todo)
    return len(todo)


def run(
    plan: Plan, *, jobs: int | None = None, ray: str | None = None, progress: Progress = silent
) -> Generator[Verification, None, None]:
    """Yield each verdict once it is safe on disk. The database is free between verdicts."""
    if not plan.targets:
        return
    db, earlier = plan.db, plan.earlier
    with _executor(plan.device, jobs, ray) as executor:
        here = executor.environments() if earlier else []
        reused = {v.subject.job_key: v for v in earlier if v.result.environment in here}
        for verification in reused.values():
            verification.reused = True
            yield verification
        todo = {t.subject.job_key: t for t in plan.targets if t.subject.job_key not in reused}
        progress("Verifying", 0, len(todo))
        with closing(execute(executor, list(todo.values()))) as arriving:
            for done, verification in enumerate(arriving, 1):
                job = todo[verification.subject.job_key].job
                refine(verification, job.code if job else None)
                journal.write(db, verification)
                with suppress(DatabaseBusyError):
                    journal.flush(db, wait=0)
                progress("Verifying", done, len(todo))
                yield verification
    try:
        journal.flush(db)
    except DatabaseBusyError:
        log.warning(
            "%s is in use, so some verdicts wait in %s. The next command stores them.",
            db,
            pending_folder(db),
        )


@contextmanager
def _executor(device: str, jobs: int | None, ray: str | None) -> Iterator[Executor]:
    if ray:
        from traceminer.support.cluster import connected
        from traceminer.verify.on_ray import RayExecutor

        with connected(ray):
            yield RayExecutor(device)
    else:
        with Runner() as runner:
            yield LocalExecutor(runner, device, jobs)
