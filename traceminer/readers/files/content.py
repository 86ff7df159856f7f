"""The bytes of one file, decompressed, and read no further than needed."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from traceminer.readers.files import limits, streams
from traceminer.readers.files.folders import Archive, Disk, Folder, TarArchive, ZipArchive

_MAX_LAYERS = 3  # a file may have been compressed twice by mistake


class Content:
    def __init__(self, folder: Folder, path: str, size: int) -> None:
        self.folder, self.path, self.stored_size = folder, path, size
        self.damage: str | None = None
        self._bytes, self._ended, self._layers, self._charged = b"", False, 0, 0

    def start(self, count: int) -> bytes:
        """The first decompressed bytes: at least `count`, unless the file is shorter."""
        while not self._ended and len(self._bytes) <= count:
            self._bytes, size, self.damage = self._read(count)
            self._ended = size <= count
            if self._layers < _MAX_LAYERS and streams.decompressor(io.BytesIO(), self._bytes):
                self._bytes, self._ended, self._layers = b"", False, self._layers + 1
        return self._bytes

    def whole(self) -> bytes:
        """All the decompressed bytes. Raises if they are past the size limit."""
        self.start(limits.HEAD_BYTES)
        if not self._ended and self.is_too_large():
            raise limits.too_large()
        data = self.start(limits.MAX_FILE_BYTES)
        if len(data) > limits.MAX_FILE_BYTES:
            raise limits.too_large()
        return data

    def is_too_large(self) -> bool:
        """Whether it unpacks past the size limit. The bytes are counted without being kept."""
        if self.stored_size > limits.MAX_FILE_BYTES:
            return True
        if self._ended or (not self._layers and isinstance(self.folder, Disk)):
            return False
        return self._read(limits.MAX_FILE_BYTES, keep=False)[1] > limits.MAX_FILE_BYTES

    def open_archive(self) -> Archive | None:
        """The file as an archive, or None if it is neither zip nor tar."""
        head = self.start(limits.HEAD_BYTES)
        is_zip = head.startswith((b"PK\x03\x04", b"PK\x05\x06"))
        if not is_zip and head[257:263] not in (b"ustar\0", b"ustar "):
            return None
        name = self.folder.label(self.path)
        allowance = self.folder.allowance or limits.Allowance.for_archive(self.stored_size)
        if not is_zip:
            with self._stream() as stream:
                return TarArchive(name, allowance, stream)
        in_place = isinstance(self.folder, Disk) and not self._layers
        stream = self.folder.open(self.path) if in_place else io.BytesIO(self.whole())
        try:
            return ZipArchive(name, allowance, stream)
        except Exception as error:  # zipfile has many ways to refuse
            stream.close()
            raise limits.Unreadable(f"the zip archive is cut or damaged: {error}") from None

    def _read(self, count: int, keep: bool = True) -> tuple[bytes, int, str | None]:
        """Read past `count` bytes, and charge any new ones to the enclosing archive's allowance."""
        with self._stream() as stream:
            data, size, damage = streams.read_up_to(stream, count, keep)
        # A tar member's bytes were already charged when the archive was read.
        already_charged = isinstance(self.folder, TarArchive) and not self._layers
        if self.folder.allowance and size > self._charged and not already_charged:
            self.folder.allowance.spend(size - self._charged)
            self._charged = size
        return data, size, damage

    @contextmanager
    def _stream(self) -> Iterator[IO[bytes]]:
        """Open the file through each layer of compression found so far."""
        with ExitStack() as stack:
            stream = stack.enter_context(self.folder.open(self.path))
            for _ in range(self._layers):
                buffered = io.BufferedReader(stream)  # type: ignore[type-var]
                unpacked = streams.decompressor(buffered, buffered.peek(16))
                stream = stack.enter_context(unpacked or buffered)
            yield stream
