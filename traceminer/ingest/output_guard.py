"""Refuse to write an export, bundle or report over a database, a log or a problem."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import NATIVE_SUFFIXES, PROVISIONAL, Transcript
from traceminer.store import files
from traceminer.store.database import connect
from traceminer.store.locations import file_id, is_duckdb_file, side_files
from traceminer.support.config import PathLike

# Problems, kernels, readers, rules and queries. Only `export kernels` writes any of these.
_SOURCE_SUFFIXES = NATIVE_SUFFIXES | {".py", ".toml", ".sql", ".yml", ".yaml"}


def check_output(db: Path, target: Path, inputs: Sequence[PathLike] = ()) -> None:
    """Raise if `target` must not be written. For callers that hold no connection to `db`."""
    if target.is_file() and is_duckdb_file(db):
        with connect(db) as connection:
            OutputGuard(db, connection, inputs).check(target)
    else:
        OutputGuard(db, None, inputs).check(target)


class OutputGuard:
    """Checks output paths against a database, the files it was made from, and `inputs`."""

    def __init__(
        self, db: Path, connection: DuckDBPyConnection | None, inputs: Sequence[PathLike] = ()
    ) -> None:
        self._db, self._inputs = db, inputs
        self._ingested = files.input_paths(connection) if connection else []

    def check(self, target: Path, *, earlier_export: bool = False) -> None:
        """Raise if `target` must not be written. An earlier export may look like a problem."""
        if what := self._protected_as(Path(os.path.realpath(target)), earlier_export):
            raise TraceminerError(
                f"{target} is {what}, and traceminer won't write over it. Choose another path."
            )

    def _protected_as(self, target: Path, earlier_export: bool) -> str | None:
        """Why `target` is protected, as a phrase such as "a log", or None if it may be written."""
        if target == Path(os.path.realpath(self._db)) or file_id(target) in _ids([self._db]):
            return "the database itself"
        if is_duckdb_file(target):
            return "a database"
        if self._is_side_file(target):
            return "part of a database"
        if not target.is_file() or target.stat().st_size == 0:
            return None
        if not earlier_export and _is_bundle_or_fixes(target):
            return None
        if file_id(target) in self._input_ids:
            return "a log or problem that traceminer reads"
        if earlier_export:
            return None
        if target.suffix in _SOURCE_SUFFIXES or _is_part_of_a_problem(target):
            return "a problem or other source file"
        return "a log" if _is_log(target) else None

    def _is_side_file(self, target: Path) -> bool:
        """Whether `target` is, or is inside, a file or folder kept beside any database."""
        ours = side_files(self._db)
        if file_id(target) in _ids(ours):
            return True
        real, suffixes = {os.path.realpath(path) for path in ours}, {path.suffix for path in ours}
        return any(
            str(path) in real or (path.suffix in suffixes and is_duckdb_file(path.with_suffix("")))
            for path in (target, *target.parents)
        )

    @cached_property
    def _input_ids(self) -> set[tuple[int, int]]:
        return _ids([*self._ingested, *self._inputs])


def _ids(paths: Iterable[PathLike]) -> set[tuple[int, int]]:
    """The (device, inode) of each path that exists."""
    return {found for path in paths if (found := file_id(os.fspath(path)))}


def _is_bundle_or_fixes(file: Path) -> bool:
    """Whether `file` is a bundle or an export of fixes, which a reader might take for a log."""
    try:
        with zipfile.ZipFile(file) as archive:
            return {"__main__.py", "jobs.jsonl"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        with file.open("rb") as stream:
            first = stream.readline(1 << 24)
    return all(key in first for key in (b'"finding_id": ', b'"failed_code": ', b'"fixed_code": '))


def _is_part_of_a_problem(file: Path) -> bool:
    """Whether `file` is a problem, or one of the files of a problem that is a folder."""
    from traceminer.kernels.problems import ProblemReader

    for place in (file, file.parent):
        with suppress(TraceminerError, OSError):  # malformed, so no problem that could be used
            found = ProblemReader().recognise(place)
            if found and (place == file or file.name in found[1].files):
                return True
    return False


def _is_log(file: Path) -> bool:
    """Whether a built-in reader recognises `file`.

    A table of bare verdicts does not count, as it may be an earlier query's output.
    """
    from traceminer.readers import load_readers, read_file
    from traceminer.readers.logfile import Notice, Superseded

    return any(
        item.format != "table" or item.fidelity != PROVISIONAL
        if isinstance(item, Transcript)
        else isinstance(item, Superseded) or (item.kind == "record" and type(item) is not Notice)
        for item in read_file(file, load_readers(()))
    )
