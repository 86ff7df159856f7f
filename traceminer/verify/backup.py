"""Keep a second copy of a database's verdicts beside it, for when the file is damaged."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.store import reads, verifications
from traceminer.store.locations import verdict_backup
from traceminer.support.atomic import replacing
from traceminer.verify import results_file
from traceminer.verify.records import Verification


def stored_verdicts(connection: DuckDBPyConnection) -> list[Verification]:
    """Every row of `verifications`, superseded ones included."""
    rows = reads.table(connection, "FROM verifications ORDER BY verified_at").dicts()
    return [Verification.from_dict(verifications.decoded(row)) for row in rows]


def stored_ids(connection: DuckDBPyConnection) -> set[str]:
    rows = connection.execute("SELECT verification_id FROM verifications").fetchall()
    return {found for (found,) in rows}


def add(db: Path, connection: DuckDBPyConnection, stored: Sequence[Verification]) -> None:
    """Back up verdicts that were just stored. A missing backup is made from the whole table."""
    backup = verdict_backup(db)
    if backup.exists():
        _append(backup, stored)
    else:
        _replace(backup, stored_verdicts(connection))


def forget(db: Path, verification_ids: Collection[str]) -> None:
    backup = verdict_backup(db)
    if verification_ids and backup.exists():
        kept = (v for v in results_file.read(backup) if v.verification_id not in verification_ids)
        _replace(backup, kept)


def _replace(backup: Path, verdicts: Iterable[Verification]) -> None:
    with replacing(backup) as draft:
        _append(draft, verdicts)


def _append(file: Path, verdicts: Iterable[Verification]) -> None:
    with file.open("a", encoding="utf-8") as stream:
        # The line break comes first, to end any line that a kill left unfinished.
        stream.writelines("\n" + json.dumps(verdict.as_dict()) for verdict in verdicts)
        stream.flush()
        os.fsync(stream.fileno())
