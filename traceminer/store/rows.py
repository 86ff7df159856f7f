"""Turn analysed transcripts into columnar batches. This runs in ingest's worker processes."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from traceminer.core.model import Diagnosis, Extraction, Kernel, ProblemMatch, Transcript

if TYPE_CHECKING:
    import polars as pl
from traceminer.core.problems import from_text
from traceminer.core.taxonomy import severity_of

Layout = Mapping[str, Mapping[str, str]]  # each table's columns, with their SQL types
_Row = tuple[object, dict[str, Any]]  # a record, and the values that are not its attributes


@dataclass(frozen=True, slots=True)
class Header:
    """Which transcript this is, and where it came from."""

    transcript_id: str
    file: str
    path: str
    fidelity: int
    parent_id: str | None


@dataclass(frozen=True, slots=True)
class Analysed:
    """A transcript with everything that was worked out from it."""

    header: Header
    transcript: Transcript
    extraction: Extraction
    match: ProblemMatch
    diagnosis: Diagnosis
    stages: Mapping[str, str]
    rules_version: str


@dataclass(slots=True)
class Batch:
    """Transcripts as Parquet bytes, by table. A row's `slot` column indexes `headers`."""

    headers: list[Header] = field(default_factory=list)
    tables: dict[str, bytes] = field(default_factory=dict)
    longest_text: int = 0  # in bytes


def call_id(transcript_id: str, call_index: int | None) -> str | None:
    return None if call_index is None else f"{transcript_id}-{call_index}"


def encode(transcripts: Iterable[Analysed], layout: Layout) -> Batch:
    """Encode transcripts as rows of the tables in `layout`."""
    batch = Batch()
    rows: dict[str, list[_Row]] = defaultdict(list)
    kernels: dict[str, Kernel] = {}
    references: dict[str, _Row] = {}
    for slot, item in enumerate(transcripts):
        batch.headers.append(item.header)
        for table, record, values in _rows(item):
            values.update(slot=slot, transcript_id=item.header.transcript_id)
            rows[table].append((record, values))
        kernels.update((v.kernel.kernel_id, v.kernel) for v in item.extraction.versions)
        if problem := item.match.problem:
            references[problem.reference_id] = (problem, {"format": from_text(problem.code).format})
    rows["kernel_sources"] = [(kernel, _kernel_values(kernel)) for kernel in kernels.values()]
    rows["problems"] = list(references.values())
    for table, found in rows.items():
        if found:
            frame, image = _frame(found, layout[table]), io.BytesIO()
            frame.write_parquet(image, compression="lz4", statistics=False)
            batch.tables[table] = image.getvalue()
            batch.longest_text = max(batch.longest_text, _longest_text(frame))
    return batch


def _rows(item: Analysed) -> Iterable[tuple[str, object, dict[str, Any]]]:
    """Each row of a transcript: its table, its record, and the values that the record lacks."""
    header, transcript, match = item.header, item.transcript, item.match
    yield "transcripts", transcript, {
        "file": header.file,
        "parent_id": header.parent_id,
        "started_at": _utc(transcript.started_at),
        "ended_at": _utc(transcript.ended_at),
        "reference_id": match.problem and match.problem.reference_id,
        "reference_match": match.how,
        "reference_note": match.note,
        "rules_version": item.rules_version,
    }  # fmt: skip
    for key, value in transcript.tags.items():
        yield "tags", None, {"key": key, "value": value}
    for turn in transcript.turns:
        yield "turns", turn, {"turn_index": turn.index}
    for index, message in enumerate(transcript.messages):
        yield "messages", message, {"message_index": index}
    for index, call in enumerate(transcript.calls):
        kernel = item.extraction.by_call.get(index)
        yield "tool_calls", call, {
            "call_id": call_id(header.transcript_id, index),
            "call_index": index,
            "kernel_id": kernel and kernel.kernel_id,
        }  # fmt: skip
    for index, version in enumerate(item.extraction.versions):
        values = {"version_index": index, "kernel_id": version.kernel.kernel_id}
        yield "kernel_versions", version, values
    for index, finding in enumerate(item.diagnosis.findings):
        about = None if finding.call_index is None else transcript.calls[finding.call_index]
        stage = item.stages[finding.category]
        yield "rule_findings", finding, {
            "finding_id": f"{header.transcript_id}-f{index}",
            "call_id": call_id(header.transcript_id, finding.call_index),
            "fix_call_id": call_id(header.transcript_id, finding.fix_call_index),
            "stage": stage,
            "severity": finding.severity
                or severity_of(finding.category, stage, finding.cause, finding.blame),
            "fails_call": about is not None and about.ok is False,
        }  # fmt: skip
    for flag in item.diagnosis.flags:
        yield "flags", flag, {"call_id": call_id(header.transcript_id, flag.call_index)}


def _kernel_values(kernel: Kernel) -> dict[str, Any]:
    return {
        "restoration": kernel.restored_code if kernel.damage else None,
        "other_readings": list(kernel.other_readings),
    }


def _utc(stamp: str | None) -> datetime | None:
    """An ISO timestamp as a naive UTC time, or None if it is missing or invalid."""
    try:
        moment = datetime.fromisoformat(stamp or "")
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None


def _longest_text(frame: pl.DataFrame) -> int:
    """The size in bytes of the frame's longest string."""
    import polars as pl

    lengths = frame.select(pl.col(pl.String).str.len_bytes().max()).row(0)
    return max(filter(None, lengths), default=0)


def _frame(rows: list[_Row], columns: Mapping[str, str]) -> pl.DataFrame:
    """One table's rows as a data frame.

    A column takes the value given beside the record, or else the record's attribute of that name.
    A column with neither is left out, so that it gets its default.
    """
    import polars as pl  # here, so that an ingest with nothing to do never loads it

    types: dict[str, Any] = {
        "VARCHAR": pl.String,
        "VARCHAR[]": pl.List(pl.String),
        "BIGINT": pl.Int64,
        "DOUBLE": pl.Float64,
        "BOOLEAN": pl.Boolean,
        "TIMESTAMP": pl.Datetime("us"),
    }
    first_record, given = rows[0]
    return pl.DataFrame(
        pl.Series(
            name,
            [values[name] if name in given else getattr(record, name) for record, values in rows],
            types.get(sql_type),  # Polars infers any other type, and DuckDB casts it
            strict=False,
        )
        for name, sql_type in {**columns, "slot": "BIGINT"}.items()
        if name in given or hasattr(first_record, name)
    )
