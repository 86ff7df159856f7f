"""Export kernels as files, and tables as Parquet."""

from __future__ import annotations

from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.analysis.kernel_files import kernel_layout, problem_layout
from traceminer.core.exceptions import TraceminerError
from traceminer.ingest.output_guard import OutputGuard
from traceminer.store import reads, selection
from traceminer.store.transcripts import IN_LIST, as_list
from traceminer.support.atomic import replacing

_TABLES = (
    "transcripts", "tags", "turns", "messages", "tool_calls", "kernels", "kernel_versions",
    "problems", "categories", "findings", "failures", "flags", "results", "verifications",
    "audits", "scans", "skipped",
)  # fmt: skip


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
        files = kernel_layout(kernel_id, code, logged_path)
        for index, reference in enumerate(references or ()):
            files |= problem_layout(f"{kernel_id}.reference{index or ''}", reference)
        for name, text in files.items():
            if not (folder / name).parent.resolve().is_relative_to(folder.resolve()):
                raise TraceminerError(f"{folder / name} is behind a link that leaves {folder}.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            _write_source(folder / name, text, guard)
        written += 1
    return written


def _write_source(file: Path, code: str, guard: OutputGuard) -> None:
    """Write `code` to `file` atomically, unless the file already holds it."""
    data = code.encode()
    if file.is_file() and file.stat().st_size == len(data) and file.read_bytes() == data:
        return
    # Only an export names a file by a kernel's id, so what has that name is an earlier export.
    guard.check(file, earlier_export=not file.is_symlink())
    with replacing(file) as draft:
        draft.write_bytes(data)


def write_tables(connection: DuckDBPyConnection, folder: Path, guard: OutputGuard) -> int:
    """Write each exported table as `NAME.parquet`, and return how many."""
    files = {name: folder / f"{name}.parquet" for name in _TABLES}
    for file in (folder, *files.values()):
        guard.check(file)
    for name, file in files.items():
        reads.write_parquet(connection, f"FROM {name}", None, file)
    return len(_TABLES)
