"""Decide which record of a run is kept, and store each task's files in one transaction."""

from __future__ import annotations

import os
from collections import defaultdict
from typing import TYPE_CHECKING

from duckdb import DuckDBPyConnection

from traceminer.readers.logfile import Superseded
from traceminer.store import files, transcripts
from traceminer.store.rows import Header
from traceminer.store.schema import transaction

if TYPE_CHECKING:
    from traceminer.ingest.analysis import Outcome


class Ledger:
    """The transcripts that the database holds, kept in step with it."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection
        self._kept: dict[str, Header] = {}
        self._by_file: dict[str, list[Header]] = defaultdict(list)
        for header in files.headers(connection):
            self._keep(header)
        self.added = self.replaced = 0

    def store(self, outcome: Outcome) -> None:
        arrivals = [header for batch in outcome.batches for header in batch.headers]
        # A file that gives nothing now, such as one caught in mid-rewrite, keeps its old rows.
        renewed = {new.file for new in arrivals} | {f.file for f in outcome.files if _gave_way(f)}
        leaving = [old for file in renewed for old in self._release(file)]
        held = len(self._kept) + len(leaving)
        duplicates = []
        for new in arrivals:
            rival = self._kept.get(new.transcript_id)
            if rival and not _outranks(new, rival):
                duplicates.append((new, rival))
                continue
            if rival:
                leaving.append(rival)
                duplicates.append((rival, new))
            self._keep(new)
        with transaction(self._connection):
            transcripts.delete(self._connection, {old.transcript_id for old in leaving})
            for batch in outcome.batches:
                slots = [i for i, new in enumerate(batch.headers) if self._is_kept(new)]
                transcripts.insert(self._connection, batch, slots)
            files.record(self._connection, outcome.files)
            files.record_duplicates(self._connection, duplicates)
        added = max(0, len(self._kept) - held)
        self.added += added
        self.replaced += sum(map(self._is_kept, arrivals)) - added

    def _keep(self, header: Header) -> None:
        self._kept[header.transcript_id] = header
        self._by_file[header.file].append(header)

    def _is_kept(self, header: Header) -> bool:
        return self._kept.get(header.transcript_id) is header

    def _release(self, file: str) -> list[Header]:
        released = list(filter(self._is_kept, self._by_file.pop(file, ())))
        for header in released:
            del self._kept[header.transcript_id]
        return released


def _gave_way(record: files.FileRecord) -> bool:
    return any(isinstance(skip, Superseded) for skip in record.skips)


def _outranks(new: Header, rival: Header) -> bool:
    """The better source wins; between equals the first stays, unless its file has moved away."""
    if new.fidelity != rival.fidelity:
        return new.fidelity > rival.fidelity
    return not os.path.exists(rival.file)
