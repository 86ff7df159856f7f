"""Where a log and its neighbours are: on disk, or in an archive that is never unpacked."""

from __future__ import annotations

import io
import os
import posixpath
import stat
import struct
import tarfile
import tempfile
import zipfile
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import IO

from traceminer.readers.files import limits, streams
from traceminer.readers.files.walk import printable

_ZIP_READ_RAW = (zipfile.ZIP_BZIP2, 93)  # zipfile bounds no bzip2 output, and lacks Zstandard
_MAX_LINK_HOPS = 8


class Folder(ABC):
    """Files by path. `allowance` is None on disk, where nothing is unpacked."""

    allowance: limits.Allowance | None = None

    @abstractmethod
    def size(self, path: str) -> int | None:
        """The size of a regular file, or None where there is none."""

    @abstractmethod
    def open(self, path: str) -> IO[bytes]: ...

    @abstractmethod
    def listing(self, path: str) -> list[str]: ...

    @abstractmethod
    def label(self, path: str) -> str:
        """The path as users see it."""


class Disk(Folder):
    """The file system. It notes each path that a reader asks about."""

    def __init__(self) -> None:
        self.asked: dict[str, None] = {}

    def size(self, path: str) -> int | None:
        try:
            status = os.stat(path)
        except ValueError:  # no file can have this name
            return None
        except OSError:
            status = None
        self.asked[path] = None
        return status.st_size if status and stat.S_ISREG(status.st_mode) else None

    def open(self, path: str) -> IO[bytes]:
        return open(path, "rb")

    def listing(self, path: str) -> list[str]:
        self.asked[path] = None
        try:
            return sorted(os.listdir(path))
        except OSError:
            return []

    def label(self, path: str) -> str:
        return printable(path)


class Archive(Folder):
    """Members by their normalised names. A link leads only to another member."""

    def __init__(self, name: str, allowance: limits.Allowance) -> None:
        self.name = name
        self.allowance = allowance
        self.sizes: dict[str, int] = {}
        self.links: dict[str, str] = {}
        self.damage: str | None = None
        self._children: dict[str, set[str]] = defaultdict(set)

    @abstractmethod
    def close(self) -> None: ...

    def size(self, path: str) -> int | None:
        return self.sizes.get(self._target(path))

    def listing(self, path: str) -> list[str]:
        return sorted(self._children.get(path, ()))

    def label(self, path: str) -> str:
        return f"{self.name}!{path}"

    def _add(self, name: str) -> str:
        """List a member in its folder and return its normalised path. Raises if too many."""
        if len(self.sizes) + len(self.links) >= limits.MAX_ARCHIVE_MEMBERS:
            raise limits.PastLimit(f"more than the limit of {limits.MAX_ARCHIVE_MEMBERS:,} members")
        path = posixpath.normpath(name.replace("\\", "/"))
        folder, base = posixpath.split(path)
        self._children[folder].add(base)
        return path

    def _link(self, path: str, target: str) -> None:
        self.links[path] = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))

    def _target(self, path: str) -> str:
        """The member that `path` leads to, after following links."""
        for _ in range(_MAX_LINK_HOPS):
            path = self.links.get(path, path)
        return path


class ZipArchive(Archive):
    def __init__(self, name: str, allowance: limits.Allowance, stream: IO[bytes]) -> None:
        super().__init__(name, allowance)
        self._stream = stream
        self._zip = zipfile.ZipFile(stream)
        self._members: dict[str, zipfile.ZipInfo] = {}
        for member in self._zip.infolist():
            if member.is_dir():
                continue
            path = self._add(member.filename)
            if stat.S_ISLNK(member.external_attr >> 16):
                with self._zip.open(member) as link:
                    self._link(path, link.read(4096).decode(errors="replace"))
            else:  # of two members with one name, the later replaces the earlier
                self._members[path], self.sizes[path] = member, member.file_size

    def open(self, path: str) -> IO[bytes]:
        member = self._members[self._target(path)]
        if member.flag_bits & 1:
            raise limits.Unreadable("encrypted")
        if member.compress_type not in _ZIP_READ_RAW:
            return self._zip.open(member)
        if member.compress_size > limits.MAX_FILE_BYTES:
            raise limits.too_large()
        self._stream.seek(member.header_offset + 26)
        self._stream.seek(sum(struct.unpack("<HH", self._stream.read(4))), os.SEEK_CUR)
        packed = self._stream.read(member.compress_size)
        return streams.decompressor(io.BytesIO(packed), packed) or io.BytesIO()

    def close(self) -> None:
        self._zip.close()
        self._stream.close()


class TarArchive(Archive):
    """A tar archive, read once from start to end into an anonymous temporary file."""

    def __init__(self, name: str, allowance: limits.Allowance, stream: IO[bytes]) -> None:
        super().__init__(name, allowance)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._spans: dict[str, tuple[int, int]] = {}
        source = _Forward(stream, allowance)
        try:
            with tarfile.TarFile(fileobj=source, errors="replace") as tar:  # type: ignore[arg-type]
                while (member := tar.next()) is not None:
                    self._take(member, source)
        except limits.PastLimit:
            self.close()
            raise
        except Exception as error:  # each decompressor has errors of its own
            self.damage = f"the archive is cut or damaged: {error}"

    def _take(self, member: tarfile.TarInfo, source: _Forward) -> None:
        """Index one member, and copy its bytes to the temporary file."""
        if member.issym():
            self._link(self._add(member.name), member.linkname)
        elif member.islnk():
            self.links[self._add(member.name)] = posixpath.normpath(member.linkname)
        elif member.isreg() and not member.issparse():
            path, start = self._add(member.name), self._spool.tell()
            # Of a member that is too large, the head is enough to say whether it is a log.
            left = member.size if member.size <= limits.MAX_FILE_BYTES else limits.HEAD_BYTES + 1
            while left and (chunk := source.read(min(left, limits.MIB))):
                left -= self._spool.write(chunk)
            self._spans[path], self.sizes[path] = (start, self._spool.tell() - start), member.size

    def open(self, path: str) -> IO[bytes]:
        self._spool.flush()
        return io.BufferedReader(_Span(self._spool, *self._spans[self._target(path)]))

    def close(self) -> None:
        self._spool.close()


class _Forward:
    """A forward-only stream for tarfile, which charges each byte to the archive's allowance."""

    def __init__(self, stream: IO[bytes], allowance: limits.Allowance) -> None:
        self._stream, self._allowance, self._position = stream, allowance, 0

    def read(self, count: int) -> bytes:
        if not 0 <= count <= limits.MIB:
            raise limits.PastLimit("a tar header is larger than the limit of 1 MiB")
        data = self._stream.read(count)
        self._allowance.spend(len(data))
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        if position - self._position > self._allowance.left:
            self._allowance.spend(position - self._position)
        while self._position < position and self.read(min(position - self._position, limits.MIB)):
            pass


class _Span(io.RawIOBase):
    """A read-only view of a byte range of another file."""

    def __init__(self, file: IO[bytes], start: int, size: int) -> None:
        self._file, self._position, self._end = file, start, start + size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._file.seek(self._position)
        data = self._file.read(min(len(buffer), self._end - self._position))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
