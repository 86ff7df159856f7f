"""Puts the pages together and writes them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import TYPE_CHECKING

from traceminer.report.folder import ReportFolder
from traceminer.report.opinions import Opinion, read_opinions
from traceminer.report.pages.audit import audit_pages
from traceminer.report.pages.categories import category_pages
from traceminer.report.pages.comparison import comparison_pages
from traceminer.report.pages.explorer import explorer_pages, explorer_rows
from traceminer.report.pages.overview import overview_page
from traceminer.report.pages.problems import problem_pages
from traceminer.report.pages.scans import scan_pages
from traceminer.report.render import Page, Site, assets, render
from traceminer.report.snapshot import Snapshot, open_snapshot
from traceminer.report.stamp import Covered
from traceminer.report.tallies import tally
from traceminer.report.transcript.chunks import plan_chunks
from traceminer.report.transcript.search_index import volumes, write_index
from traceminer.report.transcript.writing import write_transcripts
from traceminer.store.memory import within_memory_limit

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ROWS = "assets/rows.js"


def write_site(
    connection: DuckDBPyConnection,
    folder: ReportFolder,
    where: str | None,
    ids: list[str] | None,
    redact: bool,
    progress: Callable[[int, int], None] | None,
) -> Covered:
    """Write the report on the transcripts `ids`, which `where` picked, or on all."""

    def attempt() -> Covered:
        with open_snapshot(connection, ids, redact) as snapshot:
            return _write(snapshot, folder, where, redact, progress)

    return within_memory_limit(connection, attempt)


def _write(
    snapshot: Snapshot,
    folder: ReportFolder,
    where: str | None,
    redact: bool,
    progress: Callable[[int, int], None] | None,
) -> Covered:
    opinions, chunks, shared = read_opinions(snapshot), plan_chunks(snapshot), assets()
    site = Site(redacted=redact, scanned=bool(opinions))
    total = sum(len(chunk.transcript_ids) for chunk in chunks)
    names = {"index.html", _ROWS, *shared, *volumes(chunks)}
    names.update(name for chunk in chunks for name in (chunk.search_file, *chunk.pages))
    folder.reserve(names)

    summaries = [Page("search.html", "search.html", len(volumes(chunks)))]

    def summarise() -> Iterator[None]:
        """Work for this process, in steps, while others render the transcripts."""
        for pages in _summary_pages(snapshot, opinions, where):
            summaries.extend(pages)
            yield
        folder.write_parts(_ROWS, explorer_rows(snapshot))

    for done in accumulate(
        write_transcripts(snapshot, site, opinions, chunks, folder, meanwhile=summarise())
    ):
        if progress:
            progress(done, total)
    write_index(chunks, folder)
    for name, text in shared.items():
        folder.write(name, text.encode())
    if masker := snapshot.cleaner.masker:
        site = replace(site, masked=masker.summary)
    names.update(page.name for page in summaries)
    folder.reserve(names)
    for page in summaries:  # last, so that nothing links to a page not yet written
        folder.write(page.name, render(page, site))
    folder.remove_all_but(names)
    return Covered(total, site.masked)


def _summary_pages(
    snapshot: Snapshot, opinions: dict[str, list[Opinion]], where: str | None
) -> Iterator[list[Page]]:
    """The pages that are about more than one transcript, a kind at a time."""
    tallies = tally(snapshot)
    yield category_pages(snapshot, tallies)
    yield audit_pages(snapshot, tallies)
    yield comparison_pages(snapshot)
    yield [*problem_pages(snapshot), *scan_pages(snapshot, opinions), *explorer_pages(snapshot)]
    yield [overview_page(snapshot, tallies, where)]
