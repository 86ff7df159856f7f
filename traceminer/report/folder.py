"""Writes the report's folder. A manifest lists the report's files, and no others are touched."""

from __future__ import annotations

import filecmp
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from traceminer.core.exceptions import TraceminerError

MANIFEST = ".traceminer-report"  # ingest passes over the files that it lists
STAMP = ".traceminer-report.stamp"
_PARTIAL = ".traceminer-report.partial"
_HEADER = "# Files written by traceminer. The next report replaces or removes these and no others."
_SUBFOLDERS = (
    "assets", "categories", "comparisons", "models", "problems", "runs", "search", "transcripts",
)  # fmt: skip
# An edited manifest must not be able to name a file elsewhere.
_OUR_NAME = re.compile(rf"(?:{'|'.join(_SUBFOLDERS)})/[\w-]+\.(?:html|css|js|svg)|[\w-]+\.html")


class ReportFolder:
    """Writes the files that were reserved in the manifest, and counts them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.listed = self._read_manifest()
        self.written = 0
        self.unchanged = 0
        self.removed = 0

    def write(self, name: str, data: bytes) -> None:
        if self._replace(name, data):
            self.written += 1
        else:
            self.unchanged += 1

    def write_parts(self, name: str, parts: Iterable[bytes]) -> None:
        """Like `write`, for a file that may be too large to hold in memory."""
        path, partial = self.root / name, self.root / _PARTIAL
        with partial.open("xb") as file:
            file.writelines(parts)
        filecmp.clear_cache()
        if path.exists() and filecmp.cmp(partial, path, shallow=False):
            partial.unlink()
            self.unchanged += 1
        else:
            partial.replace(path)
            self.written += 1

    def reserve(self, names: set[str]) -> None:
        """List `names` in the manifest.

        A name is listed before its file exists and until it is gone, so a kill orphans nothing.
        """
        self._refuse_foreign_files(names - self.listed)
        for leftover in (STAMP, _PARTIAL):
            (self.root / leftover).unlink(missing_ok=True)
        self._list(self.listed | names)
        for subfolder in _subfolders(names):
            (self.root / subfolder).mkdir(exist_ok=True)

    def remove_all_but(self, names: set[str]) -> None:
        """Remove the other files that the manifest lists."""
        for name in self.listed - names:
            with suppress(FileNotFoundError):
                (self.root / name).unlink()
                self.removed += 1
        for subfolder in _subfolders(self.listed) - _subfolders(names):
            with suppress(OSError):  # the user keeps something there
                (self.root / subfolder).rmdir()
        self._list(names)

    def _read_manifest(self) -> set[str]:
        """The file names in the manifest, ignoring any that a report could not have written."""
        try:
            lines = (self.root / MANIFEST).read_text("utf-8", "replace").splitlines()
        except FileNotFoundError:
            return set()
        return {line for line in lines if _OUR_NAME.fullmatch(line)}

    def _list(self, names: set[str]) -> None:
        """Rewrite the manifest to hold exactly `names`."""
        self._replace(
            MANIFEST, "\n".join([_HEADER, STAMP, *sorted(names), ""]).encode(), durable=True
        )
        self.listed = set(names)

    def _refuse_foreign_files(self, new_names: set[str]) -> None:
        """Raise if one of these names belongs to a file that no report wrote."""
        taken = sorted(name for name in new_names if os.path.lexists(self.root / name))
        if taken:
            others = f" (and {len(taken) - 1} more)" if len(taken) > 1 else ""
            raise TraceminerError(
                f"{self.root / taken[0]}{others} was not written by traceminer, and the report "
                "would replace it. Move it, or choose another folder with --out."
            )

    def _replace(self, name: str, data: bytes, *, durable: bool = False) -> bool:
        """Write a file atomically. Returns False if it already held `data`."""
        path = self.root / name
        with suppress(FileNotFoundError):
            if path.stat().st_size == len(data) and path.read_bytes() == data:
                return False
        partial = self.root / _PARTIAL
        with partial.open("xb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
        return True


def _subfolders(names: set[str]) -> set[str]:
    return {name.partition("/")[0] for name in names if "/" in name}


@contextmanager
def opened(root: Path) -> Iterator[ReportFolder]:
    """The folder `root`, made if need be, and locked against other reports."""
    if root.exists() and not root.is_dir():
        raise TraceminerError(f"{root} is a file. The report needs a folder; name one with --out.")
    try:
        root.mkdir(parents=True, exist_ok=True)
        with _locked(root):
            try:
                yield ReportFolder(root)
            finally:
                (root / _PARTIAL).unlink(missing_ok=True)
    except OSError as error:
        place = error.filename2 or error.filename or root
        raise TraceminerError(
            f"Could not write the report at {place}: {error.strerror or error}. "
            "Fix that, and run the same command again."
        ) from error


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Lock the folder where the system allows it. Raises if another report holds the lock."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(root, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TraceminerError(f"Another report is being written to {root}.") from None
        except OSError:
            pass  # some network file systems have no locks
        yield
    finally:
        os.close(descriptor)
