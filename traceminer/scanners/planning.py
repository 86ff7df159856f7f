"""Work out what a scan would send, before anything is sent."""

from __future__ import annotations

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import content_id
from traceminer.scanners import journal
from traceminer.scanners.asking import ModelScanner, prompt_tokens
from traceminer.scanners.options import ScanOptions
from traceminer.scanners.protocol import Scanner, View
from traceminer.scanners.views import Views
from traceminer.store import scans
from traceminer.store.database import connect
from traceminer.store.reads import Parameters
from traceminer.store.scans import Subject
from traceminer.support.masking import Masker
from traceminer.support.progress import Progress


@dataclass(frozen=True, slots=True)
class Task:
    """One question to ask, and about how many tokens its prompt has."""

    subject: Subject
    view: View
    tokens: int


@dataclass(slots=True)
class ScanPlan:
    """What was selected, and what of it has no answer yet."""

    db: Path
    scanner: Scanner
    options: ScanOptions
    # The views wait on disk, so that memory stays flat and the database is free during requests.
    _spool: IO[bytes]
    keys: dict[Subject, str] = field(default_factory=dict)  # each selected subject's answer_key
    requests: int = 0
    transcripts: int = 0  # how many those requests draw on
    tokens: int = 0  # an estimate for their prompts
    cut: int = 0  # requests whose view does not fit the context
    displaced: int = 0  # answers under this name from another question or model
    masker: Masker = field(default_factory=Masker)

    @property
    def model(self) -> ModelScanner | None:
        """The scanner if it asks a language model, or else None."""
        return self.scanner if isinstance(self.scanner, ModelScanner) else None

    @property
    def llm(self) -> str | None:
        return self.model.client.llm if self.model else None

    @property
    def host(self) -> str | None:
        """Where the transcripts would go; None for a Python scanner."""
        return self.model.client.host if self.model else None

    def answers_query(self) -> tuple[str, Parameters]:
        """The query, and its parameters, for the selection's rows of `scans`."""
        return scans.rows_of(self.scanner.name, self.keys)

    def tasks(self) -> Iterator[Task]:
        self._spool.seek(0)
        for _ in range(self.transcripts):
            yield from pickle.load(self._spool)

    def add(self, subjects: list[Subject], views: Views) -> None:
        """Queue the questions about one transcript."""
        tasks = []
        for subject in subjects:
            finding, tokens = subject.finding_id, 0
            view = views.of_failure(finding) if finding else views.of_transcript()
            if self.model:
                messages, shown = self.model.prompt(view)
                tokens = prompt_tokens(messages)
                self.cut += shown < 1
            self.tokens += tokens
            tasks.append(Task(subject, view, tokens))
        pickle.dump(tasks, self._spool)
        self.requests += len(tasks)
        self.transcripts += 1


@contextmanager
def planned(
    db: Path,
    scanner: Scanner,
    where: str | None,
    limit: int | None,
    options: ScanOptions,
    progress: Progress,
) -> Iterator[ScanPlan]:
    """Yield the plan of a scan. Its tasks are in a temporary file that lasts for the block."""
    if limit is not None and limit < 1:
        raise TraceminerError("--limit must be 1 or more.")
    journal.flush(db)
    with tempfile.TemporaryFile(prefix="traceminer-") as spool:
        plan = ScanPlan(db, scanner, options, spool)
        _fill(
            plan, [condition for condition in (scanner.where, where) if condition], limit, progress
        )
        yield plan


def _fill(plan: ScanPlan, conditions: list[str], limit: int | None, progress: Progress) -> None:
    """Select what to scan, and queue a task for each subject that still needs an answer."""
    scanner, version = plan.scanner, plan.scanner.version
    with connect(plan.db) as connection:
        chosen = scans.subjects(connection, scanner.per == "failure", conditions)[:limit]
        kept = scans.kept_keys(connection, version, plan.options.context)
        covered = set() if plan.options.force else kept
        waiting: dict[str, list[Subject]] = defaultdict(list)
        for subject in chosen:
            key = content_id(version, plan.llm or "", subject.digest, subject.failure or "")
            plan.keys[subject] = key
            if key not in covered:  # identical transcripts share one answer
                covered.add(key)
                waiting[subject.transcript_id].append(subject)
        plan.displaced = scans.displaced(connection, scanner.name, version, plan.llm)
        if plan.model and plan.model.question.answer == "group":
            plan.model.groups = scans.distinct_answers(connection, version, plan.llm)
        if plan.model and waiting:
            plan.model.client.require_key()
        for rows in scans.load(connection, list(waiting)):
            plan.add(waiting[rows.header["transcript_id"]], Views(rows, plan.masker.mask))
            progress("Reading transcripts", plan.transcripts, len(waiting))
