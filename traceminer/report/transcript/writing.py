"""Renders the transcripts' pages, on several cores when there are many."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing

from traceminer.core.exceptions import TraceminerError
from traceminer.report.cleaning import Cleaner
from traceminer.report.opinions import Opinion
from traceminer.report.render import Site, render
from traceminer.report.source import Source
from traceminer.report.transcript.batches import Batch, read_batches, unpack
from traceminer.report.transcript.page import transcript_page
from traceminer.support.masking import Masker
from traceminer.support.pools import LocalPool

_WORTH_PROCESSES = 1000  # transcripts


def transcript_files(
    source: Source, site: Site, opinions: dict[str, list[Opinion]], total: int
) -> Iterator[tuple[str, bytes]]:
    """Each page's name and content. Workers only render: the caller alone touches the folder."""
    with closing(LocalPool(None)) as pool:
        shared, few = (site, source.cleaner), total < _WORTH_PROCESSES
        batches = read_batches(source, opinions)
        for _, rendered in pool.map(_render_batch, shared, batches, in_process=few):
            if rendered is None:
                raise TraceminerError("A process that renders pages died. Is memory short?")
            files, masker = rendered
            if masker and source.cleaner.masker:
                source.cleaner.masker.add(masker)
            yield from files


def _render_batch(
    shared: tuple[Site, Cleaner], batch: Batch
) -> tuple[list[tuple[str, bytes]], Masker | None]:
    site, cleaner = shared
    pages = (transcript_page(logged, cleaner.text) for logged in unpack(batch, cleaner))
    return [(page.name, render(page, site)) for page in pages], cleaner.masker
