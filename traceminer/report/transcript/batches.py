"""Reads whole transcripts in batches, so that memory does not grow with the database."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from traceminer.core.model import content_id
from traceminer.report.cleaning import Cleaner
from traceminer.report.opinions import Opinion
from traceminer.report.records import (
    DOUBT_ORDER,
    Doubt,
    Finding,
    Place,
    Rerun,
    read_places,
    read_reruns,
)
from traceminer.report.snapshot import Snapshot, columns
from traceminer.report.transcript import rows
from traceminer.report.transcript.chunks import Chunk

_BATCH_BYTES = 10_000_000

_HEADERS = """
    CREATE TEMP TABLE headers AS
    SELECT t.*, r.input_tokens, r.output_tokens, r.seconds AS total_seconds, r.rerun_verdict,
        r.speedup, r.rerun_speedup, r.contradicted, ending, v.device AS rerun_device,
        if(attempted, problem_key, NULL) AS problem_key
    FROM transcripts t JOIN results r USING (transcript_id) JOIN endings USING (transcript_id)
    LEFT JOIN reruns v
        ON v.transcript_id = t.transcript_id AND v.kernel_id = r.final_kernel_id AND v.is_best"""
_PLACE_KERNELS = """
    CREATE TEMP TABLE kernel_places AS SELECT chunk, kernel_sources.rowid AS place
    FROM chunks JOIN kernel_versions USING (transcript_id) JOIN kernel_sources USING (kernel_id)"""
# By row number: a join on kernel_id would read the source of every kernel for each batch.
_VERSIONS = """(
    SELECT *, len(other_readings) > 0 AS ambiguous
    FROM kernel_versions JOIN (
        FROM kernel_sources WHERE rowid IN (SELECT place FROM kernel_places WHERE {chunks})
    ) USING (kernel_id))"""
_WITH_REFERENCE = """(
    FROM headers LEFT JOIN (SELECT reference_id, code AS reference FROM problems)
    USING (reference_id))"""
# For each field of `Logged`: its record, where the rows are, and their order.
_PARTS: dict[str, tuple[type[Any], str, str]] = {
    "header": (rows.Header, _WITH_REFERENCE, "transcript_id"),
    "turns": (rows.Turn, "turns", "turn_index"),
    "messages": (rows.Message, "messages", "message_index"),
    "calls": (rows.Call, "whole_calls", "call_index"),
    "versions": (rows.Version, _VERSIONS, "version_index"),
    "findings": (Finding, "findings", "is_failure DESC, length(anchor), anchor"),
    "flags": (rows.Flag, "flags", "turn_index, call_id, flag, evidence"),
    "tags": (rows.Tag, "tags", "key, value"),
    "audits": (rows.Audit, "audits", "call_id"),
    "doubts": (Doubt, "doubts", f"{DOUBT_ORDER}, pass_id"),
}


@dataclass(frozen=True, slots=True)
class Batch:
    """Some chunks' transcripts, mostly as plain tuples, which travel fast between processes."""

    chunks: list[Chunk]
    parts: dict[str, list[tuple[Any, ...]]]
    reruns: list[Rerun]
    opinions: list[Opinion]
    parents: dict[str, Place]
    children: dict[str, list[Place]]


class TranscriptReader:
    """Reads all that the transcripts' pages show. `plan_chunks` must have run."""

    def __init__(self, snapshot: Snapshot, opinions: dict[str, list[Opinion]]) -> None:
        self._snapshot, self._opinions = snapshot, opinions
        family = "parent_id IS NOT NULL OR transcript_id IN (SELECT parent_id FROM transcripts)"
        places = read_places(snapshot, family)
        self._parents: dict[str, Place] = {}
        self._children: dict[str, list[Place]] = {}
        for child, parent in snapshot.raw(
            "SELECT transcript_id, parent_id FROM transcripts WHERE parent_id IS NOT NULL"
            " ORDER BY started_at, transcript_id"
        ):
            self._children.setdefault(parent, []).append(places[child])
            if parent in places:
                self._parents[child] = places[parent]
        snapshot.raw(_HEADERS)
        snapshot.raw(_PLACE_KERNELS)

    def fingerprints(self, chunks: list[Chunk]) -> list[str]:
        """For each chunk, a hash of everything that `batches` would read about it."""
        hashed = [(columns(record), table) for record, table, _ in _PARTS.values()]
        hashed.append((f"{columns(Rerun)}, environment, sizes", "reruns"))
        sums = [
            dict(
                self._snapshot.raw(
                    f"SELECT chunk, sum(hash({selected})) FROM {table.format(chunks='true')}"
                    " JOIN chunks USING (transcript_id) GROUP BY chunk"
                )
            )
            for selected, table in hashed
        ]
        others = (self._opinions, self._parents, self._children)
        return [
            content_id(
                repr([of_table.get(chunk.number) for of_table in sums]),
                repr([other.get(key) for key in chunk.transcript_ids for other in others]),
            )
            for chunk in chunks
        ]

    def batches(self, chunks: list[Chunk]) -> Iterator[Batch]:
        """Read the chunks' transcripts, in batches of about `_BATCH_BYTES`."""
        waiting: list[Chunk] = []
        for chunk in chunks:
            waiting.append(chunk)
            if chunk is chunks[-1] or sum(one.size for one in waiting) >= _BATCH_BYTES:
                yield self._read(waiting)
                waiting = []

    def _read(self, chunks: list[Chunk]) -> Batch:
        numbers = f"chunk IN ({', '.join(str(chunk.number) for chunk in chunks)})"
        chosen = f"transcript_id IN (SELECT transcript_id FROM chunks WHERE {numbers})"
        parts = {
            name: self._snapshot.raw(
                f"SELECT {columns(record)} FROM {table.format(chunks=numbers)}"
                f" WHERE {chosen} ORDER BY {order}"
            )
            for name, (record, table, order) in _PARTS.items()
        }
        answers = [answer for key, *_ in parts["header"] for answer in self._opinions.get(key, ())]
        reruns = read_reruns(self._snapshot, chosen)
        return Batch(chunks, parts, reruns, answers, self._parents, self._children)


def unpack(batch: Batch, cleaner: Cleaner) -> dict[str, rows.Logged]:
    """The batch's transcripts by id, with their text made safe to show."""
    parts = {
        name: _by_transcript(cleaner.records(record, batch.parts[name]))
        for name, (record, _, _) in _PARTS.items()
    }
    parts["reruns"] = _by_transcript(batch.reruns)
    parts["opinions"] = _by_transcript(batch.opinions)
    return {
        key: rows.Logged(
            header=header,
            parent=batch.parents.get(key),
            children=batch.children.get(key, []),
            **{name: grouped[key] for name, grouped in parts.items()},
        )
        for key, (header, *_) in parts.pop("header").items()
    }


def _by_transcript(records: Iterable[Any]) -> dict[str, list[Any]]:
    grouped = defaultdict(list)
    for record in records:
        grouped[record.transcript_id].append(record)
    return grouped
