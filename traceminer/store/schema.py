"""The format version, and the migrations that bring a database up to it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.model import content_id

APPLICATION = "traceminer"
MIGRATIONS = Path(__file__).parent / "migrations"
VIEWS = Path(__file__).parent / "views.sql"


def migrations() -> list[Path]:
    """The nth file takes a database from format n - 1 to format n. None is ever edited."""
    return sorted(MIGRATIONS.glob("[0-9][0-9][0-9]_*.sql"))


def format_version() -> int:
    return len(migrations())


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    connection.begin()
    try:
        yield
    except BaseException:
        with suppress(duckdb.Error):  # a fatal error has already ended it
            connection.rollback()
        raise
    connection.commit()


def read_meta(connection: DuckDBPyConnection) -> dict[str, str]:
    return dict(connection.execute("SELECT key, value FROM meta").fetchall())


def write_meta(connection: DuckDBPyConnection, **values: str | None) -> None:
    for key, value in values.items():
        connection.execute("DELETE FROM meta WHERE key = ?", [key])
        if value is not None:
            connection.execute("INSERT INTO meta VALUES (?, ?)", [key, value])


def is_current(meta: dict[str, str]) -> bool:
    same_views = meta.get("views") == content_id(VIEWS.read_text("utf-8"))
    return same_views and int(meta["format_version"]) == format_version()


def upgrade(connection: DuckDBPyConnection, version: int) -> None:
    """Take a database from `version` to the current format, all or nothing."""
    views = VIEWS.read_text("utf-8")
    with transaction(connection):
        for migration in migrations()[version:]:
            connection.execute(migration.read_text("utf-8"))
        connection.execute(views)
        write_meta(
            connection,
            application=APPLICATION,
            format_version=str(format_version()),
            views=content_id(views),
        )


@cache
def comments() -> dict[tuple[str, str | None], str]:
    """What the SQL files say of each table or view, and of each column, keyed by both."""
    found: dict[tuple[str, str | None], str] = {}
    table = above = ""
    for path in [*migrations(), VIEWS]:
        for line in path.read_text("utf-8").splitlines():
            if created := re.match(r"CREATE (?:TABLE|OR REPLACE VIEW) (\w+)", line):
                table = created[1]
                found[table, None] = above.removeprefix("-- ")
            elif column := re.match(
                r" {4}(?:\S.* AS (\w+)|(\w+)(?: [A-Z\[\] ]+)?),? -- (.+)", line
            ):
                found[table, column[1] or column[2]] = column[3]
            above = line
    return found
