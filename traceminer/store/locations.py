"""The files that make up a database, and whether this process has one of them open."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path


def write_ahead_log(db: Path) -> Path:
    return _beside(db, ".wal")


def spill_folder(db: Path) -> Path:
    """Where DuckDB puts what does not fit in memory."""
    return _beside(db, ".tmp")


def pending_folder(db: Path) -> Path:
    """Where verdicts wait until the database is free."""
    return _beside(db, ".pending")


def verdict_backup(db: Path) -> Path:
    """A second copy of every verdict. Unlike the other rows, they can't be remade from the logs."""
    return _beside(db, ".verdicts")


def answers_folder(db: Path) -> Path:
    """Where scanners' answers wait until the database is free."""
    return _beside(db, ".answers")


def side_files(db: Path) -> list[Path]:
    """Every file and folder that may lie beside a database and belong to it."""
    kinds = (write_ahead_log, spill_folder, pending_folder, verdict_backup, answers_folder)
    return [kind(db) for kind in kinds]


def file_id(path: str | Path | int) -> tuple[int, int] | None:
    """The device and inode, which every link to a file shares. None if there is no such file."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return (status.st_dev, status.st_ino) if status.st_ino else None
    return None


def open_descriptor(path: Path) -> int | None:
    """A descriptor that this process has on the file, as a notebook's DuckDB connection does.

    Such a file must not be opened again: closing any descriptor of a file drops all of the
    process's POSIX locks on it, and another process could then write under that connection.
    """
    try:
        descriptors = os.listdir("/dev/fd")
    except OSError:  # Windows, where a lock belongs to its handle
        return None
    wanted = file_id(path)
    return next((n for n in map(int, descriptors) if wanted and file_id(n) == wanted), None)


def is_duckdb_file(path: Path) -> bool:
    """Whether the file has DuckDB's header. Asking never drops a lock."""
    if not path.is_file():
        return False
    if (descriptor := open_descriptor(path)) is not None:
        try:
            return os.pread(descriptor, 4, 8) == b"DUCK"
        except OSError:  # it is open only for writing, which DuckDB never does
            return False
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"


def _beside(db: Path, suffix: str) -> Path:
    return db.with_name(db.name + suffix)
