"""The rows that the explorer filters in the browser, stored by column to keep them small."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import orjson

from traceminer.report import links
from traceminer.report.costs import LAST_TRY, RETRIED
from traceminer.report.formats import SEVERITIES, TONES, preview, sentences
from traceminer.report.records import READING_ORDER, TITLE_LIMIT, Place, read_places
from traceminer.report.render import Page
from traceminer.report.snapshot import Snapshot

_EVIDENCE_LIMIT = 400
_LISTED_A_PAGE = 10_000
_ROWS_AT_ONCE = 10_000


def _yes_or_no(column: str) -> str:
    return f"CASE {column} WHEN true THEN 'yes' WHEN false THEN 'no' END"


_NUMBERED = f"""
    CREATE OR REPLACE TEMP TABLE numbered AS
    SELECT transcript_id, row_number() OVER (ORDER BY {READING_ORDER}) - 1 AS position
    FROM transcripts"""
_TRANSCRIPTS = f"""
    SELECT transcript_id AS id, transcript_id AS page, title, t.path, t.run, t.model, t.level,
        t.problem, t.sample, r.problem_key, t.outcome, ending, r.rerun_verdict,
        {_yes_or_no("audited_correct")} AS audited, {_yes_or_no("built")} AS built,
        {_yes_or_no("correct")} AS passed,
        CASE WHEN NOT attempted THEN NULL WHEN confirmed THEN 'confirmed'
            WHEN correct THEN 'correct' WHEN built THEN 'built' WHEN attempted THEN 'attempted'
        END AS furthest,
        if(attempted, ['attempted'] || if(built, ['built'], []) || if(correct, ['correct'], [])
            || if(confirmed, ['confirmed'], []), []) AS reached,
        {_yes_or_no("confirmed")} AS confirmed,
        {_yes_or_no("not_agents_fault")} AS not_agents_fault,
        {_yes_or_no("contradicted")} AS contradicted, rerun_cause,
        r.failures, r.turns, r.output_tokens AS tokens, round(r.seconds, 1) AS seconds,
        coalesce(g.flags, []) AS flag
    FROM numbered JOIN transcripts t USING (transcript_id) JOIN results r USING (transcript_id)
    JOIN endings USING (transcript_id)
    LEFT JOIN (
        SELECT transcript_id, list(DISTINCT flag ORDER BY flag) AS flags FROM flags GROUP BY ALL
    ) g USING (transcript_id)
    ORDER BY position"""
_FINDINGS = f"""
    SELECT position, anchor, turn_index AS turn, category, cause, signature, basis, severity,
        coalesce(blame, 'unknown') AS blame, evidence,
        if(basis = 'log', nullif(explanation, evidence), coalesce(explanation, evidence))
            AS explanation,
        kernel_id AS kernel,
        CASE WHEN fixed THEN 'yes' WHEN NOT fixed THEN if({RETRIED}, 'no', 'not retried')
        END AS fixed, if(workaround IS NULL, 'no', 'yes') AS workaround,
        round(cost_turns, 1) AS cost_turns, round(cost_usd, 4) AS usd,
        round(cost_tokens)::BIGINT AS tokens, round(cost_seconds, 1) AS seconds
    FROM findings JOIN numbered USING (transcript_id) {LAST_TRY}
    WHERE {{condition}} ORDER BY position, turn_index, length(anchor), anchor"""
_PASS_ANCHOR = "'pass-' || coalesce(p.kernel_id, 'unknown')"
_PASSES = f"""
    SELECT position, if(severity IS NULL, 'call-' || call_index, {_PASS_ANCHOR}) AS anchor,
        kernel_id AS kernel, severity, basis, category, reason AS explanation, verdict,
        {_yes_or_no("severity IS NOT NULL")} AS doubted, {_yes_or_no("examined")} AS examined,
        {_yes_or_no("overturned")} AS overturned, {_yes_or_no("is_final")} AS final,
        {_yes_or_no("verdict <> 'inconclusive'")} AS settled
    FROM passes p JOIN numbered USING (transcript_id)
    ORDER BY list_position({list(SEVERITIES)}, severity), position, call_index, pass_id"""
# A category filter accepts the category of the logged failure, of the re-run or of the doubt.
_VERDICTS = f"""
    SELECT position, if(p.pass_id IS NULL, 'call-' || c.call_index, {_PASS_ANCHOR}) AS anchor,
        c.turn_index AS turn, c.tool,
        CASE WHEN NOT c.ok THEN 'failed'
            WHEN c.ok THEN if(c.purpose = 'compile', 'compiled', 'correct') END AS claim,
        coalesce(a.logged, claim) AS logged, a.verdict,
        coalesce(a.agreement, 'not_rerun') AS agreement,
        list_sort(list_distinct([a.category, p.category] || coalesce(f.categories, [])))
            AS category,
        coalesce(p.reason, nullif(a.explanation, ''), f.explanation) AS explanation,
        if(p.pass_id IS NOT NULL AND NOT p.overturned, 'yes', 'no') AS suspect
    FROM checks c JOIN numbered n ON n.transcript_id = c.transcript_id
    LEFT JOIN audits a USING (call_id)
    LEFT JOIN (
        SELECT call_id, list(category) AS categories, min(explanation) AS explanation
        FROM failures GROUP BY call_id
    ) f USING (call_id)
    LEFT JOIN (FROM passes WHERE severity IS NOT NULL) p
        ON p.pass_id = c.transcript_id || '-' || coalesce(c.kernel_id, 'unknown')
        AND c.ok AND c.purpose <> 'compile'
    WHERE c.ok IS NOT NULL OR a.verdict IS NOT NULL
    ORDER BY a.verdict IS NULL, position, c.call_index"""


@dataclass(frozen=True, slots=True)
class TranscriptList:
    """One page of the plain list of transcripts."""

    places: list[Place]
    total: int
    number: int
    names: list[str]  # of all its pages


def explorer_pages(snapshot: Snapshot) -> list[Page]:
    places = list(read_places(snapshot).values())
    starts = range(0, len(places) or 1, _LISTED_A_PAGE)
    names = [f"transcripts/index-{number}.html" for number in range(1, len(starts) + 1)]
    names[0] = "transcripts/index.html"
    pages = [Page("explorer.html", "explorer.html", None)]
    for number, (name, start) in enumerate(zip(names, starts, strict=True), 1):
        listed = TranscriptList(places[start : start + _LISTED_A_PAGE], len(places), number, names)
        pages.append(Page(name, "transcript_list.html", listed))
    return pages


def explorer_rows(snapshot: Snapshot) -> Iterator[bytes]:
    """The explorer's tables as a script, since a page opened from a file may not fetch JSON."""
    snapshot.raw(_NUMBERED)
    queries = {
        "transcripts": _TRANSCRIPTS,
        "failures": _FINDINGS.format(condition="is_failure"),
        "suspicions": _FINDINGS.format(condition="status = 'open'"),
        "passes": _PASSES,
        "verdicts": _VERDICTS,
    }
    yield f"window.traceminerRows = {{tones: {json.dumps(TONES)}, tables: {{\n".encode()
    for name, sql in queries.items():
        # JSON inside a string literal, so that the browser parses only the tables that it shows.
        yield f"{name}: '".encode()
        for part in _table(snapshot, sql):
            yield part.replace(b"<", rb"\u003c").replace(b"\\", b"\\\\").replace(b"'", b"\\'")
        yield b"',\n"
    yield b"}};\n"


class _Column:
    """A column as its distinct values, and each cell's index into them, gathered in blocks."""

    def __init__(self) -> None:
        self.values: dict[Any, int] = defaultdict(count().__next__)
        self.codes: list[bytes] = []

    def add(self, cells: Sequence[Any]) -> None:
        hashable = map(tuple, cells) if type(cells[0]) is list else cells
        self.codes.append(orjson.dumps(list(map(self.values.__getitem__, hashable)))[1:-1])

    def encoded(self, show: Callable[[str], str]) -> bytes:
        values = json.dumps([_shown(value, show) for value in self.values], separators=(",", ":"))
        return b'{"values":%s,"codes":[%s]}' % (values.encode(), b",".join(self.codes))


def _table(snapshot: Snapshot, sql: str) -> Iterator[bytes]:
    """Run `sql`, and yield its result in parts, as JSON with an entry for each column."""
    result = snapshot.connection.execute(sql)
    columns = {column[0]: _Column() for column in result.description or ()}
    length, owners = 0, []
    while rows := result.fetchmany(_ROWS_AT_ONCE):
        length += len(rows)
        for name, cells in zip(columns, zip(*rows, strict=True), strict=True):
            if name == "position":
                owners.append(orjson.dumps(cells)[1:-1])
            else:
                columns[name].add(cells)
    shown: dict[str, Callable[[str], str]] = {
        "page": links.slug,
        "title": lambda text: preview(snapshot.clean(text), TITLE_LIMIT),
        "evidence": lambda text: preview(snapshot.clean(text), _EVIDENCE_LIMIT),
        "explanation": lambda text: sentences(snapshot.clean(text), _EVIDENCE_LIMIT),
    }
    transcript = b"[%s]" % b",".join(owners) if columns.pop("position", None) else b"null"
    yield b'{"length":%d,"transcript":%s,"columns":{' % (length, transcript)
    for index, (name, column) in enumerate(columns.items()):
        yield f'{"," if index else ""}"{name}":'.encode()
        yield column.encoded(shown.get(name, snapshot.clean))
    yield b"}}"


def _shown(value: object, show: Callable[[str], str]) -> object:
    """Apply `show` to a string, or to each string of a tuple. Other values pass unchanged."""
    if isinstance(value, tuple):
        return [show(item) for item in value]
    return show(value) if isinstance(value, str) else value
