"""Open a database for reading, with the verdicts that were waiting to get into it."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted
from traceminer.store.database import connect
from traceminer.store.locations import pending_folder

log = logging.getLogger(__name__)


def waiting_verdicts(db: Path) -> list[Path]:
    return sorted(pending_folder(db).glob("*.jsonl"))


@contextmanager
def connect_with_verdicts(db: Path) -> Iterator[DuckDBPyConnection]:
    """A read-only connection. Waiting verdicts are stored first, or else the user is warned."""
    if waiting := waiting_verdicts(db):
        from traceminer.verify import journal  # slow to import, and seldom needed

        with suppress(TraceminerError, OSError):  # in use, or on read-only storage
            journal.flush(db, wait=0)
    with connect(db) as connection:
        if left_out := sum(file.exists() for file in waiting):
            log.warning(
                "These results leave out %s in %s, because %s is in use or read-only.",
                counted(left_out, "verdict"),
                pending_folder(db),
                db,
            )
        yield connection
