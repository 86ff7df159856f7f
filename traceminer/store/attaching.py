"""Attach a file to a new DuckDB connection, waiting while another process has it locked."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.store.locations import spill_folder

log = logging.getLogger(__name__)

# Rows hold whole kernels. With DuckDB's default of 122,880 rows, every checkpoint would
# rewrite gigabytes.
_ROW_GROUP_SIZE = 2048
# The oldest DuckDB that pyproject.toml allows must be able to read what the newest writes.
_STORAGE_VERSION = "v1.3.0"
_CATALOG = "traceminer"


class DatabaseBusyError(TraceminerError):
    """Another process or connection holds the database."""


@contextmanager
def attached(
    path: Path, *, write: bool = False, wait: float = 0, new: bool = False
) -> Iterator[DuckDBPyConnection]:
    """A connection to the file as it is, with no check of what it holds."""
    options = f"ROW_GROUP_SIZE {_ROW_GROUP_SIZE}" if write else "READ_ONLY"
    if new:
        options += f", STORAGE_VERSION '{_STORAGE_VERSION}'"
    connection = duckdb.connect(config={"temp_directory": str(spill_folder(path.absolute()))})
    try:
        connection.execute("SET enable_progress_bar = false")
        _attach(connection, path, options, wait)
        yield connection
    finally:
        connection.interrupt()  # after Ctrl-C, closing would wait for the query to end
        connection.close()


def _attach(connection: DuckDBPyConnection, path: Path, options: str, wait: float) -> None:
    quoted = str(path.absolute()).replace("'", "''")
    started, warned = time.monotonic(), False
    while True:
        try:
            connection.execute(f"ATTACH '{quoted}' AS {_CATALOG} ({options}); USE {_CATALOG}")
            return
        except duckdb.Error as error:
            waited = time.monotonic() - started
            if "could not set lock" not in str(error).lower():
                raise TraceminerError(f"Can't open {path}: {error}") from error
            if waited >= wait:
                raise DatabaseBusyError(
                    f"{path} is in use by another process. Try again when it has finished, "
                    f"or wait longer with TRACEMINER_LOCK_WAIT=SECONDS. {error}"
                ) from error
            if waited > 2 and not warned:
                log.warning("Waiting for another process to release %s", path)
                warned = True
            time.sleep(0.05)
