"""Keeps DuckDB's memory bounded during long reads. Left alone, it caches the whole database."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import duckdb

from traceminer.core.exceptions import TraceminerError

Result = TypeVar("Result")

_MEMORY = "448MB"
_THREADS = 4  # each needs its own share of that memory
_NO_ROOM = (duckdb.OutOfMemoryException, duckdb.IOException)


def within_memory_limit(
    connection: duckdb.DuckDBPyConnection, work: Callable[[], Result]
) -> Result:
    """Call `work` under the limit. If that is too little, or nothing can spill, call it without."""
    [(threads,)] = connection.execute("SELECT current_setting('threads')").fetchall()
    try:
        connection.execute(f"SET threads = {min(threads, _THREADS)}")
        connection.execute(f"SET memory_limit = '{_MEMORY}'")
        return work()
    except _NO_ROOM:
        pass
    except TraceminerError as error:  # how a named query reports DuckDB's errors
        if not isinstance(error.__cause__, _NO_ROOM):
            raise
    finally:
        with suppress(duckdb.Error):  # a fatal error has closed the database
            connection.execute(f"SET threads = {threads}; RESET memory_limit")
    return work()
