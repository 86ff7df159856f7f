"""Get verdicts into the database without holding its lock, and without ever losing one.

A verdict is first written beside the database, then moved in whenever the lock is free.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.store import verifications
from traceminer.store.database import connect
from traceminer.verify import results_file
from traceminer.verify.records import Verification
from traceminer.verify.refine import refine


def pending_folder(db: Path) -> Path:
    return db.with_name(db.name + ".pending")


def write(db: Path, verification: Verification) -> None:
    draft = pending_folder(db) / f"{verification.verification_id}.draft"
    try:
        results_file.append(draft, verification)
    except FileNotFoundError:  # another process just removed the emptied folder
        results_file.append(draft, verification)
    draft.replace(draft.with_suffix(".jsonl"))


def flush(db: Path, wait: float | None = None) -> None:
    """Move every waiting verdict into the database, those of earlier runs too."""
    if not any(pending_folder(db).glob("*.jsonl")):
        return
    with connect(db, write=True, wait=wait) as connection:
        waiting = sorted(pending_folder(db).glob("*.jsonl"))
        _store(connection, [found for file in waiting for found in results_file.read(file)])
        for file in waiting:
            file.unlink()
    with suppress(OSError):
        pending_folder(db).rmdir()


def import_results(db: Path, paths: Sequence[Path]) -> int:
    """Store the verdicts in a bundle's results; say how many were new."""
    files = [f for p in paths for f in (sorted(p.rglob("*.jsonl")) if p.is_dir() else [p])]
    found = [verification for file in files for verification in results_file.read(file)]
    if not found:
        raise TraceminerError(f"There are no verdicts in {', '.join(map(str, paths))}.")
    with connect(db, write=True) as connection:
        ids = [verification.subject.kernel_id for verification in found]
        if not verifications.restored_codes(connection, ids):
            raise TraceminerError(f"None of these verdicts is about a kernel in {db}.")
        return _store(connection, found)


def _store(connection: DuckDBPyConnection, found: Sequence[Verification]) -> int:
    codes = verifications.restored_codes(connection, [v.subject.kernel_id for v in found])
    for verification in found:
        if verification.signature is None:
            refine(verification, codes.get(verification.subject.kernel_id))
    return verifications.add(connection, [verification.as_dict() for verification in found])
