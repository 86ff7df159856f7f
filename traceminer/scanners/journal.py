"""Get answers into the database without holding its lock, and without losing one to a kill.

Each answer is first written to a file beside the database, and moved in when the lock is free.
"""

from __future__ import annotations

import json
import logging
from contextlib import suppress
from pathlib import Path

from traceminer.store import scans
from traceminer.store.database import connect
from traceminer.store.locations import answers_folder
from traceminer.store.scans import Row

log = logging.getLogger(__name__)

_BATCH = 500


def write(db: Path, row: Row) -> None:
    """Save one answer atomically beside the database, for `flush` to move in."""
    answers_folder(db).mkdir(exist_ok=True)
    draft = answers_folder(db) / f"{row['scan_id']}.draft"
    # A model can send half of a surrogate pair, which DuckDB refuses.
    draft.write_bytes(json.dumps(row, ensure_ascii=False).encode(errors="replace"))
    draft.replace(draft.with_suffix(".json"))


def flush(db: Path, wait: float | None = None) -> None:
    """Move every waiting answer into the database, those of earlier scans too."""
    if not any(answers_folder(db).glob("*.json")):
        return
    with connect(db, write=True, wait=wait) as connection:
        waiting = sorted(answers_folder(db).glob("*.json"))
        for start in range(0, len(waiting), _BATCH):
            files = waiting[start : start + _BATCH]
            scans.add(connection, [row for row in map(_read, files) if row])
            for file in files:
                file.unlink()


def tidy(db: Path) -> None:
    """Remove the folder of waiting answers if it is empty."""
    with suppress(OSError):  # another scan is using it
        answers_folder(db).rmdir()


def _read(file: Path) -> Row | None:
    try:
        return dict(json.loads(file.read_bytes()))
    except ValueError:
        log.warning("%s was damaged, so its question will be asked again.", file)
        return None
