import gzip
import json
import shutil
import sqlite3
from pathlib import Path

import duckdb
import pytest

from tests.commands import contents, rows, start, traceminer
from tests.logs import submission
from tools.record_format import statements_digest
from traceminer import TraceminerError
from traceminer.cli.rows import schema_list
from traceminer.store import schema
from traceminer.store.database import connect

FORMATS = Path(__file__).parent / "formats"


def foreign_duckdb(path):
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE meta AS SELECT 1 AS theirs")


def foreign_sqlite(path):
    connection = sqlite3.connect(path)
    connection.execute("CREATE TABLE theirs (x)")
    connection.close()


def from_the_future(path):
    with connect(path, write=True, create=True) as connection:
        schema.write_meta(connection, format_version="999")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("my thesis"), "not a traceminer database"),
        (foreign_duckdb, "not a traceminer database"),
        (foreign_sqlite, "not a traceminer database"),
        (from_the_future, "newer release"),
    ],
)
def test_what_is_not_ours_is_refused_untouched(db, logs, make, message):
    submission(logs, True)
    make(db.path)
    before = db.path.read_bytes()
    for action in (lambda: db.ingest(logs), lambda: db.query("SELECT 1")):
        with pytest.raises(TraceminerError, match=message):
            action()
    assert db.path.read_bytes() == before


def test_reading_does_not_make_a_database(db):
    with pytest.raises(TraceminerError, match="no database"):
        db.query("SELECT 1")
    assert not db.path.exists()


def test_a_second_writer_waits_or_is_told(db, logs):
    submission(logs, True)
    with connect(db.path, write=True, create=True):
        refused = traceminer(
            "ingest", logs, "--db", db.path, status=2, env={"TRACEMINER_LOCK_WAIT": "0"}
        )
        assert "in use by another process" in refused.stderr
        patient = start("ingest", logs, "--db", db.path)
        assert b"Waiting" in patient.stderr.readline()
    patient.communicate()
    assert rows(db, "SELECT count(*) FROM transcripts") == [(1,)]


@pytest.fixture
def next_migration(db, logs, tmp_path, monkeypatch):
    """A filled database, and the file of a migration that it has not had."""
    submission(logs, False)
    db.ingest(logs)
    folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
    monkeypatch.setattr(schema, "MIGRATIONS", folder)
    return folder / "999_next.sql"


def test_a_migration_runs_on_first_use(db, next_migration):
    before = contents(db)
    next_migration.write_text("CREATE TABLE added AS SELECT 7 AS seven;")
    assert rows(db, "FROM added") == [(7,)]
    assert contents(db) == before


def test_an_added_column_is_filled_from_its_record_or_left_to_its_default(db, logs, next_migration):
    next_migration.write_text(
        'ALTER TABLE turns ADD COLUMN "index" INTEGER;'
        "ALTER TABLE turns ADD COLUMN mood VARCHAR;"
        "ALTER TABLE tags ADD COLUMN weight FLOAT DEFAULT 1;"
        "ALTER TABLE kernel_sources ADD COLUMN lines BIGINT;"
    )
    submission(logs, True)
    db.ingest(logs, tags={"seed": "7"})
    assert rows(db, 'SELECT "index", mood FROM turns') == [(0, None)]
    assert rows(db, "SELECT DISTINCT weight FROM tags") == [(1,)]


def test_comments_follow_migrations(next_migration):
    next_migration.write_text(
        "ALTER TABLE turns ADD COLUMN mood VARCHAR; -- how it felt\n"
        "-- in dollars\n"
        "ALTER TABLE turns ADD COLUMN IF NOT EXISTS cost DECIMAL(9, 2);\n"
        "ALTER TABLE tags\n    ADD weight DOUBLE DEFAULT 1; -- how much it counts\n"
        "ALTER TABLE turns RENAME COLUMN truncated TO cut;\n"
        "-- One note.\nCREATE TABLE notes (\n    stars INTEGER DEFAULT 0 -- out of five\n);\n"
    )
    meanings = {(table, column): meaning for table, column, _, meaning in schema_list().rows}
    assert meanings["turns", "mood"] == "how it felt"
    assert meanings["turns", "cost"] == "in dollars"
    assert meanings["tags", "weight"] == "how much it counts"
    assert meanings["turns", "cut"] == "the provider cut the response short"
    assert meanings["notes", "stars"] == "out of five"
    assert schema.comments()["turns", None] == "One model response."


def test_a_failed_migration_changes_nothing(db, next_migration):
    before = contents(db)
    next_migration.write_text("DELETE FROM turns; SELECT error('half way');")
    with pytest.raises(duckdb.Error, match="half way"):
        db.query("SELECT 1")
    next_migration.unlink()
    assert contents(db) == before


@pytest.mark.parametrize("version", range(1, schema.format_version() + 1))
def test_a_database_of_each_format_opens_whole(db, tmp_path, version):
    db.path.write_bytes(gzip.decompress((FORMATS / f"{version}.duckdb.gz").read_bytes()))
    recorded = json.loads((FORMATS / f"{version}.json").read_text())
    digest = statements_digest(schema.migrations()[version - 1])
    assert digest == recorded["migration"], "a released migration changed; add a new one"
    for table, kept in recorded["tables"].items():
        selected = ", ".join(f'"{column}"' for column in kept["columns"])
        found = rows(db, f"SELECT {selected} FROM {table}")
        assert kept["rows"] in (None, len(found)), table
    db.reclassify()
    assert db.report(tmp_path / "report").is_file()
