"""Writes a report, unless the one in its folder is current."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from traceminer.report.folder import opened
from traceminer.report.stamp import Stamp

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ReportSummary:
    """Where the report starts, and how many of its files were written, unchanged and removed."""

    index: Path
    written: int
    unchanged: int
    removed: int
    transcripts: int


def write_report(
    connection: DuckDBPyConnection,
    out: Path,
    *,
    where: str | None = None,
    redact: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> ReportSummary:
    """Write the report in `out`, on the transcripts that `where` picks or on all.

    `redact` masks home folders and likely keys. `progress` gets transcripts done and their total.
    """
    # The imports wait until they are needed, as they take longer than finding a report current.
    ids = None
    if where is not None:
        from traceminer.store.selection import transcript_ids

        ids = sorted(transcript_ids(connection, where))
    with opened(out) as folder:
        stamp = Stamp(connection, folder, where, redact)
        if covered := stamp.read():
            folder.unchanged = len(folder.listed)
        else:
            from traceminer.report.assembly import write_site

            covered = write_site(connection, folder, where, ids, redact, progress)
            stamp.write(covered)
    if covered.masked:
        log.warning("%s Read the report before you share it.", covered.masked)
    counts = folder.written, folder.unchanged, folder.removed, covered.transcripts
    return ReportSummary(out / "index.html", *counts)
