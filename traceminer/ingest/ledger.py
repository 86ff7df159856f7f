"""Decide which record of a run is kept, and store each task's files in one transaction."""

from __future__ import annotations

import os
from collections import defaultdict

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.model import Skip
from traceminer.ingest.moves import MissingFiles, transcript_id
from traceminer.ingest.tasks import Outcome
from traceminer.readers.logfile import Superseded
from traceminer.store import files, tidying, transcripts
from traceminer.store.files import FileRecord, Labels
from traceminer.store.rows import Header
from traceminer.store.schema import transaction


class Ledger:
    """An index of the stored transcripts, by id and by file. All of ingest's writes go through it.

    `to_relabel` collects the moved files that were not stored, because they must first be read
    again with the labels that they had before the move.
    """

    def __init__(self, connection: DuckDBPyConnection, missing: MissingFiles) -> None:
        self._connection, self._missing = connection, missing
        self._load()
        self.added = 0
        self.to_relabel: dict[str, Labels] = {}
        self.notices: list[Skip] = []
        self._files_read: set[str] = set()
        self._stored_ids: set[str] = set()

    @property
    def replaced(self) -> int:
        """How many of the transcripts that this ingest stored took the place of older ones."""
        return max(0, len(self._stored_ids & self._kept.keys()) - self.added)

    def store(self, outcome: Outcome) -> None:
        """Store what a task read, in place of its files' earlier rows. All or nothing."""
        try:
            self._store(outcome)
        except duckdb.OutOfMemoryException:
            self._load()  # the caller may carry on, and the transaction was rolled back
            raise

    def drop_redundant(self) -> None:
        """Remove kernel files and summaries that a log also records. Call it last."""
        dropped = [self._kept.pop(found) for found in tidying.drop_redundant(self._connection)]
        just_read = sum(header.file in self._files_read for header in dropped)
        emptied = {header.path for header in dropped}
        self.notices = [notice for notice in self.notices if notice.path not in emptied]
        self.added = max(0, self.added - just_read)

    def _load(self) -> None:
        """Rebuild the index from the database."""
        self._kept: dict[str, Header] = {}
        self._by_file: dict[str, list[Header]] = defaultdict(list)
        for header in files.headers(self._connection):
            self._keep(header)

    def _store(self, outcome: Outcome) -> None:
        """Keep the best record of each transcript, and write the rows in one transaction."""
        records, moves = self._sort_out_moves(outcome.files)
        stored = {record.file for record in records}
        arrivals = [new for batch in outcome.batches for new in batch.headers if new.file in stored]
        held = len(self._kept)
        # A file that gives nothing now, such as one caught in mid-rewrite, keeps its old rows.
        renewed = {new.file for new in arrivals} | {r.file for r in records if _is_superseded(r)}
        leaving = [old for file in renewed for old in self._release(file)]
        leaving += [old for origin, new in moves for old in self._release_moved(origin, new)]
        duplicates = []
        for new in arrivals:
            rival = self._kept.get(new.transcript_id)
            if rival and not _outranks(new, rival):
                duplicates.append((new, rival))
                continue
            if rival:
                leaving.append(rival)
                if rival.file not in self._missing:
                    duplicates.append((rival, new))
            self._keep(new)
        emptied = [old.file for old, _ in moves if not self._held_by(old.file)]
        with transaction(self._connection):
            transcripts.delete(self._connection, {old.transcript_id for old in leaving})
            for batch in outcome.batches:
                slots = [i for i, new in enumerate(batch.headers) if self._is_kept(new)]
                transcripts.insert(self._connection, batch, slots)
            files.forget(self._connection, emptied)
            files.record(self._connection, records)
            files.record_duplicates(self._connection, duplicates)
        self._files_read |= stored
        self.notices += [notice for record in records for notice in record.notices]
        self.added += max(0, len(self._kept) - held)
        self._stored_ids.update(new.transcript_id for new in arrivals if self._is_kept(new))

    def _sort_out_moves(
        self, read: list[FileRecord]
    ) -> tuple[list[FileRecord], list[tuple[FileRecord, FileRecord]]]:
        """The files to store now, and the (old, new) records of those that have moved."""
        records, moves = [], []
        for record in read:
            origin = self._missing.origin(record)
            if origin and record.file not in self.to_relabel:
                labels = record.labels.over(origin.labels)
                if labels != record.labels:
                    self.to_relabel[record.file] = labels
                    continue
            records.append(record)
            if origin:
                moves.append((origin, record))
        return records, moves

    def _release_moved(self, origin: FileRecord, new: FileRecord) -> list[Header]:
        """Release the transcripts of a moved file that its new path gives under other ids."""
        if origin.fingerprint == new.fingerprint:
            return self._release(origin.file)
        if origin.labels.run == new.labels.run:
            return []  # the ids are the same, so they meet as rivals
        ids = {transcript_id(origin.labels.run, identity) for identity in new.identities}
        moved = [old for old in self._held_by(origin.file) if old.transcript_id in ids]
        return [self._kept.pop(old.transcript_id) for old in moved]

    def _keep(self, header: Header) -> None:
        self._kept[header.transcript_id] = header
        self._by_file[header.file].append(header)

    def _is_kept(self, header: Header) -> bool:
        return self._kept.get(header.transcript_id) is header

    def _held_by(self, file: str) -> list[Header]:
        """The indexed transcripts that came from `file`."""
        return list(filter(self._is_kept, self._by_file.get(file, ())))

    def _release(self, file: str) -> list[Header]:
        """Take a file's transcripts out of the index, and return them."""
        return [self._kept.pop(header.transcript_id) for header in self._held_by(file)]


def _is_superseded(record: FileRecord) -> bool:
    return any(isinstance(skip, Superseded) for skip in record.skips)


def _outranks(new: Header, rival: Header) -> bool:
    """Whether `new` wins: it has higher fidelity, or it ties and `rival`'s file is gone."""
    if new.fidelity != rival.fidelity:
        return new.fidelity > rival.fidelity
    return not os.path.exists(rival.file)
