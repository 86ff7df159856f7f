"""All that the database holds on one transcript or kernel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from duckdb import DuckDBPyConnection

from traceminer.store import reads

Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class TranscriptRows:
    """One transcript's rows from each table, in order."""

    header: Row
    turns: list[Row]
    messages: list[Row]
    calls: list[Row]
    findings: list[Row]
    flags: list[Row]
    scans: list[Row] = field(default_factory=list)


def kernel(connection: DuckDBPyConnection, kernel_id: str) -> Row:
    sql = "FROM kernels WHERE kernel_id = $id"
    return reads.table(connection, sql, {"id": kernel_id}).dicts()[0]


def transcript(connection: DuckDBPyConnection, transcript_id: str) -> TranscriptRows:
    def rows(source: str, order: str) -> list[Row]:
        sql = f"FROM {source} WHERE transcript_id = $id ORDER BY {order}"
        return reads.table(connection, sql, {"id": transcript_id}).dicts()

    calls = """(
        SELECT c.*, coalesce(k.restored_code, k.code) AS code, verdict, agreement, explanation
        FROM tool_calls c LEFT JOIN kernels k USING (kernel_id) LEFT JOIN audits USING (call_id))"""
    return TranscriptRows(
        rows("transcripts", "transcript_id")[0],
        rows("turns", "turn_index"),
        rows("messages", "message_index"),
        rows(calls, "call_index"),
        rows("findings", "is_failure DESC, finding_id"),
        rows("flags", "flag"),
        rows("scans", "scanner, turn_index, failure"),
    )
