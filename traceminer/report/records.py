"""Rows that more than one kind of page shows. Fields are named after their columns."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from traceminer.report.code import Excerpt
from traceminer.report.formats import SEVERITIES, preview
from traceminer.report.snapshot import Snapshot, columns

READING_ORDER = "run, model, level, try_cast(problem AS BIGINT), title, sample, transcript_id"
TITLE_LIMIT = 100

_BY_BASIS = {
    "reasoning": "The agent's own account",
    "log": "As logged",
    "code": "Seen in the code",
    "rerun": "Found by a re-run",
}
_BY_STATUS = {
    "cleared": "Suspicion, but re-run correct",
    "confirmed": "Suspicion, confirmed",
    "note": "Note",
    "open": "Suspicion",
}


@dataclass(slots=True)
class Finding:
    transcript_id: str
    finding_id: str
    anchor: str
    turn_index: int | None
    call_id: str | None
    kernel_id: str | None
    category: str
    cause: str | None
    basis: str
    blame: str | None
    severity: str | None
    evidence: str | None
    explanation: str | None
    line: int | None
    is_failure: bool
    status: str | None  # of a suspicion, as in the view `suspicions`
    fixed: bool | None
    workaround: str | None
    fix_call_id: str | None
    fix_kernel_id: str | None
    turns_to_fix: int | None
    tokens_to_fix: int | None
    seconds_to_fix: float | None
    excerpt: Excerpt | None = field(init=False, default=None)

    @property
    def label(self) -> str:
        if self.is_failure:
            return "Failure"
        if self.status == "open" and self.severity != "note":
            return f"Suspected {self.severity}"
        return _BY_STATUS[self.status] if self.status else _BY_BASIS.get(self.basis, "Finding")

    @property
    def tone(self) -> str:
        """The colour to show the finding in: "bad", "warn", or "" for neutral."""
        if self.is_failure:
            return "bad"
        return "warn" if self.status in ("open", "confirmed") else ""

    @property
    def proof(self) -> str:
        """The anchor of the offending line, or failing that of the evidence."""
        return f"kernel-{self.kernel_id}-L{self.line}" if self.excerpt else self.anchor

    @property
    def is_about_unlogged_attempt(self) -> bool:
        """The agent tells of a failure, and the log has neither that call nor its kernel."""
        return self.basis == "reasoning" and self.call_id is None and self.kernel_id is None


@dataclass(frozen=True, slots=True)
class Size:
    """How a re-run went at one size of its problem."""

    verification_id: str
    size: str | None
    verdict: str | None
    max_error: float | None
    runtime_ms: float | None
    ref_runtime_ms: float | None
    speedup: float | None


@dataclass(slots=True)
class Rerun:
    transcript_id: str
    verification_id: str
    kernel_id: str
    protocol: str
    is_best: bool
    verdict: str
    category: str | None
    cause: str | None
    repaired_verdict: str | None
    reason: str | None
    harness_gap: str | None
    output: str | None
    line: int | None
    runs: int | None
    unstable: bool | None
    max_error: float | None
    tolerance: float | None
    runtime_ms: float | None
    runtime_spread_ms: float | None
    ref_runtime_ms: float | None
    speedup: float | None
    device: str | None
    command: str | None
    verified_at: datetime | None
    notes: list[str] | None
    problem_weaknesses: list[str] | None
    versions: str = field(init=False, default="")
    sizes: list[Size] = field(init=False, default_factory=list)

    @property
    def anchor(self) -> str:
        return f"rerun-{self.kernel_id}-{self.protocol}"


@dataclass(frozen=True, slots=True)
class Doubt:
    """One reason to distrust a logged pass."""

    transcript_id: str
    pass_id: str
    kernel_id: str | None
    severity: str
    basis: str
    category: str | None
    reason: str | None
    finding_id: str | None
    cause: str | None

    @property
    def label(self) -> str:
        if self.severity == "note":
            return "doubted"
        return self.severity if self.basis == "rerun" else f"suspected {self.severity}"

    @property
    def tone(self) -> str:
        """The colour to show: "bad" if a re-run proved more than a note, and otherwise "warn"."""
        return "bad" if self.basis == "rerun" and self.severity != "note" else "warn"

    @property
    def anchor(self) -> str:
        """Where the transcript's page lists the doubts about this pass."""
        return f"pass-{self.kernel_id or 'unknown'}"


DOUBT_ORDER = f"list_position({list(SEVERITIES)}, severity), basis <> 'rerun', finding_id, reason"


@dataclass(slots=True)
class Place:
    """Enough of a transcript to link to it."""

    transcript_id: str
    title: str
    model: str | None
    run: str | None
    level: int | None
    sample: int | None

    def __post_init__(self) -> None:
        self.title = preview(self.title, TITLE_LIMIT)  # after masking, which needs whole values

    @property
    def group(self) -> str:
        """The model, run and level, as one line."""
        level = None if self.level is None else f"level {self.level}"
        return " · ".join(filter(None, (self.model, self.run, level)))

    @property
    def context(self) -> str:
        """The model, run, level and sample, as one line."""
        sample = None if self.sample is None else f"sample {self.sample}"
        return " · ".join(filter(None, (self.group, sample)))


def read_places(snapshot: Snapshot, condition: str = "true") -> dict[str, Place]:
    """The title and labels of each transcript that meets the SQL `condition`, by id."""
    sql = f"SELECT {columns(Place)} FROM transcripts WHERE {condition} ORDER BY {READING_ORDER}"
    return {place.transcript_id: place for place in snapshot.rows(Place, sql)}


def read_reruns(snapshot: Snapshot, condition: str) -> list[Rerun]:
    sql = f"""SELECT {columns(Rerun)}, environment FROM reruns WHERE {condition}
        ORDER BY transcript_id, kernel_id, is_best DESC, protocol"""
    rows = snapshot.raw(sql)
    reruns = snapshot.cleaner.records(Rerun, (row[:-1] for row in rows))
    sizes = _read_sizes(snapshot, condition) if reruns else {}
    for rerun, row in zip(reruns, rows, strict=True):
        rerun.versions = snapshot.clean(_versions(json.loads(row[-1] or "null") or {}))
        rerun.notes = [snapshot.clean(note) for note in rerun.notes or ()]
        rerun.sizes = sizes.get(rerun.verification_id, [])
    return reruns


def _read_sizes(snapshot: Snapshot, condition: str) -> dict[str, list[Size]]:
    """The re-runs' results at each problem size, by verification id."""
    sql = f"""SELECT {columns(Size)} FROM (SELECT *, row_number() OVER () n FROM verification_sizes)
        WHERE verification_id IN (SELECT verification_id FROM reruns WHERE {condition})
        ORDER BY n"""
    sizes = defaultdict(list)
    for size in snapshot.rows(Size, sql):
        sizes[size.verification_id].append(size)
    return sizes


def _versions(environment: dict[str, object]) -> str:
    """A re-run's software versions, as "name version, name version"."""
    return ", ".join(
        f"{name} {version}"
        for name, version in environment.items()
        if name != "device" and version not in (None, "", "none")
    )
