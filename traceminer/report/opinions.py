"""Scanners' answers, ready to show. They are opinions, and enter none of the report's counts."""

from __future__ import annotations

from dataclasses import dataclass

from traceminer.report.snapshot import Snapshot, columns


@dataclass(frozen=True, slots=True)
class Quote:
    text: str
    found: bool
    turn_index: int | None
    call_index: int | None

    @property
    def anchor(self) -> str | None:
        if self.call_index is not None:
            return f"call-{self.call_index}"
        return None if self.turn_index is None else f"turn-{self.turn_index}"


@dataclass(slots=True)
class Opinion:
    """A row of `scans`."""

    transcript_id: str
    scanner: str
    question: str | None
    llm: str | None
    failure: str | None
    call_id: str | None
    answer: str | None
    explanation: str | None
    error: str | None
    grounded: bool | None
    shown: float | None
    cut: bool | None
    stale: bool
    quotes: list[Quote]
    anchor: str

    @property
    def source(self) -> str:
        return f"Opinion of {self.llm}" if self.llm else "From a Python scanner"


_SCANS = """SELECT *, list_zip(quotes, quote_found, quote_turns, quote_calls) AS cited,
    'scan-' || left(md5(concat(scanner, '/', failure)), 8) AS anchor
    FROM scans SEMI JOIN transcripts USING (transcript_id)"""


def read_opinions(snapshot: Snapshot) -> dict[str, list[Opinion]]:
    """The scanners' answers, by transcript id."""
    selected = columns(Opinion).replace('"quotes"', "cited")
    rows = snapshot.raw(f"SELECT {selected} FROM ({_SCANS}) ORDER BY scanner, turn_index, failure")
    opinions: dict[str, list[Opinion]] = {}
    for row, opinion in zip(rows, snapshot.cleaner.records(Opinion, rows), strict=True):
        opinion.quotes = snapshot.cleaner.records(Quote, row[-2])
        opinions.setdefault(opinion.transcript_id, []).append(opinion)
    return opinions
