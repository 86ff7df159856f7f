"""Reads whole transcripts in batches, so that memory does not grow with the database."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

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

_BATCH_BYTES = 5_000_000

_HEADERS = """
    CREATE TEMP TABLE headers AS
    SELECT t.*, r.input_tokens, r.output_tokens, r.seconds AS total_seconds, r.rerun_verdict,
        r.speedup, r.rerun_speedup, r.contradicted, ending, v.device AS rerun_device,
        if(attempted, problem_key, NULL) AS problem_key
    FROM transcripts t JOIN results r USING (transcript_id) JOIN endings USING (transcript_id)
    LEFT JOIN reruns v
        ON v.transcript_id = t.transcript_id AND v.kernel_id = r.final_kernel_id AND v.is_best
    ORDER BY stored_at"""
_KERNEL_PLACES = """
    SELECT chunk, list(DISTINCT kernel_sources.rowid)
    FROM chunks JOIN kernel_versions USING (transcript_id) JOIN kernel_sources USING (kernel_id)
    GROUP BY chunk"""


def _placed(table: str) -> str:
    return f"(SELECT rowid AS place, * FROM {table})"


_VERSIONS = f"""(
    SELECT *, len(other_readings) > 0 AS ambiguous FROM {_placed("kernel_versions")}
    JOIN (FROM kernel_sources WHERE {{kernels}}) USING (kernel_id))"""
_WITH_REFERENCE = f"""(
    FROM {_placed("headers")} LEFT JOIN (SELECT reference_id, code AS reference FROM problems)
    USING (reference_id))"""
# For each field of `Logged`: its record, where the rows are, and their order. A batch names its
# rows by number (`place`) as well, or else each batch would scan every table from end to end.
_PARTS: dict[str, tuple[type[Any], str, str]] = {
    "header": (rows.Header, _WITH_REFERENCE, "transcript_id"),
    "turns": (rows.Turn, _placed("turns"), "turn_index"),
    "messages": (rows.Message, _placed("messages"), "message_index"),
    "calls": (rows.Call, "whole_calls", "call_index"),
    "versions": (rows.Version, _VERSIONS, "version_index"),
    "findings": (Finding, _placed("findings"), "is_failure DESC, length(anchor), anchor"),
    "flags": (rows.Flag, _placed("flags"), "turn_index, call_id, flag, evidence"),
    "tags": (rows.Tag, _placed("tags"), "key, value"),
    "audits": (rows.Audit, _placed("audits_by_protocol WHERE is_best"), "call_id"),
    "doubts": (Doubt, _placed("doubts"), f"{DOUBT_ORDER}, pass_id"),
}


class _Extent(NamedTuple):
    """One chunk's rows in one table."""

    checksum: int
    first: int
    last: int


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
        self._kernel_places = dict(snapshot.raw(_KERNEL_PLACES))
        self._extents = {
            name: self._survey(columns(record), table.format(kernels="true"))
            for name, (record, table, _) in _PARTS.items()
        }
        self._extents["reruns"] = self._survey(
            f"{columns(Rerun)}, environment, sizes", _placed("reruns")
        )

    def fingerprint(self, chunk: Chunk) -> str:
        """A hash of everything that `batches` would read about the chunk."""
        extents = (of_table.get(chunk.number) for of_table in self._extents.values())
        others = (self._opinions, self._parents, self._children)
        return content_id(
            repr([extent and extent.checksum for extent in extents]),
            repr([other.get(key) for key in chunk.transcript_ids for other in others]),
        )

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
        places = {n for chunk in chunks for n in self._kernel_places.get(chunk.number, ())}
        kernels = f"rowid IN ({', '.join(map(str, places or [-1]))})"
        parts: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _PARTS}
        for name, (record, table, order) in _PARTS.items():
            if span := self._span(name, chunks):
                parts[name] = self._snapshot.raw(
                    f"SELECT {columns(record)} FROM {table.format(kernels=kernels)}"
                    f" WHERE place {span} AND {chosen} ORDER BY {order}"
                )
        span = self._span("reruns", chunks)
        keys = [key for chunk in chunks for key in chunk.transcript_ids]
        return Batch(
            chunks,
            parts,
            reruns=read_reruns(self._snapshot, f"rowid {span} AND {chosen}") if span else [],
            opinions=[answer for key in keys for answer in self._opinions.get(key, ())],
            parents={key: self._parents[key] for key in keys if key in self._parents},
            children={key: self._children[key] for key in keys if key in self._children},
        )

    def _survey(self, selected: str, table: str) -> dict[int, _Extent]:
        """Where each chunk's rows are in `table`, and a checksum of their `selected` columns."""
        sql = f"""SELECT chunk, sum(hash({selected})), min(place), max(place)
            FROM {table} JOIN chunks USING (transcript_id) GROUP BY chunk"""
        return {number: _Extent(*extent) for number, *extent in self._snapshot.raw(sql)}

    def _span(self, part: str, chunks: list[Chunk]) -> str | None:
        """SQL for the range of row numbers that holds the chunks' rows; None if they have none."""
        found = list(filter(None, (self._extents[part].get(chunk.number) for chunk in chunks)))
        if not found:
            return None
        return f"BETWEEN {min(one.first for one in found)} AND {max(one.last for one in found)}"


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
