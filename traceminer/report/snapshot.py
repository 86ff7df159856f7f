"""The part of the database that a report covers, copied into temporary tables.

Every query of the report goes through `Snapshot`, which also makes the text safe to show.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from traceminer.report.cleaning import Cleaner

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = TypeVar("Row")

_MAX_IDS_SHOWN = 500
# The first line that a person wrote. Agents put tags and instruction files before the prompt.
_PROMPTS = r"""CREATE TEMP TABLE first_prompts AS
    SELECT transcript_id, arg_min(line, message_index) AS prompt FROM (
        SELECT transcript_id, message_index,
            regexp_extract(replace(text[:4000], '[image]', ''), '[^\s#`][^\n]*') AS line
        FROM messages WHERE kind = 'user' AND transcript_id IN (
            SELECT transcript_id FROM transcripts WHERE problem IS NULL AND problem_name IS NULL))
    WHERE NOT regexp_matches(line, '^(<|AGENTS\.md|Caveat:|$)') GROUP BY ALL"""
_TITLE = r"""coalesce(
    nullif(trim(problem_name), ''),
    if(try_cast(problem AS BIGINT) IS NULL, nullif(trim(problem), ''),
        concat_ws(': ', 'Problem ' || problem, reference_name)),
    reference_name, prompt, nullif(regexp_extract(path, '[^/\\]*$'), ''), transcript_id)"""
_TITLED = f"""(
    SELECT * EXCLUDE (prompt), {_TITLE} AS title FROM transcripts
    LEFT JOIN first_prompts USING (transcript_id)
    LEFT JOIN (SELECT reference_id, min(name) AS reference_name FROM problem_files GROUP BY ALL)
        USING (reference_id)
    JOIN (SELECT transcript_id, rowid AS stored_at FROM transcripts) USING (transcript_id)
    ORDER BY stored_at)"""
_ANCHOR = r"""'finding-' || regexp_replace(
    replace(finding_id, transcript_id || '-', ''), '[^\w-]', '_', 'g')"""
# A failure without a line takes that of a code rule which found the same fault in its kernel.
_LINE = """coalesce(line, min(line) FILTER (basis = 'code') OVER (
    PARTITION BY transcript_id, kernel_id, category,
        if(stage IN ('output', 'integrity'), NULL, cause)))"""
_FINDINGS = f"""(
    SELECT * REPLACE ({_LINE} AS line), {_ANCHOR} AS anchor
    FROM findings LEFT JOIN (SELECT finding_id, status FROM suspicions) USING (finding_id)
    JOIN (SELECT transcript_id, stored_at FROM transcripts) USING (transcript_id)
    ORDER BY stored_at)"""
# One word for how a transcript ended, in which a pass that does not stand is never "correct".
_ENDINGS = """
    CREATE TEMP TABLE endings AS SELECT transcript_id, pass_id, CASE
        WHEN NOT coalesce(correct, false) THEN coalesce(outcome, if(NOT correct, 'failed', NULL))
        WHEN overturned THEN 'overturned'
        WHEN NOT audited_correct THEN if(basis = 'rerun', 'shortcut', 'suspected_shortcut')
        WHEN severity IS NOT NULL THEN 'doubted'
        ELSE 'correct' END AS ending
    FROM results LEFT JOIN (FROM passes WHERE is_final) USING (transcript_id)"""
# Temporary tables of these names hide the real ones, also from the views. So every query sees
# only the chosen transcripts, and each costly view is computed once. A view that is built on
# another comes after it.
_COPIES = {
    "transcripts": _TITLED,
    "turns": "turns",
    "tool_calls": "(SELECT * EXCLUDE (arguments, result) FROM tool_calls)",
    "flags": "flags",
    **{name: name for name in ("checks", "reruns", "audits_by_protocol", "rerun_findings")},
    "suspicions": "suspicions",
    "findings": _FINDINGS,
    **{name: name for name in ("results", "mended_kernels", "passes", "doubts")},
}
_DERIVED = {
    "failures": "FROM findings WHERE is_failure",
    "audits": "FROM audits_by_protocol WHERE is_best",
}
_FILTER_VALUES = """
    SELECT DISTINCT unnest([run, model]) AS name FROM transcripts
    UNION SELECT problem_key FROM results
    UNION SELECT DISTINCT unnest([category, cause, signature]) FROM findings ORDER BY name"""


@dataclass(frozen=True, slots=True)
class Chart(Generic[Row]):
    """Rows, and the SQL with which a reader gets the same ones."""

    rows: list[Row]
    sql: str


class Snapshot:
    """Runs queries on the chosen transcripts, and returns records whose text is safe to show."""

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
        """Run `sql`, and return each row as a `record` whose text is safe to show."""
        return self.cleaner.records(record, self.raw(sql))

    def chart(self, record: type[Row], sql: str) -> Chart[Row]:
        """Like `rows`, together with the SQL to show beside the result."""
        return Chart(self.rows(record, sql), self.shown_sql(sql))

    def shown_sql(self, sql: str) -> str:
        """`sql` as a reader would run it on the whole database."""
        return self.clean(self._limit(sql) + textwrap.dedent(sql).strip())

    def _limit(self, sql: str) -> str:
        """The prefix that limits `sql` to what --where picks; for many ids, only a comment."""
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
def open_snapshot(
    connection: DuckDBPyConnection, ids: list[str] | None, redacted: bool
) -> Iterator[Snapshot]:
    """Copy the transcripts `ids`, or all, into temporary tables to query."""
    [(catalog,)] = connection.execute("SELECT current_database()").fetchall()
    quoted = '"' + catalog.replace('"', '""') + '"'
    # A cursor has temporary tables of its own, so the caller's connection is left as it was.
    with closing(connection.cursor()) as cursor:
        cursor.execute(f"USE {quoted}; SET enable_progress_bar = false")
        if ids is not None:
            cursor.execute(
                "CREATE TEMP TABLE picked AS SELECT unnest(string_split(?, ' ')) AS transcript_id",
                [" ".join(ids)],
            )
        cursor.execute("CREATE TEMP TABLE unevaluated_problems AS FROM unevaluated_problems")
        cursor.execute(_PROMPTS)
        for name, rows in _COPIES.items():
            cursor.execute(f"CREATE TEMP TABLE copied AS FROM {rows}")
            cursor.execute(f"ALTER TABLE copied RENAME TO {name}")
        for name, sql in _DERIVED.items():
            cursor.execute(f"CREATE TEMP VIEW {name} AS {sql}")
        cursor.execute(_ENDINGS)
        # Last, because a transcript's problem and result can depend on the others of its run.
        if ids is not None:
            for name in (*_COPIES, "endings"):
                cursor.execute(f"DELETE FROM temp.{name} WHERE transcript_id NOT IN (FROM picked)")
        cursor.execute(
            f"CREATE TEMP VIEW whole_calls AS SELECT rowid place, * FROM {quoted}.main.tool_calls"
        )
        yield Snapshot(cursor, ids, redacted)


def columns(record: type[Any]) -> str:
    """The select list that fills a dataclass whose fields are named after columns."""
    return ", ".join(f'"{field.name}"' for field in fields(record) if field.init)


def among(column: str, ids: Iterable[str | None]) -> str:
    """A SQL condition: `column` is one of `ids`."""
    return f"{column} IN ({', '.join(['NULL', *(literal(key) for key in ids if key)])})"


def literal(text: str) -> str:
    """`text` as a SQL string literal."""
    return "'" + text.replace("'", "''") + "'"
