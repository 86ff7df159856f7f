"""Picks the failures, and the fixes, that show a category best."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from traceminer.report import code
from traceminer.report.records import Finding, Place, read_places
from traceminer.report.snapshot import Snapshot, among, columns

_FIX_CANDIDATES = 16
_MAX_FIX_LINES = 60


@dataclass(frozen=True, slots=True)
class Example:
    finding: Finding
    place: Place


@dataclass(frozen=True, slots=True)
class Fix:
    finding: Finding
    place: Place
    lines: list[code.DiffLine]
    lines_left_out: int


# One of each cause before a second of any, the common causes and those with a line first.
# The windows rank row numbers, as sorting whole findings is slow.
_VARIED = """
    SELECT {columns} FROM findings JOIN (
        SELECT picked, row_number() OVER (
            PARTITION BY category
            ORDER BY is_failure DESC, place_in_cause, line IS NULL, of_cause DESC, cause) AS place
        FROM (
            SELECT *, count(*) OVER same_cause AS of_cause, row_number() OVER (
                same_cause ORDER BY repeat_number, {best}, transcript_id, anchor) AS place_in_cause
            FROM (
                SELECT rowid AS picked, *, row_number() OVER (
                    PARTITION BY category, is_failure, cause, transcript_id ORDER BY {best}, anchor
                ) AS repeat_number
                FROM findings WHERE {condition})
            WINDOW same_cause AS (PARTITION BY category, is_failure, cause))
        QUALIFY place <= {limit}
    ) ON findings.rowid = picked
    ORDER BY category, place"""


def examples(snapshot: Snapshot, limit: int, condition: str) -> list[Example]:
    """Up to `limit` findings of each category that meet the SQL `condition`, with excerpts."""
    findings = _varied(
        snapshot,
        limit,
        condition,
        "status IS NOT DISTINCT FROM 'cleared', line IS NULL, kernel_id IS NULL",
    )
    sources = read_sources(snapshot, {finding.kernel_id for finding in findings if finding.line})
    places = _places(snapshot, findings)
    for finding in findings:
        finding.excerpt = code.excerpt(sources.get(finding.kernel_id), finding.line, finding.tone)
    return [Example(finding, places[finding.transcript_id]) for finding in findings]


def fixes(snapshot: Snapshot, limit: int) -> dict[str, list[Fix]]:
    """Up to `limit` real fixes of each category, those with the fewest changed lines first."""
    condition = "finding_id IN (SELECT finding_id FROM fix_pairs)"
    findings = _varied(snapshot, _FIX_CANDIDATES, condition, "turns_to_fix")
    pairs = {(f.category, f.kernel_id, f.fix_kernel_id): f for f in findings}
    sources = read_sources(snapshot, {key for _, *keys in pairs for key in keys})
    places = _places(snapshot, findings)
    lines_of = {key: set(source.split("\n")) for key, source in sources.items()}
    known = [key for key in pairs if key[1] in sources and key[2] in sources]
    found: dict[str, list[Fix]] = defaultdict(list)
    # Diffs are slow, so the pairs are ranked by how many lines only one of the two has.
    for key in sorted(known, key=lambda key: len(lines_of[key[1]] ^ lines_of[key[2]])):
        (category, before, after), finding = key, pairs[key]
        if len(found[category]) < limit and (lines := code.diff(sources[before], sources[after])):
            left_out = max(len(lines) - _MAX_FIX_LINES, 0)
            place = places[finding.transcript_id]
            found[category].append(Fix(finding, place, lines[:_MAX_FIX_LINES], left_out))
    return found


def _varied(snapshot: Snapshot, limit: int, condition: str, best: str) -> list[Finding]:
    """Up to `limit` findings per category, spread over its causes. `best` is a SQL ordering."""
    sql = _VARIED.format(columns=columns(Finding), condition=condition, best=best, limit=limit)
    return snapshot.rows(Finding, sql)


def read_sources(snapshot: Snapshot, kernel_ids: set[str | None]) -> dict[str | None, str]:
    """Each kernel as the agent sent it, by id."""
    sql = f"SELECT kernel_id, restored_code FROM kernels WHERE {among('kernel_id', kernel_ids)}"
    return {key: snapshot.clean(text) for key, text in snapshot.raw(sql) if text is not None}


def _places(snapshot: Snapshot, findings: list[Finding]) -> dict[str, Place]:
    return read_places(snapshot, among("transcript_id", {f.transcript_id for f in findings}))
