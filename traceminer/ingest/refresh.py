"""Diagnose stored transcripts again when rules change, or when a forked log repeats turns."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Transcript
from traceminer.ingest.context import Context
from traceminer.store import rebuild, transcripts
from traceminer.store.rows import Header
from traceminer.store.schema import transaction
from traceminer.support.pools import Pool
from traceminer.support.progress import Progress

_TRANSCRIPTS_PER_TASK = 200


def refresh(
    connection: DuckDBPyConnection, context: Context, pool: Pool, progress: Progress
) -> int:
    """Diagnose stale transcripts again, and return how many there were."""
    replayed = rebuild.replayed_turns(connection)
    ids = list(dict.fromkeys([*rebuild.stale(connection, context.rules_version), *replayed]))
    if not ids:
        return 0
    from traceminer.ingest.analysis import analyse_again

    def tasks() -> Iterator[list[tuple[Header, Transcript]]]:
        for start in range(0, len(ids), _TRANSCRIPTS_PER_TASK):
            stored = rebuild.load(connection, ids[start : start + _TRANSCRIPTS_PER_TASK])
            for header, transcript in stored:
                _drop_turns(transcript, set(replayed.get(header.transcript_id, ())))
            yield stored

    done, in_process = 0, len(ids) <= _TRANSCRIPTS_PER_TASK
    for stored, batch in pool.map(analyse_again, context, tasks(), in_process=in_process):
        if batch is None:
            raise TraceminerError("A worker died while applying the rules. Run the command again.")
        with transaction(connection):
            transcripts.delete(connection, [header.transcript_id for header in batch.headers])
            transcripts.insert(connection, batch, range(len(stored)), replace_kernels=True)
        done += len(stored)
        progress("Classifying", done, len(ids))
    return len(ids)


def _drop_turns(transcript: Transcript, dropped: Collection[int | None]) -> None:
    transcript.turns = [turn for turn in transcript.turns if turn.index not in dropped]
    transcript.messages = [m for m in transcript.messages if m.turn_index not in dropped]
    transcript.calls = [call for call in transcript.calls if call.turn_index not in dropped]
    transcript.files = [file for file in transcript.files if file.turn_index not in dropped]
