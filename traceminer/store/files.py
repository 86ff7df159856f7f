"""Which files have been read, what was left out of them, and which transcripts they gave."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

from traceminer.core.model import Skip
from traceminer.store.rows import Header
from traceminer.store.transcripts import IN_LIST, as_list, insert_rows

_POORER = ", which holds more"  # ends the cause of a duplicate that is the poorer record


@dataclass(frozen=True, slots=True)
class Labels:
    """The run, model and tags that the user gives to the logs of an ingest."""

    run: str | None = None
    model: str | None = None
    tags: dict[str, str] = field(default_factory=dict)

    def over(self, earlier: Labels) -> Labels:
        """These labels, with any that are not set taken from `earlier`."""
        tags = {**earlier.tags, **self.tags}
        return Labels(self.run or earlier.run, self.model or earlier.model, tags)


@dataclass(slots=True)
class FileRecord:
    """What ingest knows of one file: its row in `files`, and what was skipped in it."""

    file: str
    labels: Labels
    stamp: str = ""
    companions: list[str] = field(default_factory=list)
    fingerprint: str | None = None
    skips: list[Skip] = field(default_factory=list)
    notices: list[Skip] = field(default_factory=list)  # on how it was just read; not stored
    identities: list[str] = field(default_factory=list)  # of the transcripts just read from it


def known_files(connection: DuckDBPyConnection) -> dict[str, FileRecord]:
    sql = "SELECT file, labels, stamp, companions, fingerprint FROM files"
    rows = connection.execute(sql).fetchall()
    labels = {text: Labels(**json.loads(text)) for text in {row[1] for row in rows}}
    return {row[0]: FileRecord(row[0], labels[row[1]], *row[2:]) for row in rows}


def headers(connection: DuckDBPyConnection) -> list[Header]:
    """The id and origin of every stored transcript."""
    sql = "SELECT transcript_id, file, path, fidelity, parent_id FROM transcripts"
    return [Header(*row) for row in connection.execute(sql).fetchall()]


def transcripts_by_file(
    connection: DuckDBPyConnection, files: Collection[str]
) -> list[tuple[str, str]]:
    """(file, transcript id) for each transcript that these files gave, duplicates included."""
    sql = f"""FROM (
        SELECT file, transcript_id FROM transcripts
        UNION SELECT file, duplicate_of FROM skipped WHERE kind = 'duplicate'
    ) WHERE file {IN_LIST}"""
    return connection.execute(sql, as_list(files)).fetchall() if files else []


def forget(connection: DuckDBPyConnection, files: Collection[str]) -> None:
    """Remove these files' rows from `files` and `skipped`."""
    if files:
        for table in ("files", "skipped"):
            connection.execute(f"DELETE FROM {table} WHERE file {IN_LIST}", as_list(files))


def record(connection: DuckDBPyConnection, files: Sequence[FileRecord]) -> None:
    """Store these files' rows in `files` and `skipped`, in place of any earlier ones."""
    forget(connection, [file.file for file in files])
    now = datetime.now(UTC).replace(tzinfo=None).isoformat()
    rows: list[dict[str, object]] = [
        {
            "file": file.file,
            "stamp": file.stamp,
            "companions": file.companions,
            "fingerprint": file.fingerprint,
            "labels": asdict(file.labels),
            "ingested_at": now,
        }
        for file in files
    ]
    insert_rows(connection, "files", rows)
    skips = [{"file": file.file, **asdict(skip)} for file in files for skip in file.skips]
    insert_rows(connection, "skipped", skips)


def record_malformed_problems(
    connection: DuckDBPyConnection, folder: str, skips: Sequence[Skip]
) -> None:
    """List what is wrong in a problems folder, in place of what was wrong there before."""
    connection.execute("DELETE FROM skipped WHERE file = ?", [folder])
    insert_rows(connection, "skipped", [{"file": folder, **asdict(skip)} for skip in skips])


def record_duplicates(
    connection: DuckDBPyConnection, pairs: Sequence[tuple[Header, Header]]
) -> None:
    """Note, for each (loser, winner), that the loser is another record of the winner's run."""
    rows: list[dict[str, object]] = [
        {
            "file": loser.file,
            "path": loser.path,
            "kind": "duplicate",
            "cause": f"the same run as {winner.path}"
            + _POORER * (loser.fidelity < winner.fidelity),
            "duplicate_of": loser.transcript_id,
        }
        for loser, winner in pairs
    ]
    insert_rows(connection, "skipped", rows)


def orphaned_duplicates(connection: DuckDBPyConnection, missing: Iterable[str]) -> set[str]:
    """Files skipped as duplicates of a transcript that is gone, or whose file is `missing`.

    A transcript whose file is missing is still kept in preference to a poorer record of its run.
    """
    sql = f"""
        SELECT DISTINCT s.file
        FROM skipped s LEFT JOIN transcripts t ON transcript_id = duplicate_of
        WHERE kind = 'duplicate'
            AND (transcript_id IS NULL OR t.file {IN_LIST} AND NOT ends_with(cause, ?))"""
    return {file for (file,) in connection.execute(sql, [*as_list(missing), _POORER]).fetchall()}


def skips_in(connection: DuckDBPyConnection, files: Sequence[str]) -> list[Skip]:
    sql = f"SELECT path, cause, line, kind FROM skipped WHERE file {IN_LIST} ORDER BY path, line"
    return [Skip(*row) for row in connection.execute(sql, as_list(files)).fetchall()]


def transcripts_in(connection: DuckDBPyConnection, files: Sequence[str]) -> int:
    sql = f"SELECT count(*) FROM transcripts WHERE file {IN_LIST}"
    return int(connection.execute(sql, as_list(files)).fetchall()[0][0])


def input_paths(connection: DuckDBPyConnection) -> list[str]:
    """The logs that gave transcripts, the files read with them, and the problem files."""
    sql = """
        SELECT unnest(list_append(companions, file)) FROM files WHERE file IN (
            SELECT file FROM transcripts UNION SELECT file FROM skipped WHERE kind = 'duplicate')
        UNION SELECT path FROM problem_files UNION SELECT file FROM baselines"""
    return [path for (path,) in connection.execute(sql).fetchall()]
