"""Picks the failures, and the fixes, that show a category best."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from traceminer.report import code
from traceminer.report.records import Finding, Place, read_places
from traceminer.report.source import Source, columns, literal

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
_VARIED = """
    SELECT {columns} FROM (
        SELECT *, count(*) OVER same_cause AS of_cause,
            row_number() OVER (
                same_cause ORDER BY repeat_number, {best}, transcript_id, anchor) AS place_in_cause
        FROM (
            SELECT *, row_number() OVER (
                PARTITION BY category, is_failure, cause, transcript_id ORDER BY {best}, anchor
            ) AS repeat_number
            FROM findings WHERE {condition})
        WINDOW same_cause AS (PARTITION BY category, is_failure, cause))
    QUALIFY row_number() OVER (
        PARTITION BY category
        ORDER BY is_failure DESC, place_in_cause, line IS NULL, of_cause DESC, cause
    ) <= {limit}
    ORDER BY category, is_failure DESC, place_in_cause, line IS NULL, of_cause DESC, cause"""


def examples(source: Source, limit: int, condition: str) -> list[Example]:
    """Up to `limit` of each category."""
    findings = _varied(source, limit, condition, "cleared IS true, line IS NULL, kernel_id IS NULL")
    sources = read_sources(source, {finding.kernel_id for finding in findings if finding.line})
    places = _places(source, findings)
    for finding in findings:
        finding.excerpt = code.excerpt(sources.get(finding.kernel_id), finding.line, finding.tone)
    return [Example(finding, places[finding.transcript_id]) for finding in findings]


def fixes(source: Source, limit: int) -> dict[str, list[Fix]]:
    """The shortest diffs of each category, since those show what mattered."""
    # Not an edit after a fault of the machine, a workaround, or one that a re-run fails.
    condition = """is_failure AND fixed AND blame = 'agent' AND fix_kernel_id <> kernel_id
        AND finding_id NOT IN (SELECT finding_id FROM workarounds)
        AND fix_call_id NOT IN (SELECT call_id FROM audits WHERE agreement = 'false_pass')"""
    findings = _varied(source, _FIX_CANDIDATES, condition, "turns_to_fix")
    pairs = {(f.category, f.kernel_id, f.fix_kernel_id): f for f in findings}
    sources = read_sources(source, {key for _, *keys in pairs for key in keys})
    places = _places(source, findings)
    found = defaultdict(list)
    for (category, before, after), finding in pairs.items():
        if (
            before in sources
            and after in sources
            and (lines := code.diff(sources[before], sources[after]))
        ):
            left_out = max(len(lines) - _MAX_FIX_LINES, 0)
            place = places[finding.transcript_id]
            found[category].append(Fix(finding, place, lines[:_MAX_FIX_LINES], left_out))
    return {
        category: sorted(options, key=lambda fix: len(fix.lines) + fix.lines_left_out)[:limit]
        for category, options in found.items()
    }


def _varied(source: Source, limit: int, condition: str, best: str) -> list[Finding]:
    sql = _VARIED.format(columns=columns(Finding), condition=condition, best=best, limit=limit)
    return source.rows(Finding, sql)


def read_sources(source: Source, kernel_ids: set[str | None]) -> dict[str | None, str]:
    """Each kernel as the agent sent it, by id."""
    sql = f"SELECT kernel_id, restored_code FROM kernels WHERE {_among('kernel_id', kernel_ids)}"
    return {key: source.clean(text) for key, text in source.raw(sql) if text is not None}


def _places(source: Source, findings: list[Finding]) -> dict[str, Place]:
    return read_places(source, _among("transcript_id", {f.transcript_id for f in findings}))


def _among(column: str, ids: set[str | None]) -> str:
    return f"{column} IN ({', '.join(['NULL', *(literal(key) for key in ids if key)])})"
