"""Write, replace and remove whole transcripts."""

from __future__ import annotations

import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.store.database import allow_large_rows
from traceminer.store.rows import Batch, Layout

TRANSCRIPT_TABLES = (
    "transcripts", "tags", "turns", "messages", "tool_calls", "kernel_versions",
    "rule_findings", "flags",
)  # fmt: skip

_LARGE_TEXT_BYTES = 16_000_000  # storing a text takes several times its size in memory

# DuckDB binds a Python list one value at a time, so long lists travel as one JSON text.
IN_LIST = """IN (SELECT unnest(from_json(?, '["VARCHAR"]')))"""


def as_list(values: Iterable[str]) -> list[str]:
    """The parameters for one `IN_LIST`."""
    return [json.dumps(list(values))]


def insert_rows(
    connection: DuckDBPyConnection, table: str, rows: Sequence[dict[str, object]]
) -> None:
    """Insert a few small rows, all with the same keys."""
    if rows:
        described = connection.execute(f"DESCRIBE {table}").fetchall()
        shape = [{name: kind for name, kind, *_ in described if name in rows[0]}]
        connection.execute(
            f"INSERT INTO {table} BY NAME "
            f"SELECT unnest(item) FROM unnest(from_json(?, '{json.dumps(shape)}')) AS t(item)",
            [json.dumps(rows)],
        )


def layout(connection: DuckDBPyConnection) -> Layout:
    """Each table's columns, with their SQL types."""
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    sql = "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE NOT internal"
    for table, column, sql_type in connection.execute(sql).fetchall():
        tables[table][column] = sql_type
    return dict(tables)


def insert(
    connection: DuckDBPyConnection,
    batch: Batch,
    slots: Collection[int],
    *,
    replace_kernels: bool = False,
) -> None:
    """Add the transcripts in `slots`, with the kernels and references that are not there yet."""
    if not slots:
        return
    if batch.longest_text > _LARGE_TEXT_BYTES:
        allow_large_rows(connection)
    kept = f"slot IN ({', '.join(map(str, slots))})" if len(slots) < len(batch.headers) else "true"
    with tempfile.TemporaryDirectory(prefix="traceminer-") as folder:
        source = {}
        for table, image in batch.tables.items():
            (file := Path(folder) / table).write_bytes(image)
            source[table] = "read_parquet('{}')".format(str(file).replace("'", "''"))
        for table in TRANSCRIPT_TABLES:
            if table in source:
                connection.execute(
                    f"INSERT INTO {table} BY NAME "
                    f"SELECT * EXCLUDE (slot) FROM {source[table]} WHERE {kept}"
                )
        if replace_kernels and "kernel_sources" in source:
            connection.execute(
                "DELETE FROM kernel_sources "
                f"WHERE kernel_id IN (SELECT kernel_id FROM {source['kernel_sources']})"
            )
        for table, key, user in (
            ("kernel_sources", "kernel_id", "kernel_versions"),
            ("problems", "reference_id", "transcripts"),
        ):
            if table in source:
                used = f"SELECT {key} FROM {source[user]} WHERE {kept}"
                # The stored keys are filtered first, so that no batch hashes the whole table.
                connection.execute(
                    f"INSERT INTO {table} BY NAME SELECT * FROM {source[table]} WHERE {key} IN ("
                    f"{used} EXCEPT SELECT {key} FROM {table} WHERE {key} IN ({used}))"
                )


def delete(connection: DuckDBPyConnection, transcript_ids: Collection[str]) -> None:
    """Remove transcripts. Their kernels stay until `drop_unused`."""
    if transcript_ids:
        for table in TRANSCRIPT_TABLES:
            sql = f"DELETE FROM {table} WHERE transcript_id {IN_LIST}"
            connection.execute(sql, as_list(transcript_ids))


def drop_unused(connection: DuckDBPyConnection) -> None:
    """Remove kernels and references that no transcript or verification refers to."""
    connection.execute("""
        DELETE FROM kernel_sources WHERE kernel_id NOT IN (
            SELECT kernel_id FROM kernel_versions UNION ALL SELECT kernel_id FROM verifications);
        DELETE FROM problems WHERE reference_id IN (
            SELECT reference_id FROM problems
            EXCEPT SELECT reference_id FROM transcripts
            EXCEPT SELECT reference_id FROM problem_files
            EXCEPT SELECT reference_id FROM verifications)""")
