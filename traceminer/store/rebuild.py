"""Read transcripts back from the database, so that rules can run without the logs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

from duckdb import DuckDBPyConnection

from traceminer.core.model import KernelFile, Message, ToolCall, Transcript, Turn
from traceminer.store.rows import Header
from traceminer.store.transcripts import IN_LIST, as_list

_PARTS = {
    "turns": (Turn, 'SELECT *, turn_index AS "index" FROM turns WHERE {} ORDER BY rowid'),
    "messages": (Message, "SELECT * FROM messages WHERE {} ORDER BY message_index"),
    "calls": (
        ToolCall,
        """SELECT c.*, k.code, k.damage AS code_damage
        FROM tool_calls c LEFT JOIN kernel_sources k USING (kernel_id)
        WHERE {} ORDER BY call_index""",
    ),
    "files": (
        KernelFile,
        """SELECT v.*, k.code, k.damage
        FROM kernel_versions v JOIN kernel_sources k USING (kernel_id)
        WHERE {} AND origin IN ('file', 'final') ORDER BY version_index""",
    ),
}


def load(connection: DuckDBPyConnection, ids: Sequence[str]) -> list[tuple[Header, Transcript]]:
    """Each transcript as its reader returned it, in the order in which they were stored."""

    def rows(sql: str) -> Iterator[dict[str, Any]]:
        result = connection.execute(sql.format(f"transcript_id {IN_LIST}"), as_list(ids))
        names = [column[0] for column in result.description or ()]
        return (dict(zip(names, row, strict=True)) for row in result.fetchall())

    loaded = {
        row["transcript_id"]: (_record(Header, row), _record(Transcript, row))
        for row in rows("""
            SELECT t.*, if(reference_match = 'log', p.code, NULL) AS reference
            FROM transcripts t LEFT JOIN problems p USING (reference_id)
            WHERE {} ORDER BY t.rowid""")
    }
    for attribute, (kind, sql) in _PARTS.items():
        for row in rows(sql):
            getattr(loaded[row["transcript_id"]][1], attribute).append(_record(kind, row))
    for row in rows("SELECT * FROM tags WHERE {} ORDER BY rowid"):
        loaded[row["transcript_id"]][1].tags[row["key"]] = row["value"]
    return list(loaded.values())


def _record(kind: Any, row: dict[str, Any]) -> Any:
    """Build the dataclass `kind` from the row's matching columns, with times as ISO text."""
    values = {field.name: row[field.name] for field in fields(kind) if field.name in row}
    return kind(**{k: v.isoformat() if isinstance(v, datetime) else v for k, v in values.items()})


def stale(connection: DuckDBPyConnection, rules_version: str) -> list[str]:
    """The transcripts whose findings come from other rules or problems."""
    sql = "SELECT transcript_id FROM transcripts WHERE rules_version <> ? ORDER BY rowid"
    return [found for (found,) in connection.execute(sql, [rules_version]).fetchall()]


def replayed_turns(connection: DuckDBPyConnection) -> dict[str, list[int]]:
    """By transcript, the turns that it repeats from one that ended earlier."""
    sql = """
        SELECT transcript_id, list(turn_index) FROM (
            SELECT transcript_id, turn_index FROM turns JOIN transcripts USING (transcript_id)
            WHERE replay_key IN (SELECT replay_key FROM turns GROUP BY 1 HAVING count(*) > 1)
            QUALIFY dense_rank() OVER (
                PARTITION BY replay_key ORDER BY ended_at, transcript_id) > 1
        ) GROUP BY ALL"""
    return dict(connection.execute(sql).fetchall())
