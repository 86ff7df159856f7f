"""Turn a user's `--where` into kernel, transcript or failure ids."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import partial

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.store.named_queries import named_queries, resolve
from traceminer.store.reads import interruptible, table
from traceminer.store.transcripts import IN_LIST, as_list

_TRANSCRIPTS = """(
    SELECT t.*, r.* EXCLUDE (transcript_id, run, model, level, variant, problem, outcome, seconds)
    FROM transcripts t JOIN results r USING (transcript_id)) transcripts"""
# `path` must mean the log's, or an ambiguity would send the condition on to a narrower scope.
_VERSIONS = "(SELECT * EXCLUDE (path), path AS code_path FROM kernel_versions) kernel_versions"
# Each failure with the answers on it, and on its whole transcript.
_SCANNED_FAILURES = """failures f JOIN transcripts USING (transcript_id) JOIN (
    SELECT * EXCLUDE (transcript_id, call_id, turn_index), transcript_id AS scanned,
        call_id AS scanned_call FROM scans
) scans ON scanned = f.transcript_id
    AND (failure IS NULL OR scanned_call IS NOT DISTINCT FROM f.call_id)"""
# A condition is tried on each of these in turn, until one has all the columns that it names.
_SCOPES = (
    f"transcripts LEFT JOIN {_VERSIONS} USING (transcript_id)",
    "findings JOIN transcripts USING (transcript_id)",
    "tool_calls JOIN transcripts USING (transcript_id)",
    "audits JOIN transcripts USING (transcript_id)",
    f"{_TRANSCRIPTS} LEFT JOIN {_VERSIONS} USING (transcript_id)",
    f"kernels JOIN {_VERSIONS} USING (kernel_id) JOIN transcripts USING (transcript_id)",
    f"""(SELECT * EXCLUDE (turn_index) FROM scans) scans JOIN {_TRANSCRIPTS} USING (transcript_id)
        LEFT JOIN {_VERSIONS} USING (transcript_id)""",
    _SCANNED_FAILURES,
    f"""tool_calls JOIN {_TRANSCRIPTS} USING (transcript_id)
        LEFT JOIN (SELECT * EXCLUDE (transcript_id, turn_index, kernel_id) FROM failures)
            failures USING (call_id)
        LEFT JOIN (SELECT call_id, logged, verdict, agreement FROM audits)
            audits USING (call_id)""",
)
_FAILURE_SCOPES = (
    "failures JOIN transcripts USING (transcript_id)",
    _SCANNED_FAILURES,
    f"""failures JOIN {_TRANSCRIPTS} USING (transcript_id)
        LEFT JOIN (SELECT * EXCLUDE (transcript_id, turn_index, kernel_id) FROM tool_calls)
            tool_calls USING (call_id)
        LEFT JOIN (SELECT call_id, logged, verdict, agreement FROM audits)
            audits USING (call_id)""",
)
_FAILURE_KEYS = ("finding_id", "call_id", "kernel_id", "transcript_id")
_STATEMENT = re.compile(r"\s*(?:--[^\n]*\n\s*)*(?:select|with|from)\b", re.IGNORECASE)


def transcript_ids(connection: DuckDBPyConnection, where: str) -> list[str]:
    """The transcripts that a condition, a SELECT or a named query picks."""
    return _select(connection, where, "transcript_id", "kernel_id")


def kernel_ids(connection: DuckDBPyConnection, where: str) -> list[str]:
    """The kernels that a condition, a SELECT or a named query picks, in its order."""
    return _select(connection, where, "kernel_id", "transcript_id")


def failure_ids(connection: DuckDBPyConnection, where: str) -> list[str]:
    """The `finding_id` of each failure picked. Picking a transcript picks all its failures."""
    if _is_statement(where):
        picked = table(connection, where)
        key = next((name for name in _FAILURE_KEYS if name in picked.columns), None)
        if key is None:
            raise TraceminerError(f"--where: the query must return {' or '.join(_FAILURE_KEYS)}.")
        values = [row[key] for row in picked.dicts()]
    else:
        key, values = "transcript_id", transcript_ids(connection, where)  # also checks the SQL
        for scope in _FAILURE_SCOPES:
            with suppress(duckdb.BinderException):
                sql = f"SELECT finding_id FROM {scope} WHERE (\n{where}\n)"
                return [found for (found,) in connection.execute(sql).fetchall()]
    sql = f"SELECT finding_id FROM failures WHERE {key} {IN_LIST}"
    return [found for (found,) in connection.execute(sql, as_list(values)).fetchall()]


def _is_statement(where: str) -> bool:
    """Whether `where` is a whole query (SQL, a file or a name), as opposed to a condition."""
    name = where.strip()
    return name in named_queries() or name.endswith(".sql") or bool(_STATEMENT.match(where))


def one_id(connection: DuckDBPyConnection, prefix: str, *kinds: str) -> tuple[str, str]:
    """The kind (kernel or transcript) and full id of the only id that starts with `prefix`."""
    found = [
        (kind, whole)
        for kind in kinds
        for (whole,) in connection.execute(
            f"SELECT {kind}_id FROM {kind}s WHERE starts_with({kind}_id, ?) ORDER BY 1", [prefix]
        ).fetchall()
    ]
    if not found:
        raise TraceminerError(f"No {' or '.join(kinds)} has the id {prefix}.")
    if len(found) > 1:
        examples = ", ".join(whole for _, whole in found[:5])
        raise TraceminerError(f"{len(found)} ids start with {prefix!r}, such as {examples}.")
    return found[0]


def _select(connection: DuckDBPyConnection, where: str, wanted: str, other: str) -> list[str]:
    """The `wanted` ids that `where` picks. A query may return `other` ids to be mapped to them."""
    try:
        if _is_statement(where):
            run_query = partial(_from_statement, connection, where, wanted, other)
        else:
            run_query = partial(_from_condition, connection, where, wanted)
        ids = interruptible(connection, run_query)
    except duckdb.Error as error:
        raise TraceminerError(f"--where: {error}") from error
    return [str(found) for found in dict.fromkeys(ids) if found is not None]


def _from_statement(
    connection: DuckDBPyConnection, text: str, wanted: str, other: str
) -> list[str | None]:
    """Run a query, and return its `wanted` ids, or those that its `other` ids map to."""
    query = resolve(text)
    result = connection.execute(query.sql, query.bind({}))
    columns = [column[0] for column in result.description or ()]
    rows = result.fetchall()
    if wanted in columns:
        return [row[columns.index(wanted)] for row in rows]
    if other not in columns:
        raise TraceminerError(f"--where: the query must return a {wanted} or {other} column.")
    sql = f"SELECT {wanted} FROM kernel_versions WHERE {other} IN (SELECT unnest(?::VARCHAR[]))"
    others = [row[columns.index(other)] for row in rows]
    return [found for (found,) in connection.execute(sql, [others]).fetchall()]


def _from_condition(connection: DuckDBPyConnection, where: str, wanted: str) -> list[str | None]:
    """The `wanted` ids that meet a condition, in the first join that has all its columns."""

    def within(scope: str) -> list[str | None]:
        sql = f"SELECT DISTINCT {wanted} FROM {scope} WHERE (\n{where}\n) ORDER BY 1"
        if len(connection.extract_statements(sql)) != 1:
            raise TraceminerError("--where takes one condition, not several statements.")
        return [found for (found,) in connection.execute(sql).fetchall()]

    for scope in _SCOPES[:-1]:
        try:
            return within(scope)
        except duckdb.BinderException as error:
            if "Ambiguous" in str(error):
                raise
    return within(_SCOPES[-1])
