"""Runs the report's queries on the transcripts that `--where` picks, and cleans their text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from traceminer.report.cleaning import Cleaner
from traceminer.store.selection import transcript_ids

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = TypeVar("Row")

_MAX_IDS_SHOWN = 500
_TITLE = r"""coalesce(
    nullif(trim(problem_name), ''),
    if(try_cast(problem AS BIGINT) IS NULL, nullif(trim(problem), ''),
        concat_ws(': ', 'Problem ' || problem, (SELECT min(name) FROM problem_files p
            WHERE p.reference_id = transcripts.reference_id))),
    nullif(regexp_extract(path, '[^/\\]*$'), ''), transcript_id)"""
_ANCHOR = r"""'finding-' || regexp_replace(
    replace(finding_id, transcript_id || '-', ''), '[^\w-]', '_', 'g')"""
# A failure without a line takes that of a code rule which found the same fault in its kernel.
_LINE = """coalesce(line, min(line) FILTER (basis = 'code') OVER (
    PARTITION BY transcript_id, kernel_id, category,
        if(stage IN ('output', 'integrity'), NULL, cause)))"""
_CLEARED = "finding_id IN (SELECT finding_id FROM suspicions WHERE status = 'cleared')"
_SUSPICION = "finding_id IN (SELECT finding_id FROM suspicions WHERE status = 'open')"
# Temporary tables of these names hide the real ones, so every query sees the chosen transcripts
# alone, and each costly view is worked out once.
_COPIES = {
    "transcripts": f"*, {_TITLE} AS title",
    "results": "*",
    "turns": "*",
    "tool_calls": "* EXCLUDE (arguments, result)",
    "checks": "* EXCLUDE (arguments, result)",
    "findings": f"""* REPLACE ({_LINE} AS line), {_ANCHOR} AS anchor, {_CLEARED} AS cleared,
        {_SUSPICION} AS is_suspicion""",
    "flags": "*",
    "reruns": "*",
    "audits_by_protocol": "*",
}
_DERIVED = {
    "failures": "FROM findings WHERE is_failure",
    "audits": "FROM audits_by_protocol WHERE is_best",
}
_FILTER_VALUES = """
    SELECT DISTINCT unnest([run, model]) AS name FROM transcripts
    UNION SELECT DISTINCT unnest([category, cause, signature]) FROM findings ORDER BY name"""


@dataclass(frozen=True, slots=True)
class Chart(Generic[Row]):
    """Rows, and the SQL with which a reader gets the same ones."""

    rows: list[Row]
    sql: str


class Source:
    """Runs queries and returns records whose text is fit for a page."""

    def __init__(
        self, connection: DuckDBPyConnection, ids: list[str] | None, redacted: bool
    ) -> None:
        self.connection = connection
        self._ids = ids
        names = [name for (name,) in self.raw(_FILTER_VALUES) if name is not None]
        self.cleaner = Cleaner(redacted, names)
        self.clean = self.cleaner.text

    def raw(self, sql: str) -> list[tuple[Any, ...]]:
        """Rows as stored. The caller cleans whatever it shows."""
        return self.connection.execute(sql).fetchall()

    def rows(self, record: type[Row], sql: str) -> list[Row]:
        return self.cleaner.records(record, self.raw(sql))

    def chart(self, record: type[Row], sql: str) -> Chart[Row]:
        return Chart(self.rows(record, sql), self.shown_sql(sql))

    def shown_sql(self, sql: str) -> str:
        """`sql` as a reader would run it on the whole database."""
        return self.clean(self._limit(sql) + textwrap.dedent(sql).strip())

    def _limit(self, sql: str) -> str:
        if self._ids is None:
            return ""
        if len(self._ids) > _MAX_IDS_SHOWN:
            return (
                f"-- Limit each table to the {len(self._ids):,} transcripts that --where picks.\n"
            )
        tables = [
            name for name in (*_COPIES, *_DERIVED) if re.search(f"(FROM|JOIN) {name}\\b", sql)
        ]
        limited = (
            f"{name} AS (FROM main.{name} SEMI JOIN picked USING (transcript_id))"
            for name in tables
        )
        ids = ", ".join(map(literal, self._ids))
        picked = f"picked AS (SELECT unnest([{ids}]::VARCHAR[]) AS transcript_id)"
        return (
            "-- The transcripts that --where picks.\nWITH " + ",\n".join([picked, *limited]) + "\n"
        )


@contextmanager
def open_source(
    connection: DuckDBPyConnection, where: str | None, redacted: bool
) -> Iterator[Source]:
    ids = None if where is None else sorted(transcript_ids(connection, where))
    [(catalog,)] = connection.execute("SELECT current_database()").fetchall()
    quoted = '"' + catalog.replace('"', '""') + '"'
    # A cursor has temporary tables of its own, so the caller's connection is left as it was.
    with closing(connection.cursor()) as cursor:
        cursor.execute(f"USE {quoted}; SET enable_progress_bar = false")
        limit = ""
        if ids is not None:
            cursor.execute(
                "CREATE TEMP TABLE picked AS SELECT unnest(string_split(?, ' ')) AS transcript_id",
                [" ".join(ids)],
            )
            limit = "SEMI JOIN picked USING (transcript_id)"
        for name, selected in _COPIES.items():
            cursor.execute(f"CREATE TEMP TABLE new_{name} AS SELECT {selected} FROM {name} {limit}")
        for name in _COPIES:
            cursor.execute(f"ALTER TABLE new_{name} RENAME TO {name}")
        for name, sql in _DERIVED.items():
            cursor.execute(f"CREATE TEMP VIEW {name} AS {sql}")
        cursor.execute(f"CREATE TEMP VIEW whole_calls AS FROM {quoted}.main.tool_calls")
        yield Source(cursor, ids, redacted)


def columns(record: type[Any]) -> str:
    """The select list that fills a dataclass whose fields are named after columns."""
    return ", ".join(f'"{field.name}"' for field in fields(record) if field.init)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
