"""The format version, and the migrations that bring a database up to it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from traceminer.core.model import content_id

APPLICATION = "traceminer"
MIGRATIONS = Path(__file__).parent / "migrations"
VIEWS = sorted((Path(__file__).parent / "views").glob("*.sql"))

_TABLE = re.compile(
    r"(?:(?P<create>CREATE)(?: OR REPLACE)?|ALTER) (?:TABLE|VIEW) (?:IF NOT EXISTS )?(?P<table>\w+)"
)
_COLUMN = re.compile(r' {4}(?:\S.* AS "?(\w+)"?|"?(\w+)"?(?: [A-Z].*)?),?')
_ADDED_COLUMN = re.compile(r'\bADD (?:COLUMN )?(?:IF NOT EXISTS )?"?(\w+)')
_RENAMED_COLUMN = re.compile(r'\bRENAME (?:COLUMN )?"?(?P<old>\w+)"? TO "?(?P<new>\w+)')


def migrations() -> list[Path]:
    """The migration files in order. The nth takes a database from format n - 1 to format n."""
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
    """Set keys of the `meta` table. A value of None deletes its key."""
    for key, value in values.items():
        connection.execute("DELETE FROM meta WHERE key = ?", [key])
        if value is not None:
            connection.execute("INSERT INTO meta VALUES (?, ?)", [key, value])


def _views() -> str:
    """The SQL of all views. They hold no data, so they are recreated and never migrated."""
    return "\n".join(file.read_text("utf-8") for file in VIEWS)


def is_current(meta: dict[str, str]) -> bool:
    """Whether a database with this `meta` has the current tables and views."""
    same_views = meta.get("views") == content_id(_views())
    return same_views and int(meta["format_version"]) == format_version()


def upgrade(connection: DuckDBPyConnection, version: int) -> None:
    """Take a database from `version` to the current format, all or nothing."""
    views = _views()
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


def comments() -> dict[tuple[str, str | None], str]:
    """The SQL files' comments by (table, column). A table's or view's own has column None.

    A table's comment is the line above its CREATE. A column's ends the line that defines it, or
    is the line above the ALTER TABLE that adds it.
    """
    found: dict[tuple[str, str | None], str] = {}
    table = above = ""
    for path in [*migrations(), *VIEWS]:
        for line in path.read_text("utf-8").splitlines():
            code, _, comment = line.partition(" -- ")
            if statement := _TABLE.match(code):
                table = statement["table"]
                if statement["create"]:
                    found[table, None] = above
            if renamed := _RENAMED_COLUMN.search(code):
                found[table, renamed["new"]] = comment or found.pop((table, renamed["old"]), "")
            elif added := _ADDED_COLUMN.search(code):
                found[table, added[1]] = comment or above
            elif comment and (column := _COLUMN.fullmatch(code)):
                found[table, column[1] or column[2]] = comment
            above = line.removeprefix("-- ") if line.startswith("-- ") else ""
    return found
