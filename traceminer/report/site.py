"""Puts the pages together and writes them."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from traceminer.report import links
from traceminer.report.folder import claimed
from traceminer.report.opinions import read_opinions
from traceminer.report.pages.audit import audit_pages
from traceminer.report.pages.categories import category_pages
from traceminer.report.pages.comparison import comparison_pages
from traceminer.report.pages.explorer import explorer_pages, explorer_rows
from traceminer.report.pages.overview import overview_page
from traceminer.report.pages.scans import scan_pages
from traceminer.report.render import Page, Site, assets, render
from traceminer.report.source import open_source
from traceminer.report.tallies import tally
from traceminer.report.transcript.writing import transcript_files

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
    with open_source(connection, where, redact) as source:
        tallies = tally(source)
        comparisons = comparison_pages(source)
        opinions = read_opinions(source)
        summaries: list[Page] = [
            *category_pages(source, tallies),
            *audit_pages(source, tallies),
            *comparisons,
            *scan_pages(source, opinions),
            *explorer_pages(source),
            overview_page(source, tallies, where),
        ]
        site = Site(redacted=redact, compares=bool(comparisons), scanned=bool(opinions))
        shared = assets() | {"assets/rows.js": explorer_rows(source)}
        ids = [found for (found,) in source.raw("SELECT transcript_id FROM transcripts")]
        names = [*shared, *(page.name for page in summaries), *map(links.transcript, ids)]

        with claimed(out, names) as folder:
            files = transcript_files(source, site, opinions, len(ids))
            for done, (name, content) in enumerate(files, 1):
                folder.write(name, content)
                if progress:
                    progress(done, len(ids))
            for name, text in shared.items():
                folder.write(name, text.encode())
            if masker := source.cleaner.masker:
                site = replace(site, masked=masker.summary)
            for page in summaries:  # last, so that nothing links to a page not yet written
                folder.write(page.name, render(page, site))
    if site.masked:
        log.warning("%s Read the report before you share it.", site.masked)
    index = out / "index.html"
    return ReportSummary(index, folder.written, folder.unchanged, folder.removed, len(ids))
