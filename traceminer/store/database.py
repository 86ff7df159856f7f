"""Open a database safely: create it whole, refuse what is not ours, and never break a lock."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.store import damage, schema
from traceminer.store.attaching import DatabaseBusyError as DatabaseBusyError
from traceminer.store.attaching import attached
from traceminer.store.locations import is_duckdb_file, open_descriptor, write_ahead_log
from traceminer.support import config

_WRITER_MEMORY = "640MB"
_LARGE_ROWS = "large_rows"  # in `meta`, once the database holds rows too large for that limit
_COPY_PROGRAM = "import shutil, sys; shutil.copyfile(*sys.argv[1:])"

# File locks do not keep one process's threads apart, so they take turns at each database.
_thread_locks: dict[str, threading.RLock] = {}


@contextmanager
def connect(
    path: Path, write: bool = False, *, create: bool = False, wait: float | None = None
) -> Iterator[DuckDBPyConnection]:
    """A connection to a database in the current format.

    DuckDB admits one writer or many readers, so hold it no longer than the work needs.
    """
    wait = config.lock_wait() if wait is None else wait
    with _safe_path(path, write, wait) as safe, _plain_errors(path, safe), ExitStack() as stack:
        if not safe.exists() or (safe.is_file() and safe.stat().st_size == 0):
            if not create:
                raise TraceminerError(
                    f"There is no database at {path}. Make one with `traceminer ingest PATH`, "
                    "or name another with --db."
                )
            _create(safe)
        yield _open_current(safe, write, wait, stack)


@contextmanager
def connect_unchanged(path: Path) -> Iterator[DuckDBPyConnection]:
    """A read-only connection that upgrades nothing, for saving rows from a damaged database."""
    wait = config.lock_wait()
    with (
        _safe_path(path, False, wait) as safe,
        _plain_errors(path, safe),
        attached(safe, wait=wait) as connection,
    ):
        yield connection


def allow_large_rows(connection: DuckDBPyConnection) -> None:
    """Lift the writer's memory limit, for later writers too: checkpoints load such rows again."""
    connection.execute("RESET memory_limit")
    schema.write_meta(connection, **{_LARGE_ROWS: "true"})


@contextmanager
def _safe_path(path: Path, write: bool, wait: float) -> Iterator[Path]:
    """`path`, or a copy to read from if opening `path` would drop a lock of this process."""
    lock = _thread_locks.setdefault(os.path.realpath(path), threading.RLock())
    with ExitStack() as stack:
        if our_turn := lock.acquire(timeout=max(0, min(wait, threading.TIMEOUT_MAX))):
            stack.callback(lock.release)
        if our_turn and open_descriptor(path) is None:
            yield path
        elif write:
            raise DatabaseBusyError(
                f"{path} is open elsewhere in this program, so traceminer can't write to it. "
                "Close that connection first."
            )
        else:
            yield _temporary_copy(path, stack)


@contextmanager
def _plain_errors(path: Path, readable_at: Path) -> Iterator[None]:
    """Turn DuckDB's reports of Ctrl-C, damage and a lack of space into what callers expect."""
    try:
        yield
    except Exception as error:
        if _is_interruption(error):
            raise KeyboardInterrupt from None
        if damage.suggests_damage(error) and (damaged := damage.describe(path, readable_at)):
            raise damaged from error
        if isinstance(error, duckdb.OperationalError | duckdb.FatalException):
            raise TraceminerError(f"{path}: {error}") from error
        raise


def _is_interruption(error: BaseException | None) -> bool:
    return error is not None and (
        isinstance(error, KeyboardInterrupt | duckdb.InterruptException)
        or (isinstance(error, RuntimeError) and str(error) == "Query interrupted")
        or _is_interruption(error.__cause__)
    )


def _open_current(path: Path, write: bool, wait: float, stack: ExitStack) -> DuckDBPyConnection:
    """Open the database, upgrading it first if its format or views are out of date."""
    if not is_duckdb_file(path):
        raise TraceminerError(f"{path} is not a traceminer database. It was left untouched.")
    # Read-only first: opening for writing could touch a file that we then refuse.
    opened = stack.enter_context(ExitStack())
    reader = opened.enter_context(attached(path, wait=wait))
    if schema.is_current(_our_meta(reader, path)) and not write:
        return reader
    opened.close()
    if not write and not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        path = _temporary_copy(path, stack)  # an old format on read-only storage
    opened = stack.enter_context(ExitStack())
    writer = opened.enter_context(attached(path, write=True, wait=wait))
    meta = _our_meta(writer, path)
    if _LARGE_ROWS not in meta:
        writer.execute(f"SET memory_limit = '{_WRITER_MEMORY}'")
    if not schema.is_current(meta):
        schema.upgrade(writer, int(meta["format_version"]))
    if write:
        return writer
    opened.close()
    return stack.enter_context(attached(path, wait=wait))


def _temporary_copy(path: Path, stack: ExitStack) -> Path:
    """A copy of the database and its write-ahead log, which lasts as long as `stack`."""
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="traceminer-"))
    copy = Path(folder) / path.name
    parts = {path: copy, write_ahead_log(path): write_ahead_log(copy)}

    def versions() -> list[tuple[int, int]]:
        return [(p.stat().st_size, p.stat().st_mtime_ns) for p in parts if p.exists()]

    before = versions()
    for original, target in parts.items():
        if original.exists():
            # In another process, since closing the original here could drop a lock on it.
            command = [sys.executable, "-I", "-S", "-c", _COPY_PROGRAM, str(original), str(target)]
            done = subprocess.run(command, capture_output=True, text=True)
            if done.returncode:
                cause = done.stderr.strip().rpartition("\n")[2]
                raise TraceminerError(f"Can't make a temporary copy of {path}: {cause}")
    if versions() != before:
        raise DatabaseBusyError(f"{path} is being written to. Try again when that has finished.")
    return copy


def _create(path: Path) -> None:
    """Create an empty database, under another name first so that a kill leaves no half schema."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder) / "new.duckdb"
        with attached(draft, write=True, new=True) as connection:
            schema.upgrade(connection, 0)
            connection.execute("CHECKPOINT")
        if not path.exists():
            # The write-ahead log of a deleted database must not be replayed into this one.
            write_ahead_log(path).unlink(missing_ok=True)
        with suppress(OSError):
            os.link(draft, path)  # unlike a rename, never replaces one made meanwhile
        if not path.exists() or path.stat().st_size == 0:
            draft.replace(path)


def _our_meta(connection: DuckDBPyConnection, path: Path) -> dict[str, str]:
    """The `meta` table. Raises if the database is not traceminer's, or is of a newer format."""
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
