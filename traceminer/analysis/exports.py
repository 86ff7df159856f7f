"""Take data out: failure-and-fix pairs, kernels as files, tables as Parquet."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from duckdb import DuckDBPyConnection

from traceminer.core.model import NATIVE_SUFFIXES
from traceminer.ingest.output_guard import OutputGuard
from traceminer.store import reads, selection
from traceminer.store.named_queries import named_queries
from traceminer.store.transcripts import IN_LIST, as_list
from traceminer.support.atomic import replacing

_TABLES = (
    "transcripts", "tags", "turns", "messages", "tool_calls", "kernels", "kernel_versions",
    "problems", "categories", "findings", "failures", "flags", "results", "verifications",
    "audits", "scans", "skipped",
)  # fmt: skip


def fix_pairs(connection: DuckDBPyConnection, where: str | None = None) -> Iterator[dict[str, Any]]:
    """Each failure that was the agent's, with the kernel that fixed it.

    Left out, since they would teach the wrong thing: pairs whose source the log does not hold
    whole, and pairs whose fix is a workaround or was overturned by a re-run.
    """
    fixes = named_queries()["fixes"]
    sql = f"""
        SELECT
            f.* EXCLUDE (workaround), problems.code AS reference,
            failed.restored_code AS failed_code, call.result, fix.restored_code AS fixed_code,
            fix_call.purpose AS fix_check, rerun.verdict AS fix_verdict,
            failed.restored OR fix.restored AS restored,
            coalesce(suspected.categories, []) AS fix_suspicions
        FROM ({fixes.sql.rstrip().removesuffix(";")}) f
        JOIN kernels failed USING (kernel_id)
        JOIN kernels fix ON fix.kernel_id = f.fix_kernel_id
        JOIN transcripts USING (transcript_id)
        LEFT JOIN problems USING (reference_id)
        LEFT JOIN tool_calls call ON call.call_id = f.call_id
        LEFT JOIN tool_calls fix_call ON fix_call.call_id = f.fix_call_id
        LEFT JOIN audits rerun ON rerun.call_id = f.fix_call_id
        LEFT JOIN (
            SELECT transcript_id, kernel_id, list(DISTINCT category ORDER BY category) AS categories
            FROM findings WHERE basis = 'code' GROUP BY ALL
        ) suspected
            ON suspected.transcript_id = f.transcript_id AND suspected.kernel_id = f.fix_kernel_id
        WHERE failed_code IS NOT NULL AND fixed_code IS NOT NULL AND NOT workaround
            AND rerun.agreement IS DISTINCT FROM 'false_pass'
        ORDER BY f.transcript_id, call.call_index, f.finding_id"""
    chosen = None if where is None else set(selection.kernel_ids(connection, where))
    transcripts = None if where is None else set(selection.transcript_ids(connection, where))
    result = connection.execute(sql, fixes.bind({"blame": "agent"}))
    names = [column[0] for column in result.description or ()]
    while values := result.fetchone():
        pair = dict(zip(names, values, strict=True))
        if (chosen is None or pair["kernel_id"] in chosen) and (
            transcripts is None or pair["transcript_id"] in transcripts
        ):
            yield {**pair, "diff": diff(pair["failed_code"], pair["fixed_code"])}


def diff(before: str, after: str) -> str:
    old, new = (text.removesuffix("\n").split("\n") for text in (before, after))
    return "".join(
        f"{line}\n" for line in difflib.unified_diff(old, new, "failed", "fixed", lineterm="")
    )


def write_fixes(connection: DuckDBPyConnection, file: Path, where: str | None = None) -> int:
    written = 0
    with replacing(file) as draft, draft.open("w", encoding="utf-8") as stream:
        for pair in fix_pairs(connection, where):
            stream.write(json.dumps(pair) + "\n")
            written += 1
    return written


def write_kernels(
    connection: DuckDBPyConnection, folder: Path, guard: OutputGuard, where: str | None = None
) -> int:
    """Each kernel as the agent sent it, named by its id, with its references beside it."""
    ids = selection.kernel_ids(connection, "true" if where is None else where)
    guard.check(folder)
    result = connection.execute(
        f"""SELECT kernel_id, coalesce(restored_code, k.code), logged_path, refs
        FROM kernels k JOIN (
            SELECT
                kernel_id, min(v.path) AS logged_path,
                list(DISTINCT p.code ORDER BY p.code) FILTER (p.code IS NOT NULL) AS refs
            FROM kernel_versions v JOIN transcripts USING (transcript_id)
            LEFT JOIN problems p USING (reference_id)
            WHERE kernel_id {IN_LIST} GROUP BY ALL) USING (kernel_id)""",
        as_list(ids),
    )
    folder.mkdir(parents=True, exist_ok=True)
    written = 0
    while row := result.fetchone():
        kernel_id, code, logged_path, references = row
        suffix = PurePosixPath(logged_path or "").suffix
        name = kernel_id + (suffix if suffix in NATIVE_SUFFIXES else ".py")
        _write_source(folder / name, code, guard)
        for index, reference in enumerate(references or ()):
            _write_source(folder / f"{kernel_id}.reference{index or ''}.py", reference, guard)
        written += 1
    return written


def _write_source(file: Path, code: str, guard: OutputGuard) -> None:
    data = code.encode()
    if file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data:
        return
    # Only an export names a file by a kernel's id, so what has that name is an earlier export.
    guard.check(file, earlier_export=not file.is_symlink())
    with replacing(file) as draft:
        draft.write_bytes(data)


def write_tables(connection: DuckDBPyConnection, folder: Path, guard: OutputGuard) -> int:
    files = {name: folder / f"{name}.parquet" for name in _TABLES}
    for file in (folder, *files.values()):
        guard.check(file)
    for name, file in files.items():
        reads.write_parquet(connection, f"FROM {name}", None, file)
    return len(_TABLES)
