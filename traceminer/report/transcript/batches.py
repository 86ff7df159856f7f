"""Reads whole transcripts in batches, so that memory does not grow with the database."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from traceminer.report.cleaning import Cleaner
from traceminer.report.opinions import Opinion
from traceminer.report.records import Finding, Place, Rerun, read_places, read_reruns
from traceminer.report.source import Source, columns
from traceminer.report.transcript import rows

_BATCH_BYTES = 10_000_000
_BYTES_BESIDES_TEXT = 40_000  # a transcript's kernels and markup, roughly

_NUMBER_BATCHES = """
    CREATE TEMP TABLE batches AS
    SELECT transcript_id, sum(coalesce(size, 0) + {besides_text})
        OVER (ORDER BY transcripts.rowid) // {batch_bytes} AS batch
    FROM transcripts LEFT JOIN (
        SELECT transcript_id, sum(size) AS size FROM (
            SELECT transcript_id, strlen(text) AS size FROM messages
            UNION ALL SELECT transcript_id, strlen(result) FROM whole_calls
        ) GROUP BY transcript_id
    ) USING (transcript_id)"""
_PLACE_KERNELS = """
    CREATE TEMP TABLE kernel_places AS SELECT batch, kernel_sources.rowid AS place
    FROM batches JOIN kernel_versions USING (transcript_id) JOIN kernel_sources USING (kernel_id)"""
_HEADERS = """(
    SELECT t.*, p.code AS reference, n.reference_name, r.input_tokens, r.output_tokens,
        r.seconds AS total_seconds, r.rerun_verdict, r.speedup, r.rerun_speedup, r.contradicted
    FROM transcripts t JOIN results r USING (transcript_id)
    LEFT JOIN problems p USING (reference_id)
    LEFT JOIN (SELECT reference_id, min(name) AS reference_name FROM problem_files GROUP BY ALL) n
        USING (reference_id))"""
# By row number: a join on kernel_id would read the source of every kernel for each batch.
_VERSIONS = """(
    SELECT *, len(other_readings) > 0 AS ambiguous
    FROM kernel_versions JOIN (
        FROM kernel_sources WHERE rowid IN (SELECT place FROM kernel_places WHERE batch = {batch})
    ) USING (kernel_id))"""
# For each field of `Logged`: its record, where the rows are, and their order.
_PARTS: dict[str, tuple[type[Any], str, str]] = {
    "header": (rows.Header, _HEADERS, "transcript_id"),
    "turns": (rows.Turn, "turns", "turn_index"),
    "messages": (rows.Message, "messages", "message_index"),
    "calls": (rows.Call, "whole_calls", "call_index"),
    "versions": (rows.Version, _VERSIONS, "version_index"),
    "findings": (Finding, "findings", "is_failure DESC, length(anchor), anchor"),
    "flags": (rows.Flag, "flags", "turn_index, call_id, flag, evidence"),
    "tags": (rows.Tag, "tags", "key, value"),
    "audits": (rows.Audit, "audits", "call_id"),
}


@dataclass(frozen=True, slots=True)
class Batch:
    """Some transcripts, mostly as plain tuples, which travel fast between processes."""

    parts: dict[str, list[tuple[Any, ...]]]
    reruns: list[Rerun]
    opinions: list[Opinion]
    parents: dict[str, Place]
    children: dict[str, list[Place]]


def read_batches(source: Source, opinions: dict[str, list[Opinion]]) -> Iterator[Batch]:
    places = read_places(
        source, "parent_id IS NOT NULL OR transcript_id IN (SELECT parent_id FROM transcripts)"
    )
    children = defaultdict(list)
    for child, parent in source.raw(
        "SELECT transcript_id, parent_id FROM transcripts WHERE parent_id IS NOT NULL"
        " ORDER BY started_at, transcript_id"
    ):
        children[parent].append(places[child])
    parents = {key: places[key] for key in children if key in places}

    source.raw(_NUMBER_BATCHES.format(besides_text=_BYTES_BESIDES_TEXT, batch_bytes=_BATCH_BYTES))
    source.raw(_PLACE_KERNELS)
    for (number,) in source.raw("SELECT DISTINCT batch FROM batches ORDER BY batch"):
        chosen = f"transcript_id IN (SELECT transcript_id FROM batches WHERE batch = {number})"
        parts = {
            name: source.raw(
                f"SELECT {columns(record)} FROM {table.format(batch=number)}"
                f" WHERE {chosen} ORDER BY {order}"
            )
            for name, (record, table, order) in _PARTS.items()
        }
        answers = [answer for key, *_ in parts["header"] for answer in opinions.get(key, ())]
        yield Batch(parts, read_reruns(source, chosen), answers, parents, children)


def unpack(batch: Batch, cleaner: Cleaner) -> Iterator[rows.Logged]:
    parts = {
        name: _by_transcript(cleaner.records(record, batch.parts[name]))
        for name, (record, _, _) in _PARTS.items()
    }
    parts["reruns"] = _by_transcript(batch.reruns)
    parts["opinions"] = _by_transcript(batch.opinions)
    for key, (header, *_) in parts.pop("header").items():
        yield rows.Logged(
            header=header,
            parent=batch.parents.get(header.parent_id),
            children=batch.children.get(key, []),
            **{name: grouped[key] for name, grouped in parts.items()},
        )


def _by_transcript(records: Iterable[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for record in records:
        grouped[record.transcript_id].append(record)
    return grouped
