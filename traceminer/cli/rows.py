"""Send the rows of a query to standard output or a file."""

from __future__ import annotations

import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb

from traceminer.cli import formats
from traceminer.cli.options import Format
from traceminer.core.exceptions import TraceminerError
from traceminer.store import reads, schema
from traceminer.store.named_queries import named_queries
from traceminer.store.reads import Parameters, Table
from traceminer.support.atomic import replacing
from traceminer.verify.pending import connect_with_verdicts


def emit(
    db: Path, query: str, given: Parameters, format_name: Format, out: Path | None = None
) -> int | None:
    """Write the rows, and say how many there were where that is known."""
    if format_name is Format.parquet:
        _emit_parquet(db, query, given, out)
        return None
    with connect_with_verdicts(db) as connection:
        table = reads.table(connection, query, given)
    emit_table(table, format_name, out)  # after closing: a pager must not hold the lock
    return len(table.rows)


def emit_table(table: Table, format_name: Format, out: Path | None = None) -> None:
    if format_name is Format.parquet:
        raise TraceminerError("This list is printed as a table, json, csv or markdown.")
    if out is None:
        formats.print_table(table, format_name)
        return
    with replacing(out) as draft:
        draft.write_bytes(formats.WRITERS[format_name](table).encode())


def query_list() -> Table:
    rows = [(q.name, q.summary, ", ".join(q.defaults)) for q in named_queries().values()]
    return Table(["name", "answers", "parameters"], rows)


def schema_list() -> Table:
    with closing(duckdb.connect()) as blank:
        schema.upgrade(blank, 0)
        return reads.describe(blank)


def _emit_parquet(db: Path, query: str, given: Parameters, out: Path | None) -> None:
    if out is None and sys.stdout.isatty():
        raise TraceminerError("Parquet is binary: add --out FILE, or redirect the output.")
    with tempfile.TemporaryDirectory(prefix="traceminer-") as scratch:
        file = out or Path(scratch) / "rows.parquet"
        with connect_with_verdicts(db) as connection:
            reads.write_parquet(connection, query, given, file)
        if out is None:
            with file.open("rb") as stream:
                shutil.copyfileobj(stream, sys.stdout.buffer)
