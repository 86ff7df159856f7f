"""Which files have been read, what was left out of them, and which transcripts they gave."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime

from duckdb import DuckDBPyConnection

from traceminer.core.model import Skip
from traceminer.store.rows import Header
from traceminer.store.transcripts import IN_LIST, as_list, insert_rows


@dataclass(frozen=True, slots=True)
class Labels:
    """What the user attaches to an ingest."""

    run: str | None = None
    model: str | None = None
    tags: dict[str, str] = field(default_factory=dict)

    def over(self, earlier: Labels) -> Labels:
        tags = {**earlier.tags, **self.tags}
        return Labels(self.run or earlier.run, self.model or earlier.model, tags)


@dataclass(slots=True)
class FileRecord:
    """One reading of one file."""

    file: str
    labels: Labels
    stamp: str = ""
    companions: list[str] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)


def known_files(connection: DuckDBPyConnection) -> dict[str, FileRecord]:
    rows = connection.execute("SELECT file, labels, stamp, companions FROM files").fetchall()
    labels = {text: Labels(**json.loads(text)) for text in {row[1] for row in rows}}
    return {row[0]: FileRecord(row[0], labels[row[1]], row[2], row[3]) for row in rows}


def headers(connection: DuckDBPyConnection) -> list[Header]:
    sql = "SELECT transcript_id, file, path, fidelity, parent_id FROM transcripts"
    return [Header(*row) for row in connection.execute(sql).fetchall()]


def record(connection: DuckDBPyConnection, files: Sequence[FileRecord]) -> None:
    names = as_list(file.file for file in files)
    for table in ("files", "skipped"):
        connection.execute(f"DELETE FROM {table} WHERE file {IN_LIST}", names)
    now = datetime.now(UTC).replace(tzinfo=None).isoformat()
    rows: list[dict[str, object]] = [
        {
            "file": file.file,
            "stamp": file.stamp,
            "companions": file.companions,
            "labels": asdict(file.labels),
            "ingested_at": now,
        }
        for file in files
    ]
    insert_rows(connection, "files", rows)
    skips = [{"file": file.file, **asdict(skip)} for file in files for skip in file.skips]
    insert_rows(connection, "skipped", skips)


def record_duplicates(
    connection: DuckDBPyConnection, pairs: Sequence[tuple[Header, Header]]
) -> None:
    """Note, for each (loser, winner), that the loser is another record of the winner's run."""
    rows: list[dict[str, object]] = [
        {
            "file": loser.file,
            "path": loser.path,
            "kind": "duplicate",
            "cause": f"the same run as {winner.path}",
            "duplicate_of": loser.transcript_id,
        }
        for loser, winner in pairs
    ]
    insert_rows(connection, "skipped", rows)


def orphaned_duplicates(connection: DuckDBPyConnection) -> set[str]:
    """Files that were passed over for a record which is no longer there."""
    sql = """SELECT DISTINCT file FROM skipped
        WHERE kind = 'duplicate'
            AND duplicate_of NOT IN (SELECT transcript_id FROM transcripts)"""
    return {file for (file,) in connection.execute(sql).fetchall()}


def skips_in(connection: DuckDBPyConnection, files: Sequence[str]) -> list[Skip]:
    sql = f"SELECT path, cause, line, kind FROM skipped WHERE file {IN_LIST} ORDER BY path, line"
    return [Skip(*row) for row in connection.execute(sql, as_list(files)).fetchall()]


def transcripts_in(connection: DuckDBPyConnection, files: Sequence[str]) -> int:
    sql = f"SELECT count(*) FROM transcripts WHERE file {IN_LIST}"
    return int(connection.execute(sql, as_list(files)).fetchall()[0][0])
