"""Find the files under the user's paths, without opening any log."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from traceminer.core.model import Skip

TOOL_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".venv", ".tox", ".nox", ".hypothesis", ".ipynb_checkpoints"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", "__pycache__", "__MACOSX"}
    | {"node_modules", "site-packages"}
)
REPORT_MANIFEST = ".traceminer-report"  # lists the files that a report wrote in its folder
_ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_DATABASE_ENDINGS = tuple(
    f".duckdb{suffix}" for suffix in ("", ".wal", ".lock", ".tmp", ".pending", ".verdicts")
)


def discover(paths: Sequence[Path]) -> Iterator[Path | Skip]:
    """Every regular file under `paths`, once, in sorted order.

    Links are followed last, so that a file is known by its own name where it has one.
    """
    seen: set[tuple[int, int] | str] = set()
    roots = [os.path.abspath(path) for path in paths]
    pending, links = roots[::-1], list[str]()
    report_files: set[str] = set()
    while pending or links:
        if not pending:
            pending, links = links[::-1], []
        path = pending.pop()
        try:
            status = os.stat(path)
            identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
            if identity in seen:
                continue
            seen.add(identity)
            if stat.S_ISDIR(status.st_mode):
                entries = _entries(path)
                names = {entry.name for entry in entries}
                if names & _ENVIRONMENT_MARKERS and path not in roots:
                    cause = "a Python environment; name it as a PATH to read logs inside it"
                    yield Skip(printable(path), cause, kind="unrelated")
                    continue
                if REPORT_MANIFEST in names:
                    report_files |= _report_files(path)
                entries = [entry for entry in entries if entry.path not in report_files]
                pending += [entry.path for entry in reversed(entries) if not entry.is_symlink()]
                links += [entry.path for entry in entries if entry.is_symlink()]
            elif stat.S_ISREG(status.st_mode):
                yield Path(path)
            else:
                named = path in roots
                cause = "not a regular file"
                yield Skip(printable(path), cause, kind="file" if named else "unrelated")
        except OSError as error:
            cause = error.strerror or str(error)
            if os.path.islink(path):
                cause = f"a broken link: {cause}"
            yield Skip(printable(path), cause, kind="file")


def _report_files(folder: str) -> set[str]:
    """What a report wrote in `folder`. Anything else there is the user's, and may be a log."""
    names = [REPORT_MANIFEST]
    with suppress(OSError):
        if (manifest := Path(folder, REPORT_MANIFEST)).is_file():
            names += manifest.read_text("utf-8", "replace").splitlines()
    return {os.path.normpath(os.path.join(folder, name)) for name in names}


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """A folder's entries in order of name, without tools' folders and database files."""
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    return [
        entry
        for entry in entries
        if entry.name not in TOOL_FOLDERS and not entry.name.endswith(_DATABASE_ENDINGS)
    ]


def printable(path: str) -> str:
    """`path` as valid text: a file name may hold bytes that are not UTF-8."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")
