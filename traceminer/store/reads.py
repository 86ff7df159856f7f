"""Run a user's SQL or a named query."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from traceminer.core.exceptions import TraceminerError
from traceminer.store import schema
from traceminer.store.named_queries import Value, resolve
from traceminer.support.atomic import replacing

if TYPE_CHECKING:
    import polars as pl

Parameters = Mapping[str, Value]
Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Table:
    """Rows in memory. Commands print these, so that they need no Polars."""

    columns: list[str]
    rows: list[tuple[Any, ...]]

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


def table(connection: DuckDBPyConnection, query: str, given: Parameters | None = None) -> Table:
    """Run SQL, a .sql file or a named query, and return all its rows."""
    with _relation(connection, query, given) as relation:
        # DuckDB's client needs pytz to hand these over as objects.
        relation = _distinctly_named(relation, as_text="TIME ZONE")
        return Table(relation.columns, interruptible(connection, relation.fetchall))


def frame(
    connection: DuckDBPyConnection, query: str, given: Parameters | None = None
) -> pl.DataFrame:
    """Run SQL, a .sql file or a named query, and return a Polars data frame."""
    import polars as pl

    with _relation(connection, query, given) as relation:
        # Through Arrow's C interface, which unlike `relation.pl()` needs no pyarrow.
        return interruptible(connection, lambda: pl.DataFrame(_distinctly_named(relation)))


def write_parquet(
    connection: DuckDBPyConnection, query: str, given: Parameters | None, file: Path
) -> None:
    with _relation(connection, query, given) as relation, replacing(file) as draft:
        interruptible(connection, lambda: relation.write_parquet(str(draft), compression="zstd"))


def describe(connection: DuckDBPyConnection) -> Table:
    """Every column of every table and view, with what the schema says of it."""
    sql = """SELECT table_name, column_name, data_type FROM duckdb_columns()
        WHERE NOT internal ORDER BY table_name, column_index"""
    notes = schema.comments()
    rows = [(*row, notes.get(row[:2], "")) for row in connection.execute(sql).fetchall()]
    return Table(["table", "column", "type", "meaning"], rows)


def interruptible(connection: DuckDBPyConnection, run_query: Callable[[], Result]) -> Result:
    """Run a query that may take long in another thread, so that Ctrl-C stops it at once.

    DuckDB looks for signals only between its tasks, and one task can be the whole query.
    """
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run_query)
        try:
            while not running.done():  # Polars's signal handler would restart an endless wait
                wait([running], timeout=0.05)
            return running.result()
        finally:
            while not running.done():
                connection.interrupt()
                wait([running], timeout=0.05)


@contextmanager
def _relation(
    connection: DuckDBPyConnection, text: str, given: Parameters | None
) -> Iterator[DuckDBPyRelation]:
    """Resolve and bind a query, and yield its relation. DuckDB errors become `TraceminerError`."""
    query = resolve(text)
    try:
        relation = connection.sql(query.sql, params=query.bind(given or {}) or None)
        if relation is None:
            raise TraceminerError("That statement returns no rows.")
        yield relation
    except duckdb.Error as error:
        raise TraceminerError(str(error)) from error


def _distinctly_named(relation: DuckDBPyRelation, as_text: str | None = None) -> DuckDBPyRelation:
    """The relation with repeated names numbered. Types with `as_text` in their name become text."""
    names = _distinct(relation.columns)
    casts = ["::VARCHAR" if as_text and as_text in str(kind) else "" for kind in relation.types]
    if names == relation.columns and not any(casts):
        return relation
    columns = enumerate(zip(names, casts, strict=True), 1)
    return relation.project(
        ", ".join(f"#{i}{cast} AS {_quoted(name)}" for i, (name, cast) in columns)
    )


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _distinct(columns: list[str]) -> list[str]:
    """Number repeated names, so that no column is lost when a row becomes an object."""
    names: list[str] = []
    for column in columns:
        name, copy = column, 0
        while name in names:
            copy += 1
            name = f"{column}_{copy}"
        names.append(name)
    return names
