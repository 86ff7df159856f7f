"""Locks, interruptions, damage and size: nothing that the database held may be lost."""

import logging
import os
import re
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from tests.commands import ROOT, contents, environment, rows, traceminer
from tests.logs import kernel, submission, trajectory
from tests.verdicts import outcomes, record
from traceminer import TraceminerError
from traceminer.store.database import connect
from traceminer.verify import journal

TAKE_THE_LOCK = """
import fcntl, sys
fcntl.lockf(open(sys.argv[1], "r+b"), fcntl.LOCK_EX | fcntl.LOCK_NB)"""


def is_locked(path):
    done = subprocess.run([sys.executable, "-S", "-c", TAKE_THE_LOCK, path], capture_output=True)
    return b"BlockingIOError" in done.stderr


@pytest.fixture
def filled(db, logs):
    trajectory(logs, [("submit_kernel", kernel(), None)])
    db.ingest(logs)
    return db


@pytest.mark.parametrize("read_only", [False, True])
def test_the_api_reads_beside_the_users_own_connection(filled, logs, tmp_path, read_only):
    with duckdb.connect(filled.path, read_only=read_only) as notebook:
        if not read_only:
            notebook.execute("UPDATE transcripts SET model = 'edited'")
        models = filled.query("SELECT model FROM transcripts")["model"].to_list()
        assert models == ["model-a" if read_only else "edited"]
        with pytest.raises(TraceminerError, match="open elsewhere in this program"):
            filled.ingest(logs)
        with pytest.raises(TraceminerError, match="database itself"):
            filled.export_fixes(filled.path)
        assert is_locked(filled.path)
    assert not is_locked(filled.path)


def test_ingest_keeps_its_lock_when_the_logs_link_to_the_database(filled, logs):
    os.link(filled.path, logs / "a-link")
    submission(logs, True, problem=2)
    locked = []
    filled.ingest(logs, progress=lambda *_: locked.append(is_locked(filled.path)))
    assert locked == [True]


def test_threads_take_turns(filled, logs):
    def ingest(problem):
        return filled.ingest(submission(logs, True, problem=problem)).added

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(ingest, (2, 3, 4))) == [1, 1, 1]
    assert rows(filled, "SELECT count(*) FROM transcripts") == [(4,)]


@pytest.fixture
def waiting_verdict(filled, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(journal, "flush", lambda *_: None)
        record(filled, kernel(), "incorrect", "wrong_values")


@pytest.mark.usefixtures("waiting_verdict")
@pytest.mark.parametrize("command", [("query", "SELECT 1"), ("report",), ("failures",)])
def test_reading_stores_waiting_verdicts_first(filled, tmp_path, command):
    traceminer(*command, "--db", filled.path, cwd=tmp_path)
    assert rows(filled, "SELECT verdict FROM verifications") == [("incorrect",)]


@pytest.mark.usefixtures("waiting_verdict")
def test_verdicts_that_must_go_on_waiting_are_warned_of(filled, caplog):
    with connect(filled.path), caplog.at_level(logging.WARNING):
        assert filled.query("FROM verifications").is_empty()
    assert "leave out 1 verdict" in caplog.text


INTERRUPTED = """
import os, signal, sys, threading, duckdb, polars, traceminer.cli, traceminer.cli.rows
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
sql = "SELECT sum(hash(range)) FROM range(1e15::BIGINT)"
if sys.argv[2] == "api":
    traceminer.Database(sys.argv[1]).query(sql)
sys.argv[1:] = ["query", sql, "--db", sys.argv[1], "--format", sys.argv[2]]
traceminer.cli.main()"""


@pytest.mark.parametrize(("way", "status"), [("csv", 130), ("parquet", 130), ("api", -2)])
def test_ctrl_c_stops_a_running_query(filled, way, status):
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTED, filled.path, way],
        capture_output=True,
        env=environment(),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        timeout=20,
    )
    assert done.returncode == status, done.stderr
    assert way == "api" or b"Traceback" not in done.stderr


def flip_a_bit(db, table):
    """Damage the block that holds the table's first text, or the file's header for None."""
    offset = 30
    if table:
        ((block,),) = rows(
            db,
            f"SELECT block_id FROM pragma_storage_info('{table}') WHERE block_id >= 0 LIMIT 1",
        )
        offset = 3 * 4096 + block * 262_144 + 100
    data = bytearray(db.path.read_bytes())
    data[offset] ^= 4
    db.path.write_bytes(data)


@pytest.mark.parametrize(
    ("table", "has_backup"), [("transcripts", False), ("verifications", True), (None, True)]
)
def test_the_steps_given_for_a_damaged_database_recover_it(filled, logs, table, has_backup):
    record(filled, kernel(), "correct", protocol="replay")
    record(filled, kernel(), "incorrect", "wrong_values")
    before = contents(filled), rows(filled, "FROM verifications ORDER BY ALL"), outcomes(filled)
    flip_a_bit(filled, table)
    if not has_backup:
        filled.path.with_name("test.duckdb.verdicts").unlink(missing_ok=True)
    with pytest.raises(TraceminerError, match=f"is damaged: .*{table or 'header'}") as caught:
        filled.query("FROM transcripts, verifications")
    move, ingest, restore = map(shlex.split, re.findall(r"^  (.*)", str(caught.value), re.M))
    subprocess.run(move, check=True)
    assert ingest[1] == "ingest"
    filled.ingest(logs)
    traceminer(*restore[1:])
    after = contents(filled), rows(filled, "FROM verifications ORDER BY ALL"), outcomes(filled)
    assert after == before


def test_removed_verdicts_leave_the_backup_too(filled):
    record(filled, kernel(), "correct")
    backup = filled.path.with_name("test.duckdb.verdicts")
    assert "correct" in backup.read_text()
    filled.remove("run-1", verifications=True)
    assert backup.read_text() == ""


def huge_result(logs):
    trajectory(logs, [("submit_kernel", kernel(), "FAILED " + "é" * 20_000_000)], problem=2)


def test_a_text_larger_than_the_writers_memory_is_stored(filled, logs, monkeypatch):
    monkeypatch.setattr("traceminer.store.database._WRITER_MEMORY", "64MB")
    huge_result(logs)
    assert filled.ingest(logs, jobs=1).skipped == []
    assert filled.ingest(submission(logs, True, problem=3)).added == 1
    assert rows(filled, "SELECT max(length(result)) FROM tool_calls") == [(20_000_007,)]


def test_a_log_too_large_for_the_machine_costs_only_itself(filled, logs, monkeypatch):
    monkeypatch.setattr("traceminer.store.database._WRITER_MEMORY", "64MB")
    monkeypatch.setattr("traceminer.store.transcripts.allow_large_rows", id, raising=False)
    submission(logs, True, problem=10)
    huge_result(logs)
    summary = filled.ingest(logs, jobs=1)
    assert (summary.transcripts, summary.added) == (2, 1)
    assert [skip.cause for skip in summary.skipped] == ["there is not enough memory to store it"]


def test_a_new_database_is_in_the_oldest_allowed_duckdbs_storage_version(filled):
    (oldest,) = re.findall(r'"duckdb>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())
    sql = "SELECT tags['storage_version'] FROM duckdb_databases() WHERE path IS NOT NULL"
    assert rows(filled, sql) == [(f"v{oldest}.0+",)]
    # The views call if(), which DuckDB 1 does not have as a function.
    assert rows(filled, "FROM duckdb_functions() WHERE function_name = 'if' AND NOT internal")
