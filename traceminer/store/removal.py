"""Take transcripts out of a database."""

from __future__ import annotations

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from traceminer.store import transcripts
from traceminer.store.schema import transaction
from traceminer.store.transcripts import IN_LIST, as_list


def run_transcripts(connection: DuckDBPyConnection, run: str) -> list[str]:
    """The ids of the transcripts in the run named `run`."""
    rows = connection.execute("SELECT transcript_id FROM transcripts WHERE run = ?", [run])
    return [found for (found,) in rows.fetchall()]


def remove(connection: DuckDBPyConnection, ids: Sequence[str], verifications: bool) -> None:
    """Remove transcripts and forget their files, so that a later ingest reads them again."""
    with transaction(connection):
        for table in ("files", "skipped"):
            connection.execute(
                f"DELETE FROM {table} WHERE file IN "
                f"(SELECT file FROM transcripts WHERE transcript_id {IN_LIST})",
                as_list(ids),
            )
        if verifications:
            connection.execute(
                f"""DELETE FROM verifications WHERE kernel_id IN (
                    SELECT kernel_id FROM kernel_versions GROUP BY 1
                    HAVING bool_and(transcript_id {IN_LIST}))""",
                as_list(ids),
            )
            sql = f"DELETE FROM scan_answers WHERE transcript_id {IN_LIST}"
            connection.execute(sql, as_list(ids))
        transcripts.delete(connection, ids)
        transcripts.drop_unused(connection)
