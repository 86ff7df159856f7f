"""Writes the transcripts' pages and search files, except those that are still current."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import content_id
from traceminer.report import links
from traceminer.report.cleaning import Cleaner
from traceminer.report.folder import ReportFolder
from traceminer.report.opinions import Opinion
from traceminer.report.render import Page, Site, render, renderer_version
from traceminer.report.snapshot import Snapshot
from traceminer.report.transcript import search
from traceminer.report.transcript.batches import Batch, TranscriptReader, unpack
from traceminer.report.transcript.chunks import Chunk
from traceminer.report.transcript.page import transcript_page
from traceminer.support.masking import Masker
from traceminer.support.pools import LocalPool

_WORTH_PROCESSES = 1000  # transcripts

# A chunk's pages, in the order of its transcripts, and its search file.
_Rendered = tuple[list[bytes], bytes]


def write_transcripts(
    snapshot: Snapshot,
    site: Site,
    opinions: dict[str, list[Opinion]],
    chunks: list[Chunk],
    folder: ReportFolder,
    meanwhile: Iterator[None],
) -> Iterator[int]:
    """Write the stale pages and search files, yielding how many pages each step finished.

    `meanwhile` is other work. It gets a step after each batch, and is then run to its end.
    """
    reader, style = TranscriptReader(snapshot, opinions), renderer_version() + repr(site)
    chunks = [
        replace(chunk, fingerprint=content_id(style, reader.fingerprint(chunk))) for chunk in chunks
    ]
    stale = []
    for chunk in chunks:
        # A redacted report counts what it masks, so it must see every transcript.
        if not site.redacted and _is_current(chunk, folder):
            folder.unchanged += len(chunk.pages) + 1
            yield len(chunk.pages)
        else:
            stale.append(chunk)

    shared, masker = (site, snapshot.cleaner), snapshot.cleaner.masker
    few = sum(len(chunk.transcript_ids) for chunk in stale) < _WORTH_PROCESSES
    with closing(LocalPool(None)) as pool:
        for batch, answer in pool.map(_render_batch, shared, reader.batches(stale), in_process=few):
            if answer is None:
                raise TraceminerError("A process that renders pages died. Is memory short?")
            rendered, masked = answer
            if masker and masked:
                masker.add(masked)
            for chunk, (pages, script) in zip(batch.chunks, rendered, strict=True):
                for name, content in zip(chunk.pages, pages, strict=True):
                    folder.write(name, content)
                    yield 1
                folder.write(chunk.search_file, script)
                (folder.root / chunk.search_file).touch()
            next(meanwhile, None)
    for _ in meanwhile:
        pass


def _is_current(chunk: Chunk, folder: ReportFolder) -> bool:
    """Whether the chunk's files have its fingerprint and are unchanged since they were written.

    The search file is written last, so a newer page has been changed since.
    """
    script = folder.root / chunk.search_file
    try:
        written = script.stat().st_mtime_ns
        return search.read_comments(script, 1) == [chunk.fingerprint] and all(
            (folder.root / page).stat().st_mtime_ns <= written for page in chunk.pages
        )
    except FileNotFoundError:
        return False


def _render_batch(
    shared: tuple[Site, Cleaner], batch: Batch
) -> tuple[list[_Rendered], Masker | None]:
    """Render each chunk's pages and search file. The masker is returned for its counts."""
    site, cleaner = shared
    logged, rendered = unpack(batch, cleaner), []
    for chunk in batch.chunks:
        pages = {key: transcript_page(logged[key], cleaner.text) for key in chunk.transcript_ids}
        html = [
            render(Page(links.transcript(key), "transcript.html", page), site)
            for key, page in pages.items()
        ]
        script = search.chunk_script(chunk.name, chunk.fingerprint, list(pages.values()))
        rendered.append((html, script))
    return rendered, cleaner.masker
