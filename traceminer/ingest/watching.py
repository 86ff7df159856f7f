"""Wait for the files of a live experiment to change."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from traceminer.ingest import stamps
from traceminer.readers import discover
from traceminer.store.locations import side_files

INTERVAL_SECONDS = 2.0
_IDLE_SHARE = 10  # a large tree is looked over at most a tenth of the time


def changes(paths: Sequence[Path], db: Path, report: Path) -> Iterator[None]:
    """Yield at once, and again whenever a file under `paths` has changed since the last yield."""
    own = [part.absolute() for part in (db, *side_files(db))]
    if not any(path.absolute().is_relative_to(report.absolute()) for path in paths):
        own.append(report.absolute())
    last = None
    while True:
        started = time.monotonic()
        states = {
            file: stamps.state(str(file))
            for file in discover(paths)
            if isinstance(file, Path) and not any(map(file.is_relative_to, own))
        }
        pause = max(INTERVAL_SECONDS, (time.monotonic() - started) * _IDLE_SHARE)
        if states != last:
            last = states
            yield
        time.sleep(pause)
