"""Divide the files of an ingest into tasks for its processes, and join a divided file's results."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from traceminer.ingest.context import InputFile
from traceminer.store.files import FileRecord
from traceminer.store.rows import Batch

TASK_BYTES = 8_000_000
_TASK_FILES = 500
_ARCHIVE = re.compile(r"(?i)\.(?:zip|eval|tgz|tar(?:\.\w+)?)$")
_ARCHIVE_BYTES_PER_PART = 1_000_000  # logs pack to about an eighth

Task = list[InputFile]


@dataclass(slots=True)
class Outcome:
    """One task's result: a record of each file, and the rows to store."""

    files: list[FileRecord] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)


def plan_tasks(sources: Sequence[InputFile], processes: int) -> Iterator[Task]:
    """Group files into tasks of bounded size, in order. A large archive becomes several tasks.

    Tasks shrink towards the end, so that the processes finish together.
    """
    left = sum(source.size for source in sources)
    task: Task = []
    size = 0
    for source in sources:
        parts = min(processes, source.size // _ARCHIVE_BYTES_PER_PART)
        if parts > 1 and _ARCHIVE.search(source.path):
            if task:
                yield task
            yield from ([replace(source, part=part, parts=parts)] for part in range(parts))
            task, size = [], 0
        else:
            task.append(source)
            size += source.size
        left -= source.size
        is_full = size >= TASK_BYTES or size >= max(TASK_BYTES / 4, left / processes)
        if is_full or len(task) >= _TASK_FILES:
            yield task
            task, size = [], 0
    if task:
        yield task


def join_parts(
    results: Iterable[tuple[Task, Outcome | None]],
) -> Iterator[tuple[Task, Outcome | None]]:
    """The same results, with each divided archive's as one, so that it is stored whole or not."""
    parts: list[Outcome | None] = []
    for task, outcome in results:
        parts.append(outcome)
        if task[0].parts == 1:
            yield task, parts.pop()
        elif len(parts) == task[0].parts:
            read = [part for part in parts if part]
            yield [replace(task[0], part=0, parts=1)], _joined(read) if all(parts) else None
            parts = []


def _joined(parts: list[Outcome]) -> Outcome:
    """One archive's outcome, from those of its parts."""
    record, *others = (part.files[0] for part in parts)
    for other in others:
        record.identities += other.identities
        record.skips += other.skips
        if other.stamp != record.stamp:  # it changed meanwhile, so the next ingest reads it again
            record.stamp = ""
    return Outcome([record], [batch for part in parts for batch in part.batches])
