"""Writes the report's folder. A manifest lists the report's files, and no others are touched."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.readers.files.walk import REPORT_MANIFEST as MANIFEST

_PARTIAL = ".traceminer-report.partial"
_HEADER = "# Files written by traceminer. The next report replaces or removes these and no others."
_SUBFOLDERS = (
    "assets", "categories", "comparisons", "models", "problems", "runs", "search", "transcripts",
)  # fmt: skip
# An edited manifest must not be able to name a file elsewhere.
_OUR_NAME = re.compile(rf"(?:{'|'.join(_SUBFOLDERS)})/[\w-]+\.(?:html|css|js|svg)|[\w-]+\.html")


class ReportFolder:
    """Writes the files that `claimed` reserved, and counts them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.written = 0
        self.unchanged = 0
        self.removed = 0

    def write(self, name: str, data: bytes) -> None:
        if self._replace(name, data):
            self.written += 1
        else:
            self.unchanged += 1

    def claim(self, names: set[str]) -> None:
        """Reserve `names` in the manifest, and remove the earlier report's other files."""
        earlier = self._listed()
        self._refuse_foreign_files(names - earlier)
        # A name is listed before its file exists and until it is gone, so a kill orphans nothing.
        self._list(earlier | names)
        for name in earlier - names:
            with suppress(FileNotFoundError):
                (self.root / name).unlink()
                self.removed += 1
        self._list(names)
        needed = {name.partition("/")[0] for name in names}
        for subfolder in _SUBFOLDERS:
            if subfolder in needed:
                (self.root / subfolder).mkdir(exist_ok=True)
            elif any(name.startswith(f"{subfolder}/") for name in earlier):
                with suppress(OSError):  # the user keeps something there
                    (self.root / subfolder).rmdir()

    def _listed(self) -> set[str]:
        """The file names in the manifest, ignoring any that a report could not have written."""
        try:
            lines = (self.root / MANIFEST).read_text("utf-8", "replace").splitlines()
        except FileNotFoundError:
            return set()
        return {line for line in lines if _OUR_NAME.fullmatch(line)}

    def _list(self, names: set[str]) -> None:
        """Rewrite the manifest to hold exactly `names`."""
        self._replace(MANIFEST, "\n".join([_HEADER, *sorted(names), ""]).encode(), durable=True)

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


@contextmanager
def claimed(root: Path, names: Iterable[str]) -> Iterator[ReportFolder]:
    """Reserve `names` in `root`, and remove what else an earlier report wrote there."""
    if root.exists() and not root.is_dir():
        raise TraceminerError(f"{root} is a file. The report needs a folder; name one with --out.")
    try:
        root.mkdir(parents=True, exist_ok=True)
        with _locked(root):
            (root / _PARTIAL).unlink(missing_ok=True)
            try:
                folder = ReportFolder(root)
                folder.claim(set(names))
                yield folder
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
