"""Read what there is to verify, and write verdicts."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyConnection

from traceminer.store import reads
from traceminer.store.schema import transaction
from traceminer.store.transcripts import IN_LIST, as_list, insert_rows

_JSON_COLUMNS = ("settings", "environment", "details", "sizes")


@dataclass(frozen=True, slots=True)
class Candidate:
    """A kernel with one problem and precision that some transcript ran it on."""

    kernel_id: str
    reference_id: str | None
    precision: str | None
    tolerance: float | None
    trials: int | None
    reference_match: str | None
    reference_note: str | None
    logged_built: bool | None
    logged_correct: bool | None
    logged_both: bool  # the logs say that it passed and that it failed
    path: str | None
    expects_submission: bool
    code: str | None
    repaired_code: str | None
    other_readings: list[str]
    damage: str | None
    reference: str | None


def all_kernel_ids(connection: DuckDBPyConnection) -> list[str]:
    sql = "SELECT kernel_id FROM kernel_versions GROUP BY 1 ORDER BY min(rowid)"
    return [found for (found,) in connection.execute(sql).fetchall()]


def candidates(connection: DuckDBPyConnection, kernel_ids: Sequence[str]) -> list[Candidate]:
    """Each of these kernels once for every problem, precision and tolerance it was run with."""
    sql = f"""
        WITH uses AS (
            SELECT
                kernel_id, reference_id, precision, tolerance, max(trials),
                min(reference_match), min(reference_note),
                bool_or(CASE WHEN ok OR compiled THEN true
                    WHEN purpose = 'compile' OR NOT compiled THEN ok END),
                bool_or(ok) FILTER (purpose <> 'compile'),
                count(DISTINCT ok) FILTER (purpose <> 'compile') > 1,
                min(v.path), bool_or(expects_submission)
            FROM kernel_versions v
            JOIN transcripts USING (transcript_id)
            LEFT JOIN checks USING (transcript_id, kernel_id)
            WHERE kernel_id {IN_LIST}
            GROUP BY ALL
        )
        SELECT uses.*, restored_code, repaired_code, other_readings, damage, problems.code
        FROM uses JOIN kernels USING (kernel_id) LEFT JOIN problems USING (reference_id)
        ORDER BY 1, 2, 3, 4"""
    found = [Candidate(*row) for row in connection.execute(sql, as_list(kernel_ids)).fetchall()]
    order = {kernel_id: index for index, kernel_id in enumerate(kernel_ids)}
    return sorted(found, key=lambda candidate: order[candidate.kernel_id])


def latest(connection: DuckDBPyConnection, job_keys: Sequence[str]) -> list[dict[str, Any]]:
    """The newest verification of each job in each environment."""
    result = connection.execute(
        f"""SELECT * FROM verifications WHERE job_key {IN_LIST}
        QUALIFY row_number() OVER (
            PARTITION BY job_key, environment_key ORDER BY verified_at DESC) = 1
        ORDER BY verified_at""",
        as_list(job_keys),
    )
    names = [column[0] for column in result.description or ()]
    return [decoded(dict(zip(names, values, strict=True))) for values in result.fetchall()]


def decoded(row: dict[str, Any]) -> dict[str, Any]:
    """A row of `verifications`, with its JSON parsed and its time as text."""
    parsed = {name: json.loads(row[name] or "[]") for name in _JSON_COLUMNS}
    return row | parsed | {"verified_at": row["verified_at"].isoformat()}


def add(connection: DuckDBPyConnection, rows: Sequence[dict[str, Any]]) -> int:
    """Store verdicts, each once however often it is offered, and say how many were new."""
    newest = {row["verification_id"]: row for row in sorted(rows, key=lambda r: r["verified_at"])}
    with transaction(connection):
        sql = f"""SELECT verification_id, verified_at FROM verifications
            WHERE verification_id {IN_LIST}"""
        for known, moment in connection.execute(sql, as_list(newest)).fetchall():
            if moment.isoformat() >= newest[known]["verified_at"]:
                del newest[known]
        sql = f"DELETE FROM verifications WHERE verification_id {IN_LIST}"
        connection.execute(sql, as_list(newest))
        insert_rows(connection, "verifications", list(newest.values()))
    return len(newest)


def restored_codes(connection: DuckDBPyConnection, ids: Sequence[str]) -> dict[str, str | None]:
    sql = f"SELECT kernel_id, restored_code FROM kernels WHERE kernel_id {IN_LIST}"
    return dict(connection.execute(sql, as_list(ids)).fetchall())


def audits(connection: DuckDBPyConnection, ids: Sequence[str]) -> reads.Table:
    """The audit rows that set these verifications beside the logged verdicts."""
    sql = f"""FROM audits_by_protocol WHERE verification_id {IN_LIST.replace("?", "$ids")}
        ORDER BY agreement, call_id"""
    return reads.table(connection, sql, {"ids": as_list(ids)[0]})
