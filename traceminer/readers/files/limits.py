"""The limits past which a file is refused. docs/reference/formats.md states them."""

from __future__ import annotations

from dataclasses import dataclass

MIB = 1 << 20
MAX_FILE_BYTES = 512 * MIB  # of one log, after decompression
MAX_EXPANSION = 500  # of an archive that unpacks to more than MAX_FILE_BYTES
MAX_ARCHIVE_MEMBERS = 1_000_000
MAX_ARCHIVE_DEPTH = 4  # archives inside archives
MAX_NESTING = 900  # of JSON values or HTML elements
MAX_LINES = 5_000_000  # of a log that is read line by line; JSON Lines may have more blank ones
MAX_BROKEN_LINES = 200_000  # of JSON Lines; each costs many times more than a whole line
HEAD_BYTES = MIB // 4  # how much of a file is looked at to tell its format
SNIFF_BYTES = 32 * MIB  # how far the first record of a JSON Lines file is looked for


class Unreadable(Exception):
    """A log that cannot be read; the message is the cause."""


class PastLimit(Unreadable):
    """A file that is too large or too deeply nested."""


def too_large() -> PastLimit:
    return PastLimit(f"larger than the limit of {MAX_FILE_BYTES // MIB} MiB for one log")


def too_many_lines() -> PastLimit:
    return PastLimit(f"more than the limit of {MAX_LINES:,} lines for one log")


def too_deep() -> PastLimit:
    return PastLimit(f"nested deeper than the limit of {MAX_NESTING} levels")


@dataclass(slots=True)
class Allowance:
    """How many more bytes an archive, with all the archives in it, may unpack to."""

    left: int

    @classmethod
    def for_archive(cls, packed_bytes: int) -> Allowance:
        return cls(max(MAX_FILE_BYTES, packed_bytes * MAX_EXPANSION))

    def spend(self, count: int) -> None:
        """Deduct `count` bytes, and raise PastLimit if the allowance is exceeded."""
        self.left -= count
        if self.left < 0:
            raise PastLimit(f"unpacks to more than the limit of {MAX_EXPANSION} times its size")
