"""Ingest from end to end: find what changed, read it in parallel, store it."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Skip
from traceminer.core.text import counted
from traceminer.ingest import inputs, stamps
from traceminer.ingest.context import Context, InputFile, ReaderSettings, prepare, read_rules
from traceminer.ingest.ledger import Ledger
from traceminer.ingest.moves import MissingFiles
from traceminer.ingest.refresh import refresh
from traceminer.ingest.tasks import TASK_BYTES, Outcome, join_parts, plan_tasks
from traceminer.readers import discover
from traceminer.store import files, tidying, transcripts
from traceminer.store.database import connect
from traceminer.store.files import FileRecord, Labels
from traceminer.store.locations import file_id, side_files
from traceminer.support.pools import Pool, open_pool
from traceminer.support.progress import Progress, silent


class NoLogs(TraceminerError):
    """Nothing under the given paths could be read as a log."""


@dataclass(slots=True)
class IngestSummary:
    """What one ingest did. `transcripts` and `skipped` cover unchanged files too."""

    files: int = 0
    unchanged_files: int = 0
    transcripts: int = 0
    added: int = 0
    replaced: int = 0
    reclassified: int = 0
    skipped: list[Skip] = field(default_factory=list)
    notices: list[Skip] = field(default_factory=list)  # how each new table's fields were read
    baselines: int = 0  # how many of the files were KernelBench's baseline timings


def ingest(
    db: Path,
    paths: Sequence[Path],
    *,
    labels: Labels,
    problems: Path | None = None,
    problem_formats: Sequence[Path] = (),
    readers: Sequence[Path] = (),
    fields: Mapping[str, str] | None = None,
    rules: Path | None = None,
    jobs: int | None = None,
    ray: str | None = None,
    progress: Progress = silent,
) -> IngestSummary:
    """Read the new and changed logs under `paths` into `db`, creating it if need be."""
    if not any(os.path.lexists(path) for path in paths):
        raise NoLogs(f"No such file or folder: {', '.join(map(str, paths))}")
    settings = ReaderSettings.of(readers, problem_formats, fields or {})
    if readers:
        settings.load()  # a broken reader is reported once, before any work
    library, malformed = inputs.read_problems(problems, problem_formats)
    rules_text = read_rules(rules) if rules else None
    summary = IngestSummary()
    with ExitStack() as stack:
        pool = stack.enter_context(open_pool(jobs, ray))
        if not db.exists() and _is_large(paths):  # they get ready while the database is made
            pool.start("traceminer.ingest.analysis")
        connection = stack.enter_context(connect(db, write=True, create=True))
        context = prepare(connection, settings, library, rules_text)
        found, unreachable = _find(paths, db)
        baselines = inputs.store_baselines(connection, found, paths)
        known = files.known_files(connection)
        sources = [_source(path, labels, known) for path in found if path not in baselines]
        changed = [s for s in sources if not _is_current(s, known.get(s.file), context)]
        missing = MissingFiles(connection, known, {source.file for source in sources})
        ledger = Ledger(connection, missing)
        _read(changed, context, pool, ledger, progress)
        orphans = files.orphaned_duplicates(connection, missing)
        _read([s for s in sources if s.file in orphans], context, pool, ledger, progress)
        if unreachable:
            files.record(connection, unreachable)
        summary.reclassified = refresh(connection, context, pool, progress)
        ledger.drop_redundant()
        tidying.unlist_used_files(connection, inputs.problem_parts(context.problems))
        if problems:
            files.record_malformed_problems(connection, _stored(problems), malformed)
        transcripts.drop_unused(connection)

        summary.files, summary.unchanged_files = len(sources), len(sources) - len(changed)
        summary.added, summary.replaced = ledger.added, ledger.replaced
        summary.notices, summary.baselines = ledger.notices, len(baselines)
        seen = [source.file for source in sources] + [record.file for record in unreachable]
        _conclude(connection, summary, [*seen, _stored(problems)] if problems else seen)
    return summary


def reclassify(
    db: Path,
    *,
    problems: Path | None = None,
    problem_formats: Sequence[Path] = (),
    rules: Path | None = None,
    forget_rules: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> int:
    """Apply the current rules and problems to stored transcripts; return how many were stale."""
    rules_text = "" if forget_rules else read_rules(rules) if rules else None
    library, malformed = inputs.read_problems(problems, problem_formats)
    for skip in malformed:
        logging.getLogger(__name__).warning("Left out %s", skip.cause)
    with connect(db, write=True) as connection, open_pool(jobs, None) as pool:
        context = prepare(connection, ReaderSettings(), library, rules_text)
        if problems:
            files.record_malformed_problems(connection, _stored(problems), malformed)
        return refresh(connection, context, pool, progress)


def _stored(path: Path) -> str:
    """The absolute path, spelled as the database stores it."""
    return stamps.storable(os.path.abspath(path))


def _is_large(paths: Sequence[Path]) -> bool:
    """Whether there is more under `paths` than one task reads."""
    sizes = (_size(str(item)) for item in discover(paths) if isinstance(item, Path))
    return any(total > TASK_BYTES for total in accumulate(sizes))


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def _find(paths: Sequence[Path], db: Path) -> tuple[list[str], list[FileRecord]]:
    """The files to read, and a record of each path that can't be read."""
    found, unreachable = [], []
    # Closing any descriptor of the database would release this process's lock on it.
    own = {file_id(part) for part in (db, *side_files(db))} - {None}
    for item in discover(paths):
        if isinstance(item, Skip):
            item.path = stamps.storable(item.path)
            unreachable.append(FileRecord(item.path, Labels(), skips=[item]))
        elif file_id(item) not in own and file_id(item.parent) not in own:
            found.append(str(item))
    return found, unreachable


def _source(path: str, labels: Labels, known: dict[str, FileRecord]) -> InputFile:
    """A file with its labels: those given now, and then those it was given before."""
    file = stamps.storable(path)
    labels = labels.over(known[file].labels) if file in known else labels
    return InputFile(path, file, _size(path), labels)


def _is_current(source: InputFile, last: FileRecord | None, context: Context) -> bool:
    """Whether nothing that the file's rows depend on has changed since it was last read."""
    return last is not None and last.stamp == stamps.stamp(
        stamps.state(source.path), last.companions, source.labels, context.readers_version
    )


def _read(
    sources: Sequence[InputFile], context: Context, pool: Pool, ledger: Ledger, progress: Progress
) -> None:
    """Read and store files. One that has moved is read a second time, with its old labels."""
    labels = ledger.to_relabel

    def relabelled(source: InputFile) -> InputFile:
        return replace(source, labels=labels.get(source.file, source.labels))

    earlier = set(labels)
    _read_once([relabelled(s) for s in sources], context, pool, ledger, progress)
    moved = [relabelled(s) for s in sources if s.file in labels and s.file not in earlier]
    _read_once(moved, context, pool, ledger, progress)


def _read_once(
    sources: Sequence[InputFile], context: Context, pool: Pool, ledger: Ledger, progress: Progress
) -> None:
    """Read and store files in parallel. One that kills a worker or exhausts memory is skipped."""
    if not sources:
        return
    from traceminer.ingest.analysis import read_sources

    tasks, done = list(plan_tasks(sources, pool.size)), 0
    is_divided = any(task[0].parts > 1 for task in tasks)
    in_process = not is_divided and sum(source.size for source in sources) <= TASK_BYTES
    suspects: list[list[InputFile]] = []
    for task, outcome in join_parts(pool.map(read_sources, context, tasks, in_process=in_process)):
        if _store(ledger, outcome):
            suspects.extend([source] for source in task)
        done += len(task)
        progress("Reading", done, len(sources))
    # The file that made a task fail is found by reading the task's files one at a time.
    for (source,), outcome in pool.map(read_sources, context, suspects, in_process=False):
        if cause := _store(ledger, outcome):
            skip = Skip(source.file, cause, kind="file")
            ledger.store(Outcome([FileRecord(source.file, source.labels, skips=[skip])]))


def _store(ledger: Ledger, outcome: Outcome | None) -> str | None:
    """Store what a task read. Returns why that was not possible, or None."""
    if outcome is None:
        return "the process that read it died"
    try:
        ledger.store(outcome)
    except duckdb.OutOfMemoryException:
        return "there is not enough memory to store it"
    return None


def _conclude(connection: DuckDBPyConnection, summary: IngestSummary, seen: list[str]) -> None:
    """Fill in the summary's totals. Raises, with the causes, if no log could be read."""
    summary.transcripts = files.transcripts_in(connection, seen)
    summary.skipped = files.skips_in(connection, seen)
    only_baselines = summary.baselines and not summary.files
    if summary.transcripts or only_baselines or any(s.kind == "duplicate" for s in summary.skipped):
        return
    worst_first = sorted(summary.skipped, key=lambda skip: skip.kind == "unrelated")
    causes = [f"  {skip.path}: {skip.cause}" for skip in worst_first[:10]]
    if len(worst_first) > len(causes):
        causes.append(f"  and {len(worst_first) - len(causes):,} more, in the table `skipped`")
    heading = f"No log could be read among {counted(summary.files, 'file')}."
    raise NoLogs("\n".join([heading, *causes]))
