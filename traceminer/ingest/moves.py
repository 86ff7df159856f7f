"""Recognise a log that has moved, so that it keeps its labels and counts once."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile
from pathlib import PurePath

from duckdb import DuckDBPyConnection

from traceminer.core.model import content_id
from traceminer.store import files
from traceminer.store.files import FileRecord


def transcript_id(run_label: str | None, identity: str) -> str:
    """Copies of a log that the user puts in different runs are different transcripts."""
    return content_id(run_label or "", identity)


class MissingFiles:
    """The files that were ingested earlier and are no longer at their paths."""

    def __init__(
        self, connection: DuckDBPyConnection, known: Mapping[str, FileRecord], seen: Collection[str]
    ) -> None:
        self._records = {
            file: record
            for file, record in known.items()
            if file not in seen and not os.path.exists(file)
        }
        self._run_labels = {record.labels.run for record in self._records.values()}
        self._by_fingerprint: dict[str | None, list[FileRecord]] = defaultdict(list)
        self._by_transcript: dict[str, list[FileRecord]] = defaultdict(list)
        self._known = known
        for record in self._records.values():
            self._by_fingerprint[record.fingerprint].append(record)
        for file, held in files.transcripts_by_file(connection, self._records):
            self._by_transcript[held].append(self._records[file])

    def __contains__(self, file: str) -> bool:
        return file in self._records

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def origin(self, new: FileRecord) -> FileRecord | None:
        """The missing file that `new` takes the place of: the same file, or the same transcripts.

        Two different run names mean two runs, and a file that was ingested before keeps its run.
        """
        if new.file in self._known:
            runs = {new.labels.run}
        else:
            runs = {new.labels.run, None} if new.labels.run else self._run_labels
        found = [
            old
            for run in runs
            for identity in new.identities
            for old in self._by_transcript.get(transcript_id(run, identity), ())
        ]
        if new.fingerprint and new.identities and new.file not in self._known:
            found += self._by_fingerprint.get(new.fingerprint, ())
        return max(
            (old for old in found if old.labels.run in runs),
            key=lambda old: (_shared_ending(old.file, new.file), old.file),
            default=None,
        )


def _shared_ending(one: str, other: str) -> int:
    """How many of their last components two paths have in common."""
    pairs = zip(reversed(PurePath(one).parts), reversed(PurePath(other).parts), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
