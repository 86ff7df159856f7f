"""Open a database safely: create it whole, refuse what is not ours, wait for its lock."""

from __future__ import annotations

import logging
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.store import schema
from traceminer.support import config

log = logging.getLogger(__name__)

# Rows hold whole kernels. With DuckDB's default of 122,880 rows, every checkpoint would
# rewrite gigabytes.
_ROW_GROUP_SIZE = 2048
_WRITER_MEMORY = "640MB"
_CATALOG = "traceminer"


class DatabaseBusyError(TraceminerError):
    """Another process holds the database."""


@contextmanager
def connect(
    path: Path, write: bool = False, *, create: bool = False, wait: float | None = None
) -> Iterator[DuckDBPyConnection]:
    """A connection to a database in the current format.

    DuckDB admits one writer or many readers, so hold it no longer than the work needs.
    """
    wait = config.lock_wait() if wait is None else wait
    try:
        if not path.exists() or (path.is_file() and path.stat().st_size == 0):
            if not create:
                raise TraceminerError(
                    f"There is no database at {path}. Make one with `traceminer ingest PATH`, "
                    "or name another with --db."
                )
            _create(path)
        with ExitStack() as stack:
            yield _open_current(path, write, wait, stack)
    except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
        raise TraceminerError(f"{path}: {error}") from error


def _open_current(path: Path, write: bool, wait: float, stack: ExitStack) -> DuckDBPyConnection:
    _require_duckdb_file(path)
    # Read-only first: opening for writing could touch a file that we then refuse.
    reader = stack.enter_context(closing(_attach(path, False, wait)))
    current = schema.is_current(_our_meta(reader, path))
    if current and not write:
        return reader
    reader.close()
    if not write and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        # An old database on read-only storage is upgraded in a copy.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="traceminer-")))
        for part in (path, path.with_name(path.name + ".wal")):
            if part.exists():
                shutil.copyfile(part, scratch / part.name)
        path = scratch / path.name
    writer = stack.enter_context(closing(_attach(path, True, wait)))
    meta = _our_meta(writer, path)
    if not schema.is_current(meta):
        schema.upgrade(writer, int(meta["format_version"]))
    if write:
        return writer
    writer.close()
    return stack.enter_context(closing(_attach(path, False, wait)))


def _create(path: Path) -> None:
    """Build it under another name, so that a kill never leaves half a schema at `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder) / "new.duckdb"
        with closing(_attach(draft, True, 0)) as connection:
            schema.upgrade(connection, 0)
            connection.execute("CHECKPOINT")
        if not path.exists():
            # The log of a deleted database must not be replayed into this one.
            path.with_name(path.name + ".wal").unlink(missing_ok=True)
        with suppress(OSError):
            os.link(draft, path)  # unlike a rename, never replaces one made meanwhile
        if not path.exists() or path.stat().st_size == 0:
            draft.replace(path)


def _require_duckdb_file(path: Path) -> None:
    if path.is_file():
        with path.open("rb") as file:
            if file.read(12)[8:] == b"DUCK":
                return
    raise TraceminerError(f"{path} is not a traceminer database. It was left untouched.")


def _our_meta(connection: DuckDBPyConnection, path: Path) -> dict[str, str]:
    try:
        meta = schema.read_meta(connection)
    except (duckdb.CatalogException, duckdb.BinderException):
        meta = {}
    if meta.get("application") != schema.APPLICATION:
        raise TraceminerError(
            f"{path} is a DuckDB file, but not a traceminer database. It was left untouched."
        )
    if int(meta["format_version"]) > schema.format_version():
        raise TraceminerError(
            f"{path} is in format {meta['format_version']}, from a newer release; this one reads "
            f"up to {schema.format_version()}. Upgrade traceminer. The file was left untouched."
        )
    return meta


def _attach(path: Path, write: bool, wait: float) -> DuckDBPyConnection:
    options = f"ROW_GROUP_SIZE {_ROW_GROUP_SIZE}" if write else "READ_ONLY"
    quoted = str(path.absolute()).replace("'", "''")
    started, told = time.monotonic(), False
    connection = duckdb.connect(config={"temp_directory": f"{path.absolute()}.tmp"})
    connection.execute("SET enable_progress_bar = false")
    if write:
        connection.execute(f"SET memory_limit = '{_WRITER_MEMORY}'")
    while True:
        try:
            connection.execute(f"ATTACH '{quoted}' AS {_CATALOG} ({options}); USE {_CATALOG}")
            return connection
        except duckdb.Error as error:
            waited = time.monotonic() - started
            locked = "could not set lock" in str(error).lower()
            if not locked or waited >= wait:
                connection.close()
                if locked:
                    raise DatabaseBusyError(
                        f"{path} is in use by another process. Try again when it has finished, "
                        f"or wait longer with TRACEMINER_LOCK_WAIT=SECONDS. {error}"
                    ) from error
                raise TraceminerError(f"Can't open {path}: {error}") from error
            if waited > 2 and not told:
                log.warning("Waiting for another process to release %s", path)
                told = True
            time.sleep(0.05)
