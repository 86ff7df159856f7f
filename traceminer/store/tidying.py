"""Settle what can be known only once all the files of an ingest have been read."""

from __future__ import annotations

from duckdb import DuckDBPyConnection

from traceminer.core.model import PROVISIONAL
from traceminer.store import transcripts
from traceminer.store.schema import transaction

# Each gives a provisional transcript, a transcript that makes it redundant, and the reason.
_KERNELS_WITH_A_LOG = f"""
    WITH held AS (FROM transcripts JOIN kernel_versions USING (transcript_id))
    SELECT lone.transcript_id, min(logged.transcript_id) AS kept,
        'its kernel is also in ' || arg_min(logged.path, logged.transcript_id) AS cause
    FROM held lone JOIN held logged USING (kernel_id)
    WHERE lone.fidelity = {PROVISIONAL} AND logged.fidelity > {PROVISIONAL}
        AND coalesce(lone.reference_id = logged.reference_id, true)
        AND (lone.sample IS NULL OR lone.run = logged.run)
    GROUP BY ALL"""
_SUMMARIES_OF_LOGS = f"""
    WITH summaries AS (
        SELECT transcript_id, file FROM transcripts
        WHERE fidelity = {PROVISIONAL} AND format = 'table'
    ), logs AS (
        SELECT file, min(transcript_id) AS kept FROM transcripts
        WHERE fidelity > {PROVISIONAL} GROUP BY file
    )
    SELECT transcript_id, kept, cause FROM summaries JOIN (
        SELECT s.file, min(kept) AS kept,
            'verdicts with no kernels, taken for a summary of logs such as ' || min(logs.file)
                || '; a --field mapping reads it even so' AS cause
        FROM (SELECT DISTINCT file FROM summaries) s
        JOIN logs ON starts_with(logs.file, regexp_replace(s.file, '[^/\\\\]*$', ''))
        GROUP BY s.file
    ) USING (file)"""


def drop_redundant(connection: DuckDBPyConnection) -> list[str]:
    """Turn kernel files and summaries that a log also records into duplicates; give their ids."""
    sql = f"SELECT count(*) FROM transcripts WHERE fidelity = {PROVISIONAL}"
    if not connection.execute(sql).fetchall()[0][0]:
        return []
    with transaction(connection):
        connection.execute(
            f"CREATE OR REPLACE TEMP TABLE redundant AS ({_KERNELS_WITH_A_LOG}) "
            f"UNION ALL ({_SUMMARIES_OF_LOGS})"
        )
        connection.execute("""
            INSERT INTO skipped BY NAME
            SELECT DISTINCT file, path, 'duplicate' AS kind, cause, kept AS duplicate_of
            FROM redundant JOIN transcripts USING (transcript_id)""")
        ids = [row[0] for row in connection.execute("FROM redundant").fetchall()]
        transcripts.delete(connection, ids)
        connection.execute("DROP TABLE redundant")
    return ids


def unlist_used_files(connection: DuckDBPyConnection, problem_parts: list[str]) -> None:
    """Remove from `skipped` the files that were read with a log, or as part of a problem."""
    connection.execute(
        f"""
        DELETE FROM skipped
        WHERE (kind = 'unrelated' OR kind = 'file' AND regexp_matches(cause, '--field|--reader'))
            AND path = file
            AND (file {transcripts.IN_LIST} OR file IN (
                SELECT unnest(companions) FROM files WHERE file IN (
                    SELECT file FROM transcripts
                    UNION SELECT file FROM skipped WHERE kind = 'duplicate')))""",
        transcripts.as_list(problem_parts),
    )
