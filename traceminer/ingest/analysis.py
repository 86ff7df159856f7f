"""The work that ingest spreads over processes: read, extract, diagnose, encode."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from traceminer.core.model import Problem, Skip, Transcript, content_id
from traceminer.diagnose import RuleSet, diagnose
from traceminer.ingest import stamps
from traceminer.ingest.context import Context, InputFile, ReaderSettings
from traceminer.ingest.moves import transcript_id
from traceminer.ingest.tasks import Outcome
from traceminer.kernels import ProblemLibrary, extract
from traceminer.readers import Reader, read_file
from traceminer.readers.logfile import Notice
from traceminer.store.files import FileRecord, Labels
from traceminer.store.rows import Analysed, Batch, Header, encode

_BATCH_CHARACTERS = 24_000_000


def read_sources(context: Context, sources: Sequence[InputFile]) -> Outcome:
    """Read and diagnose some files, and encode their rows. This is one ingest task."""
    records = [FileRecord(source.file, source.labels) for source in sources]
    analysed = (
        item
        for source, record in zip(sources, records, strict=True)
        for item in _read_source(context, source, record)
    )
    return Outcome(records, [encode(group, context.layout) for group in _groups(analysed)])


def analyse_again(context: Context, stored: Sequence[tuple[Header, Transcript]]) -> Batch:
    """Diagnose stored transcripts with the current rules and problems."""
    return encode((_analyse(context, *pair) for pair in stored), context.layout)


def _read_source(context: Context, source: InputFile, record: FileRecord) -> Iterator[Analysed]:
    """Yield one file's diagnosed transcripts, and fill in `record` while doing so."""
    path = source.path
    # Taken before reading, so that what is written meanwhile shows as a change next time.
    own_state, started = stamps.state(path), time.time_ns()
    reading = read_file(Path(path), _readers(context.readers, context.readers_version))
    analysed_all = True  # if not, the file gets no stamp, so the next ingest tries it again
    for item in reading:
        item.path = stamps.storable(item.path)
        if isinstance(item, Skip):
            if source.part == 0:
                (record.notices if isinstance(item, Notice) else record.skips).append(item)
            continue
        try:
            item.identity = item.identity or f"{item.path}\0{item.key}"
            header = _header(item, record)
            # By id, so that two records of one run meet in their original order.
            if int(header.transcript_id, 16) % source.parts != source.part:
                continue
            _label(item, record.labels)
            analysed = _analyse(context, header, item)
            record.identities.append(item.identity)
            yield analysed
        except Exception as error:  # a fault in one rule must not cost the other files
            cause = f"could not be analysed: {type(error).__name__}: {error}"
            record.skips.append(Skip(item.path, stamps.storable(cause), kind="file"))
            analysed_all = False
    record.fingerprint = stamps.fingerprint(path, reading.digest)
    record.companions = [stamps.storable(str(other)) for other in reading.companions]
    if analysed_all and not any(
        stamps.changed_since(other, started) for other in record.companions
    ):
        record.stamp = stamps.stamp(
            own_state, record.companions, record.labels, context.readers_version
        )


def _header(transcript: Transcript, record: FileRecord) -> Header:
    run = record.labels.run
    parent = transcript.parent_identity and transcript_id(run, transcript.parent_identity)
    own = transcript_id(run, transcript.identity or "")
    return Header(own, record.file, transcript.path, transcript.fidelity, parent)


def _label(transcript: Transcript, labels: Labels) -> None:
    """Apply the user's run, model and tags."""
    transcript.run = labels.run or transcript.run
    transcript.model = labels.model or transcript.model
    transcript.tags.update(labels.tags)
    if labels.run:
        for turn in transcript.turns:
            turn.replay_key = turn.replay_key and content_id(labels.run, turn.replay_key)


def _analyse(context: Context, header: Header, transcript: Transcript) -> Analysed:
    """Extract a transcript's kernels, match it with its problem, and run the rules on it."""
    rules, stages = _rules(context.rules)
    extraction = extract(transcript)
    match = _library(context.problems).match(transcript, extraction)
    diagnosis = diagnose(
        transcript, extraction, match.problem.code if match.problem else None, rules
    )
    return Analysed(header, transcript, extraction, match, diagnosis, stages, context.rules_version)


def _groups(analysed: Iterable[Analysed]) -> Iterator[list[Analysed]]:
    """Split into groups of bounded size, so that a large archive is never in memory whole."""
    group: list[Analysed] = []
    size = 0
    for item in analysed:
        group.append(item)
        size += 1000 + sum(len(message.text) for message in item.transcript.messages)
        size += sum(len(c.code or "") + len(c.result or "") for c in item.transcript.calls)
        if size >= _BATCH_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group


@lru_cache(maxsize=1)
def _readers(settings: ReaderSettings, _version: str) -> list[Reader]:
    """Load the readers. `_version` is only a cache key, so that an edited reader is reloaded."""
    return settings.load()


@lru_cache(maxsize=1)
def _rules(text: str | None) -> tuple[RuleSet, dict[str, str]]:
    """The parsed rules, and the stage of each category."""
    rules = RuleSet.parse(text)
    return rules, {name: category.stage for name, category in rules.categories.items()}


@lru_cache(maxsize=1)
def _library(problems: tuple[Problem, ...]) -> ProblemLibrary:
    return ProblemLibrary(problems)
