"""Read what there is to scan, and write scanners' answers."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

from duckdb import DuckDBPyConnection, OutOfMemoryException

from traceminer.store import reads, selection
from traceminer.store.schema import transaction
from traceminer.store.transcripts import IN_LIST, as_list, insert_rows

Row = dict[str, Any]

_BATCH = 40  # transcripts in memory at once
_MEMORY = "128MB"
_IDS = IN_LIST.replace("?", "$ids")
# A finding's id changes with the rules, so a failure is named by its place in the log.
_FAILURE = """coalesce(
    'call ' || call_index, concat_ws(', ', category, 'turn ' || f.turn_index, f.kernel_id))"""
# Of what the log says alone: new findings, re-runs, paths or labels must not cost a new answer.
_DIGESTS = """SELECT transcript_id, sum(md5_number_lower(part))::VARCHAR AS digest FROM (
    SELECT transcript_id, concat_ws('|', level, problem, outcome, error) AS part FROM transcripts
    UNION ALL SELECT transcript_id, concat_ws('|', message_index, turn_index, kind, text)
    FROM messages
    UNION ALL SELECT transcript_id,
        concat_ws('|', call_index, turn_index, tool, kernel_id, arguments, result) FROM tool_calls
    UNION ALL SELECT transcript_id, concat_ws('|', version_index, kernel_id) FROM kernel_versions
) GROUP BY transcript_id"""
_PARTS = {
    "header": """SELECT t.*, p.code AS reference
        FROM transcripts t LEFT JOIN problems p USING (reference_id) WHERE {}""",
    "messages": "FROM messages WHERE {} ORDER BY message_index",
    "calls": "FROM tool_calls WHERE {} ORDER BY call_index",
    "kernels": """SELECT v.*, coalesce(restored_code, code) AS code
        FROM kernel_versions v JOIN kernels USING (kernel_id) WHERE {} ORDER BY version_index""",
    "findings": "FROM scanned_findings WHERE {} ORDER BY is_failure DESC, finding_id",
    "audits": "FROM scanned_audits WHERE {}",
}


@dataclass(frozen=True, slots=True)
class Subject:
    """What one answer is about: a transcript, or one of its failures."""

    transcript_id: str
    digest: str
    log_size: int
    failure: str | None = None
    call_id: str | None = None
    turn_index: int | None = None
    finding_id: str | None = None


@dataclass(frozen=True, slots=True)
class Rows:
    """One transcript's rows from each table, in order."""

    header: Row
    messages: list[Row]
    calls: list[Row]
    kernels: list[Row]
    findings: list[Row]
    audits: list[Row]


def subjects(
    connection: DuckDBPyConnection, per_failure: bool, conditions: Sequence[str]
) -> list[Subject]:
    """The transcripts or failures that all the conditions pick, in the order of their paths."""
    pick = selection.failure_ids if per_failure else selection.transcript_ids
    picked = [set(pick(connection, condition)) for condition in conditions]
    source = f"transcripts JOIN ({_DIGESTS}) USING (transcript_id) NATURAL JOIN transcript_sizes"
    sql = f"SELECT transcript_id, digest, log_size FROM {source} ORDER BY path, transcript_id"
    if per_failure:
        sql = f"""SELECT transcript_id, digest, log_size, {_FAILURE} AS failure, call_id,
                f.turn_index, finding_id
            FROM {source} JOIN failures f USING (transcript_id)
            LEFT JOIN (SELECT call_id, call_index FROM tool_calls) USING (call_id)
            ORDER BY path, transcript_id, f.turn_index, call_index, finding_id"""
    found = (Subject(**row) for row in _read(connection, sql))
    chosen = (s for s in found if all((s.finding_id or s.transcript_id) in ids for ids in picked))
    return list({(one.transcript_id, one.failure): one for one in chosen}.values())


def load(connection: DuckDBPyConnection, ids: Sequence[str]) -> Iterator[Rows]:
    """The rows of each of these transcripts, read a few at a time."""
    for view in ("findings", "audits"):  # costly, so worked out once
        sql = f"CREATE TEMP TABLE scanned_{view} AS FROM {view} WHERE transcript_id {IN_LIST}"
        _read(connection, sql, as_list(ids))
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        parts: dict[str, dict[str, list[Row]]] = {name: defaultdict(list) for name in _PARTS}
        for name, sql in _PARTS.items():
            for row in _read(connection, sql.format(f"transcript_id {IN_LIST}"), as_list(batch)):
                parts[name][row["transcript_id"]].append(row)
        for key in batch:
            own = {name: part[key] for name, part in parts.items()}
            yield Rows(header=own.pop("header")[0], **own)


def _read(connection: DuckDBPyConnection, sql: str, parameters: Sequence[str] = ()) -> list[Row]:
    """Query in little memory, since DuckDB would otherwise keep every block that it reads."""
    try:
        connection.execute(f"SET memory_limit = '{_MEMORY}'; SET threads = 2")
        rows = connection.execute(sql, parameters).fetchall()
    except OutOfMemoryException:  # some rows are huge
        rows = connection.execute("RESET memory_limit").execute(sql, parameters).fetchall()
    columns = [column[0] for column in connection.description or ()]
    return [dict(zip(columns, row, strict=True)) for row in rows]


def kept_keys(connection: DuckDBPyConnection, version: str, context_tokens: int) -> set[str]:
    """The keys of stored answers that can be reused.

    Errors can't be, nor answers whose log was cut to fit a smaller context than this one.
    """
    sql = """SELECT answer_key FROM scan_answers WHERE scanner_version = ? AND error IS NULL
        AND (shown IS NULL OR shown = 1 OR context_tokens >= ?)"""
    return {key for (key,) in connection.execute(sql, [version, context_tokens]).fetchall()}


def displaced(connection: DuckDBPyConnection, name: str, version: str, llm: str | None) -> int:
    """How many answers under this name come from another question or model."""
    sql = """SELECT count(answer) FROM scans
        WHERE scanner = ? AND (scanner_version, llm) IS DISTINCT FROM (?, ?::VARCHAR)"""
    return int(connection.execute(sql, [name, version, llm]).fetchall()[0][0])


def distinct_answers(connection: DuckDBPyConnection, version: str, llm: str | None) -> list[str]:
    """The answers that this question and model have given, the commonest first."""
    sql = """SELECT answer FROM scan_answers
        WHERE scanner_version = ? AND llm IS NOT DISTINCT FROM ?::VARCHAR AND error IS NULL
        GROUP BY answer ORDER BY count(*) DESC, answer"""
    return [answer for (answer,) in connection.execute(sql, [version, llm]).fetchall()]


def add(connection: DuckDBPyConnection, rows: Sequence[Row]) -> None:
    """Store answers, each once however often it is offered."""
    with transaction(connection):
        ids = as_list(row["scan_id"] for row in rows)
        connection.execute(f"DELETE FROM scan_answers WHERE scan_id {IN_LIST}", ids)
        insert_rows(connection, "scan_answers", rows)


def reuse(connection: DuckDBPyConnection, name: str, keys: dict[Subject, str]) -> None:
    """Give each subject the newest answer kept under its key, unless `scans` already shows it."""
    wanted = [asdict(subject) | {"answer_key": key} for subject, key in keys.items()]
    columns = ("transcript_id", "failure", "call_id", "log_size", "answer_key")
    shape = json.dumps([dict.fromkeys(columns, "VARCHAR")])
    connection.execute(
        f"""INSERT INTO scan_answers BY NAME
        SELECT kept.* REPLACE (
            uuid()::VARCHAR AS scan_id, $name AS scanner, w.transcript_id AS transcript_id,
            w.call_id AS call_id, w.log_size AS log_size, $now AS scanned_at,
            NULL AS prompt_tokens, NULL AS completion_tokens)
        FROM (SELECT unnest(item) FROM unnest(from_json($wanted, '{shape}')) AS t(item)) w
        JOIN (
            FROM scan_answers WHERE error IS NULL
            QUALIFY row_number() OVER (PARTITION BY answer_key ORDER BY scanned_at DESC) = 1
        ) kept ON kept.answer_key = w.answer_key
        ANTI JOIN (FROM scans WHERE scanner = $name AND error IS NULL AND NOT stale) s
            ON s.transcript_id = w.transcript_id AND s.answer_key = w.answer_key
            AND s.answer IS NOT DISTINCT FROM kept.answer""",
        {"name": name, "wanted": json.dumps(wanted), "now": now()},
    )


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def rows_of(name: str, keys: dict[Subject, str]) -> tuple[str, reads.Parameters]:
    """The query, and its parameters, for the rows of `scans` that hold these answers."""
    sql = f"""FROM scans WHERE scanner = $name AND transcript_id || answer_key {_IDS}
        ORDER BY transcript_id, turn_index, failure"""
    ids = as_list(subject.transcript_id + key for subject, key in keys.items())
    return sql, {"name": name, "ids": ids[0]}
