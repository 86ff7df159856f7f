"""Reads under DuckDB's memory limit."""

import duckdb
import pytest

from traceminer import TraceminerError
from traceminer.store import memory, reads

LIMIT = "SELECT current_setting('memory_limit')"


def read(connection, query):
    return memory.within_memory_limit(connection, lambda: reads.table(connection, query)).rows


def test_the_limit_holds_only_during_the_read():
    connection = duckdb.connect()
    before = connection.execute(LIMIT).fetchall()
    assert read(connection, LIMIT) != before
    assert connection.execute(LIMIT).fetchall() == before


def test_a_query_that_needs_more_is_run_without_the_limit(monkeypatch):
    monkeypatch.setattr(memory, "_MEMORY", "4MB")
    query = "SELECT len(list(range)) FROM range(3000000)"
    with pytest.raises(duckdb.OutOfMemoryException):
        duckdb.connect(config={"memory_limit": "4MB"}).execute(query).fetchall()
    assert read(duckdb.connect(), query) == [(3000000,)]


def test_another_error_is_raised_at_once():
    connection, tries = duckdb.connect(), []

    def work():
        tries.append(1)
        return reads.table(connection, "SELECT * FROM nowhere")

    with pytest.raises(TraceminerError, match="nowhere"):
        memory.within_memory_limit(connection, work)
    assert len(tries) == 1
