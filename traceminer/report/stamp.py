"""Tells, without reading a table, that a report would come out as it already is.

A finished report leaves a stamp: a hash of its options, and of the size and times of the database,
of traceminer's own files and of every page. If the hash is still the same, nothing has changed.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import traceminer
from traceminer.report.folder import MANIFEST, STAMP, ReportFolder
from traceminer.store.locations import write_ahead_log
from traceminer.support.assets import asset_folder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_READ_ONLY_FILE = """
    SELECT path FROM duckdb_databases() WHERE database_name = current_database() AND readonly"""


@dataclass(frozen=True, slots=True)
class Covered:
    """What the caller of a report is told, and must be told again when the work is skipped."""

    transcripts: int
    masked: str | None


class Stamp:
    """The stamp in `folder`, for a report on the database of `connection` with these options."""

    def __init__(
        self, connection: DuckDBPyConnection, folder: ReportFolder, where: str | None, redact: bool
    ) -> None:
        self._folder, self._file, self._redact = folder, folder.root / STAMP, redact
        # A writer may hold changes that are in no file, and --where may read a clock or a file.
        found = connection.execute(_READ_ONLY_FILE).fetchone() if where is None else None
        self._database = [Path(found[0]), write_ahead_log(Path(found[0]))] if found else []

    def read(self) -> Covered | None:
        """What the report in the folder covers, or None unless it is certainly current."""
        with suppress(OSError, ValueError, TypeError):
            digest, *covered = json.loads(self._file.read_bytes())
            if self._database and self._is_newer_than_database() and digest == self._digest():
                return Covered(*covered)
        return None

    def write(self, covered: Covered) -> None:
        if self._database:
            self._file.write_text(json.dumps([self._digest(), *astuple(covered)]))

    def _is_newer_than_database(self) -> bool:
        """Otherwise a later write, in the same tick of a coarse clock, would leave no trace."""
        stamped = self._file.stat().st_mtime_ns
        return all(path.stat().st_mtime_ns < stamped for path in self._database if path.exists())

    def _digest(self) -> str:
        inputs = self._redact and os.path.expanduser("~"), _statuses(self._database)
        digest = hashlib.sha256(repr((inputs, _own_files())).encode())
        for name in (MANIFEST, *sorted(self._folder.listed)):
            found = os.stat(f"{self._folder.root}/{name}")
            digest.update(b"%d %d\n" % (found.st_size, found.st_mtime_ns))
        return digest.hexdigest()


@cache
def _own_files() -> list[tuple[int, ...]]:
    """The code, templates and assets, as first seen: a running process keeps what it loaded."""
    return _statuses(
        os.path.join(folder, name)
        for root in (Path(traceminer.__file__).parent, asset_folder("reports"))
        for folder, _, names in os.walk(root)
        if "__pycache__" not in folder
        for name in names
    )


def _statuses(paths: Iterable[str | Path]) -> list[tuple[int, ...]]:
    """The inode, size and times of those files that exist."""
    found = (os.stat(path) for path in paths if os.path.exists(path))
    return sorted((one.st_ino, one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in found)
