"""Get verdicts into the database without holding its lock, and without ever losing one.

A verdict is first written beside the database, then moved in whenever the lock is free.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.store import verifications
from traceminer.store.database import connect, connect_unchanged
from traceminer.store.locations import is_duckdb_file, pending_folder
from traceminer.verify import backup, results_file
from traceminer.verify.pending import waiting_verdicts
from traceminer.verify.records import Verification
from traceminer.verify.refine import refine


def write(db: Path, verification: Verification) -> None:
    """Put a verdict on disk, in the database's folder of waiting verdicts."""
    draft = pending_folder(db) / f"{verification.verification_id}.draft"
    try:
        results_file.append(draft, verification)
    except FileNotFoundError:  # another process just removed the emptied folder
        results_file.append(draft, verification)
    draft.replace(draft.with_suffix(".jsonl"))


def flush(db: Path, wait: float | None = None) -> None:
    """Move every waiting verdict into the database, those of earlier runs too."""
    if not waiting_verdicts(db):
        return
    with connect(db, write=True, wait=wait) as connection:
        waiting = waiting_verdicts(db)
        _store(db, connection, [found for file in waiting for found in results_file.read(file)])
        for file in waiting:
            file.unlink()
    with suppress(OSError):
        pending_folder(db).rmdir()


def import_results(db: Path, paths: Sequence[Path]) -> int:
    """Store verdicts from a bundle's results, a backup or a database; return how many were new."""
    files = [f for p in paths for f in (sorted(p.rglob("*.jsonl")) if p.is_dir() else [p])]
    found = [verification for file in files for verification in _verdicts_in(file)]
    if not found:
        raise TraceminerError(f"There are no verdicts in {', '.join(map(str, paths))}.")
    with connect(db, write=True) as connection:
        ids = [verification.subject.kernel_id for verification in found]
        if not verifications.restored_codes(connection, ids):
            raise TraceminerError(f"None of these verdicts is about a kernel in {db}.")
        return _store(db, connection, found)


def _verdicts_in(file: Path) -> Iterable[Verification]:
    if is_duckdb_file(file):
        with connect_unchanged(file) as connection:
            return backup.stored_verdicts(connection)
    return results_file.read(file)


def _store(db: Path, connection: DuckDBPyConnection, found: Sequence[Verification]) -> int:
    """Add verdicts to the table and its backup, and return how many were new."""
    codes = verifications.restored_codes(connection, [v.subject.kernel_id for v in found])
    for verification in found:
        if verification.signature is None:
            refine(verification, codes.get(verification.subject.kernel_id))
    added = verifications.add(connection, [verification.as_dict() for verification in found])
    if added:
        backup.add(db, connection, found)
    return added
