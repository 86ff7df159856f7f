"""A file as a reader sees it."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

from traceminer.core.model import Skip
from traceminer.readers.files import decoding, jsontext, limits, streams
from traceminer.readers.files.content import Content
from traceminer.readers.files.folders import Archive, Disk, Folder
from traceminer.readers.values import as_dicts

_OPENING_RECORDS = 40
_MAX_LISTED_SKIPS = 10_000
_MAX_NOTE_LINES = 200
_JSON_START = re.compile(r'^[^\S\n]{0,16}[\[{]\s*+[\[{"]', re.M)
_SOURCE_CODE = re.compile(r"^(?:import \w|from \S+ import |(?:def|class) \w+\()|= ?[\[({]$", re.M)


class Superseded(Skip):
    """A log whose run is now read from another file, so that its own earlier rows must go."""


class Notice(Skip):
    """Something for the user to know about how a file was read. Nothing was left out."""


class LogFile:
    """One file, on disk or in an archive, already decompressed and decoded.

    `head`, `has_keys` and `opening_records` read only its start, and are for `matches`.
    """

    def __init__(self, folder: Folder, location: str, size: int, owner: LogFile | None = None):
        self.path = folder.label(location)
        self.is_whole = True  # False once its end is found to be cut off
        self._folder, self._location = folder, location
        self._content = Content(folder, location, size)
        self._owner = owner or self  # for a sibling or member, the log that asked for it
        self._skips: list[Skip] = []
        self._unlisted = 0
        self._hash = hashlib.sha256()
        self._opening: list[dict[str, Any]] = []
        self._opening_source: Iterator[dict[str, Any]] | None = None

    @property
    def name(self) -> str:
        """The file's name, less any `.gz`."""
        return streams.COMPRESSED_ENDING.sub("", posixpath.basename(self._location))

    @property
    def folders(self) -> tuple[str, ...]:
        """The names of the folders around it, the nearest last. An archive counts as one."""
        path = re.sub(r"(?:\.zip|\.tgz|\.tar(?:\.\w+)?)!", "/", self.path)
        return PurePosixPath(path).parts[:-1]

    @property
    def disk_path(self) -> Path | None:
        """The file's path on disk, or None if it is compressed or in an archive."""
        plain = isinstance(self._folder, Disk) and not streams.COMPRESSED_ENDING.search(self.path)
        return Path(self._location) if plain else None

    def is_larger_than(self, size: int) -> bool:
        """Whether it has more bytes than this, once decompressed."""
        return self._content.stored_size > size or len(self._content.start(size)) > size

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Its decompressed bytes as a stream, to which no size limit applies."""
        self._content.start(0)
        return self._content._stream()

    @cached_property
    def head(self) -> str:
        """The first 256 KiB as text; empty for an archive."""
        return decoding.to_text(self._head_bytes)

    def has_keys(self, *keys: str) -> bool:
        """Whether the head is JSON with all of these keys, at any depth."""
        return self.looks_like_json and all(
            re.search(rf'"{re.escape(key)}"\s*+:', self.head) for key in keys
        )

    @cached_property
    def looks_like_json(self) -> bool:
        """Whether JSON starts in the head, after no more than a note or a few cut lines."""
        if self._head_bytes.startswith(b'{"'):
            return True
        start = _JSON_START.search(self.head)
        if start is None or self.head.count("\n", 0, start.start()) > _MAX_NOTE_LINES:
            return False
        return not _SOURCE_CODE.search(self.head, 0, start.start())

    def opening_records(self) -> Iterator[dict[str, Any]]:
        """The first few objects of a JSON Lines file."""
        if self._opening_source is None:
            self._opening_source = islice(self._sniff_records(), _OPENING_RECORDS)
        yield from self._opening[:]
        for record in self._opening_source:
            self._opening.append(record)
            yield record

    def text(self) -> str:
        """The whole file as text."""
        if self._data.count(b"\n") > limits.MAX_LINES:
            raise limits.too_many_lines()
        return decoding.to_text(self._data)

    def json(self, report: jsontext.Report | None = None) -> Any:
        """The file as one JSON value; of a cut file, the whole records before the cut."""
        return jsontext.document(self._data, report)[0] if report else self._document

    @property
    def holds_one_object(self) -> bool:
        return not self.is_json_lines and isinstance(self._document, dict)

    def json_documents(self) -> Iterator[dict[str, Any]]:
        """The one object in the file, or each of those in a list or on a line of its own."""
        if self.is_json_lines:
            return (record for _, record in self.json_lines())
        return iter(as_dicts(self._document))

    def json_values(self, report: jsontext.Report | None = None) -> Iterator[tuple[int, Any]]:
        """Each top-level value with its line number, whether the file holds one or many."""
        return jsontext.records(self._data, report or self.skip)

    def json_lines(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each object with its line number. Other lines are reported as skipped."""
        for number, value in self.json_values():
            for record in value if isinstance(value, list) else (value,):
                if isinstance(record, dict):
                    yield number, record
                else:
                    self.skip("not a JSON object", number)

    def sibling(self, name: str) -> LogFile | None:
        """The file at a path relative to this one's folder, gzipped or not, if it is there.

        Ingest reads the log again when such a file changes or appears.
        """
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self._location), name))
        for candidate in (path, path + ".gz"):
            if (size := self._folder.size(candidate)) is not None:
                return LogFile(self._folder, candidate, size, self._owner)
        return None

    def sibling_text(self, name: str) -> str | None:
        """The text of a sibling. One that cannot be read is reported, and gives None."""
        sibling = self.sibling(name)
        try:
            return sibling.text() if sibling else None
        except (OSError, limits.Unreadable) as error:
            self.skip(f"{name}: {error}")
            return None

    def sibling_json(self, name: str) -> Any:
        """The JSON in a sibling. One that is not whole is reported, and gives None."""
        sibling = self.sibling(name)
        try:
            return sibling.json() if sibling and sibling.json() and sibling.is_whole else None
        except (OSError, limits.Unreadable) as error:
            self.skip(f"{name}: {error}")
            return None

    def sibling_names(self, folder: str = "") -> list[str]:
        """The names in this file's folder, or in one relative to it, less any `.gz`."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(self._location), folder))
        names = self._folder.listing("" if path == "." else path)
        return list(dict.fromkeys(name.removesuffix(".gz") for name in names))

    def member_names(self) -> list[str]:
        """The files inside, if this is a zip or tar archive."""
        return list(self._archive.sizes) if self._archive else []

    def member(self, name: str) -> LogFile | None:
        """The file of this name inside this archive, or None."""
        size = self._archive.size(name) if self._archive else None
        if self._archive is None or size is None:
            return None
        return LogFile(self._archive, name, size, self._owner)

    def skip(self, cause: str, line: int | None = None) -> None:
        """Report a part of the file that is left out."""
        if len(self._owner._skips) < _MAX_LISTED_SKIPS:
            self._owner._skips.append(Skip(self.path, cause, line))
        else:
            self._owner._unlisted += 1

    def _take_skips(self) -> list[Skip]:
        """Return the skips reported so far, and clear them."""
        skips, self._skips = self._skips, []
        if self._unlisted:
            skips.append(Skip(self.path, f"{self._unlisted:,} more records were left out"))
            self._unlisted = 0
        return skips

    @cached_property
    def _archive(self) -> Archive | None:
        return self._content.open_archive()

    @cached_property
    def _head_bytes(self) -> bytes:
        if self._archive:
            return b""
        return decoding.to_utf8(self._content.start(limits.HEAD_BYTES)[: limits.HEAD_BYTES])

    @cached_property
    def _data(self) -> bytes:
        """The whole file, recoded by `to_utf8`. Reading adds it to the hash and reports damage."""
        data = self._content.whole()
        self._owner._hash.update(b"%d:" % len(data))
        self._owner._hash.update(data)
        if self._content.damage:
            self.is_whole = False
            self.skip(self._content.damage)
        return decoding.to_utf8(data)

    @cached_property
    def _document(self) -> Any:
        value, whole = jsontext.document(self._data, self.skip)
        self.is_whole = self.is_whole and whole
        return value

    @cached_property
    def is_json_lines(self) -> bool:
        return jsontext.is_one_to_a_line(self._data)

    def _sniff_records(self) -> Iterator[dict[str, Any]]:
        """The JSON objects in the head, then those in a longer prefix, which repeats them."""
        if not self.looks_like_json:
            return
        yield from _objects(self._head_bytes)
        if len(self._content.start(0)) > limits.HEAD_BYTES:  # the first record may be longer
            yield from _objects(decoding.to_utf8(self._content.start(limits.SNIFF_BYTES)))


def _objects(data: bytes) -> Iterator[dict[str, Any]]:
    """The JSON objects in `data`, including those in lists. Broken lines are ignored."""
    for _, value in jsontext.records(data, lambda cause, line: None):
        for item in value if isinstance(value, list) else (value,):
            yield from as_dicts(item)
