"""Read a file with the first reader that matches it. An error skips only that file."""

from __future__ import annotations

import hashlib
import os
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from traceminer.core.model import Skip, Transcript, content_id
from traceminer.readers.agents.roles import defines_entry
from traceminer.readers.files import limits
from traceminer.readers.files.folders import Archive, Disk
from traceminer.readers.files.walk import TOOL_FOLDERS
from traceminer.readers.logfile import LogFile
from traceminer.readers.registry import Reader
from traceminer.readers.sanitize import sanitize, sanitize_skip

_LOG_ENDINGS = (".json", ".jsonl", ".ndjson", ".eval")


class Reading:
    """The transcripts and skips of one file on disk. Iterating is lazy and never raises.

    Afterwards, `companions` holds the other paths that were read, listed or looked for, and
    `digest` is a hash of the bytes that were read.
    """

    def __init__(self, path: Path, readers: Sequence[Reader]) -> None:
        self.path = path
        self.companions: list[Path] = []
        self.digest = ""
        self._readers = readers
        self._hash = hashlib.sha256()

    def __iter__(self) -> Iterator[Transcript | Skip]:
        disk, location = Disk(), Path(os.path.abspath(self.path)).as_posix()
        self._hash = hashlib.sha256()
        size = disk.size(location)
        if size is None:
            yield Skip(disk.label(location), "missing, or not a regular file", kind="file")
        else:
            for item in self._guarded(LogFile(disk, location, size), "", 0):
                yield item if isinstance(item, Transcript) else sanitize_skip(item)
        self.companions = [Path(path) for path in disk.asked if path != location]
        self.digest = self._hash.hexdigest()

    def _guarded(self, log: LogFile, member: str, depth: int) -> Iterator[Transcript | Skip]:
        """Read one file or archive member, turning any exception into a `Skip`."""
        try:
            yield from self._read(log, member, depth)
        except (Exception, SystemExit) as error:  # a user's reader may raise anything
            yield Skip(log.path, _cause(error), kind="file")
        finally:
            if archive := log.__dict__.get("_archive"):
                archive.close()
        yield from log._take_skips()
        self._hash.update(log._hash.digest())

    def _read(self, log: LogFile, member: str, depth: int) -> Iterator[Transcript | Skip]:
        """Read with the first reader that matches, or else member by member if it is an archive."""
        archive = log._archive
        if archive and depth >= limits.MAX_ARCHIVE_DEPTH:
            raise limits.PastLimit(
                f"archives are nested deeper than the limit of {limits.MAX_ARCHIVE_DEPTH}"
            )
        trouble = None
        for reader in self._readers:
            try:
                matched = reader.matches(log)
            except (limits.Unreadable, OSError):
                raise
            except Exception as error:  # it must not hide the file from the other readers
                trouble = trouble or f"{reader.name}.matches: {_cause(error)}"
                continue
            if matched:
                yield from _transcripts(reader, log, member)
                return
        log._take_skips()
        if archive:
            yield from self._members(archive, member, depth)
        elif trouble and log.looks_like_json:
            yield Skip(log.path, trouble, kind="file")
        else:
            yield _unrecognised(log)

    def _members(self, archive: Archive, outer: str, depth: int) -> Iterator[Transcript | Skip]:
        """Read each file in an archive. Unrelated files are listed only if it also holds logs."""
        unrelated, holds_logs = [], False
        for name, size in sorted(archive.sizes.items()):
            if not TOOL_FOLDERS.isdisjoint(name.split("/")):
                continue
            for item in self._guarded(LogFile(archive, name, size), f"{outer}{name}!", depth + 1):
                if isinstance(item, Skip) and item.kind == "unrelated":
                    unrelated.append(item)
                else:
                    holds_logs = True
                    yield item
            if archive.allowance:
                archive.allowance.spend(0)  # once it is spent, the rest is refused as one
        if archive.damage:
            yield Skip(archive.name, archive.damage, kind="record" if holds_logs else "file")
        if holds_logs:
            yield from unrelated
        elif not archive.damage:
            yield Skip(archive.name, "an archive with no logs in it", kind="unrelated")


def read_file(path: Path, readers: Sequence[Reader]) -> Reading:
    """Read one file, which may be compressed or an archive, with the first reader that fits."""
    return Reading(path, readers)


def _transcripts(reader: Reader, log: LogFile, member: str) -> Iterator[Transcript | Skip]:
    """The reader's transcripts and skips, with each transcript's path, key and identity set."""
    keys: Counter[str] = Counter()
    nothing = True
    for item in reader.read(log):
        nothing = False
        if isinstance(item, Skip):
            yield item
            continue
        if not isinstance(item, Transcript):
            raise limits.Unreadable(f"{reader.name} gave a {type(item).__name__}, not a Transcript")
        sanitize(item)
        keys[item.key] += 1
        key = item.key if keys[item.key] == 1 else f"{item.key}#{keys[item.key]}"
        # A copy counts once, whether it is loose, compressed or in an archive.
        if not item.identity:
            names = map(str, (reader.name, item.run, item.problem, key))
            item.identity = content_id(log._hash.hexdigest(), *names)
        item.path, item.format, item.key = log.path, reader.name, member + key
        yield item
    if nothing:
        cause = f"a {reader.name} log with no transcript in it"
        yield Skip(log.path, cause, kind="file" if log._skips else "unrelated")


def _unrecognised(log: LogFile) -> Skip:
    """The `Skip` that says why no reader matched this file."""
    named_like_a_log = log.name.endswith(_LOG_ENDINGS)
    if named_like_a_log and log._content.is_too_large():
        raise limits.too_large()
    if log._content.damage:
        return Skip(log.path, log._content.damage, kind="file")
    if not log.looks_like_json or log.name.endswith((".py", ".ipynb")):
        return Skip(log.path, "not a log" if log.head.strip() else "empty", kind="unrelated")
    opened, closed = (sum(map(log.head.count, marks)) for marks in ("[{", "]}"))
    if named_like_a_log and opened - closed > limits.MAX_NESTING:
        raise limits.too_deep()
    cause = "JSON in no known format; --field maps a table, and --reader adds a format"
    holds_kernels = named_like_a_log and defines_entry(log.head)
    return Skip(log.path, cause, kind="file" if holds_kernels else "unrelated")


def _cause(error: BaseException) -> str:
    """An exception as a message for the user. An unexpected one names its file and line."""
    if isinstance(error, limits.Unreadable):
        return str(error)
    if isinstance(error, RecursionError):
        return str(limits.too_deep())
    if isinstance(error, OSError):
        return error.strerror or str(error)
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in frames if frame.filename != __file__), frames[-1])
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
