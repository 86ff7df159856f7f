"""Splits the transcripts into chunks, which are rendered, searched and reused as a whole."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from traceminer.report import links
from traceminer.report.snapshot import Snapshot

_CHUNK_BYTES = 4_000_000  # on average
_BYTES_BESIDES_TEXT = 40_000  # a transcript's kernels and markup, roughly

# Whether a transcript starts a chunk depends on it alone, so a log that is added, changed or
# removed leaves the other chunks as they were. Neighbours in storage are quick to read together.
# New logs are stored last, so the last chunk is cut into eighths, which are quicker to redo.
_CHUNKS = """
    CREATE TEMP TABLE chunks AS
    WITH sized AS (
        SELECT transcript_id, stored_at, coalesce(size, 0) + {besides_text} AS size
        FROM transcripts LEFT JOIN (
            SELECT transcript_id, sum(size) AS size FROM (
                SELECT transcript_id, strlen(text) AS size FROM messages
                UNION ALL SELECT transcript_id, strlen(result) FROM whole_calls
            ) GROUP BY transcript_id
        ) USING (transcript_id)
    ), drawn AS (
        SELECT *, md5_number_lower(transcript_id) % {chunk_bytes} AS draw FROM sized
    )
    SELECT transcript_id, stored_at, size, sum((draw < size * if(
        stored_at > (SELECT max(stored_at) FROM drawn WHERE draw < size), 8, 1))::INT
    ) OVER (ORDER BY stored_at)::INT AS chunk
    FROM drawn ORDER BY stored_at"""


@dataclass(frozen=True, slots=True)
class Chunk:
    number: int  # in the temporary table `chunks`
    transcript_ids: list[str]
    size: int
    fingerprint: str = ""  # of all that its files show

    @property
    def name(self) -> str:
        return links.slug(self.transcript_ids[0])

    @property
    def search_file(self) -> str:
        return f"search/{self.name}.js"

    @property
    def pages(self) -> list[str]:
        return list(map(links.transcript, self.transcript_ids))


def plan_chunks(snapshot: Snapshot) -> list[Chunk]:
    """Assign each transcript to a chunk, and create the temporary table `chunks`."""
    snapshot.raw(_CHUNKS.format(besides_text=_BYTES_BESIDES_TEXT, chunk_bytes=_CHUNK_BYTES))
    members: dict[int, dict[str, int]] = defaultdict(dict)
    sql = "SELECT chunk, transcript_id, size FROM chunks ORDER BY stored_at"
    for number, transcript_id, size in snapshot.raw(sql):
        members[number][transcript_id] = size
    return [Chunk(number, list(own), sum(own.values())) for number, own in members.items()]
