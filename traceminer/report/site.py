"""Puts the pages together and writes them."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from traceminer.report.folder import claimed
from traceminer.report.opinions import read_opinions
from traceminer.report.pages.audit import audit_pages
from traceminer.report.pages.categories import category_pages
from traceminer.report.pages.comparison import comparison_pages
from traceminer.report.pages.explorer import explorer_pages, explorer_rows
from traceminer.report.pages.overview import overview_page
from traceminer.report.pages.problems import problem_pages
from traceminer.report.pages.scans import scan_pages
from traceminer.report.render import Page, Site, assets, render
from traceminer.report.snapshot import open_snapshot
from traceminer.report.tallies import tally
from traceminer.report.transcript.chunks import plan_chunks
from traceminer.report.transcript.search import INDEX_FILE
from traceminer.report.transcript.writing import write_transcripts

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
    with open_snapshot(connection, where, redact) as snapshot:
        tallies = tally(snapshot)
        opinions = read_opinions(snapshot)
        summaries: list[Page] = [
            *category_pages(snapshot, tallies),
            *audit_pages(snapshot, tallies),
            *comparison_pages(snapshot),
            *problem_pages(snapshot),
            *scan_pages(snapshot, opinions),
            *explorer_pages(snapshot),
            Page("search.html", "search.html", None),
            overview_page(snapshot, tallies, where),
        ]
        site = Site(redacted=redact, scanned=bool(opinions))
        shared = assets() | {"assets/rows.js": explorer_rows(snapshot)}
        chunks, total = plan_chunks(snapshot), tallies.totals.transcripts
        names = [*shared, INDEX_FILE, *(page.name for page in summaries)]
        names += (name for chunk in chunks for name in (chunk.search_file, *chunk.pages))

        with claimed(out, names) as folder:
            for done in accumulate(write_transcripts(snapshot, site, opinions, chunks, folder)):
                if progress:
                    progress(done, total)
            for name, text in shared.items():
                folder.write(name, text.encode())
            if masker := snapshot.cleaner.masker:
                site = replace(site, masked=masker.summary)
            for page in summaries:  # last, so that nothing links to a page not yet written
                folder.write(page.name, render(page, site))
    if site.masked:
        log.warning("%s Read the report before you share it.", site.masked)
    index = out / "index.html"
    return ReportSummary(index, folder.written, folder.unchanged, folder.removed, total)
