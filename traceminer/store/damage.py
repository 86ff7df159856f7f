"""Tell the user which part of a corrupt database is damaged, and how to recover."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

import duckdb

from traceminer.core.exceptions import TraceminerError
from traceminer.store.attaching import attached
from traceminer.store.locations import verdict_backup

# The class of the exception differs between DuckDB's versions, so its text is matched.
_CORRUPTION = re.compile(
    r"Corrupt (?:database|WAL) file|replaying WAL|Could not read (?:enough|all) bytes"
    r"|Failed to deserialize"
)


class DatabaseDamagedError(TraceminerError):
    """Part of the database file can't be read."""


def suggests_damage(error: BaseException) -> bool:
    return _CORRUPTION.search(str(error)) is not None


def describe(db: Path, readable_at: Path) -> DatabaseDamagedError | None:
    """The error for a damaged database, or None if it reads whole.

    `readable_at` is `db` itself, or a copy of it when this process must not open `db`.
    """
    tables = _damaged_tables(readable_at)
    if tables == []:
        return None
    if tables is None:
        extent = "its header, catalog or write-ahead log can't be read, and so no table can"
    else:
        extent = f"{', '.join(tables)} can't be read; the other tables are intact"
    name, aside = shlex.quote(str(db)), shlex.quote(f"{db}.damaged")
    intact = tables is not None and "verifications" not in tables
    sources = (
        [aside] if intact and _read(readable_at, "SELECT 1 FROM verifications LIMIT 1") else []
    )
    if not intact and verdict_backup(db).is_file():
        sources.append(shlex.quote(str(verdict_backup(db))))
    steps = [f"mv {name} {aside}", f"traceminer ingest PATH... --db {name}"]
    if sources:
        steps.append(f"traceminer import {sources[0]} --db {name}")
        verdicts = "The last step restores the verdicts."
    elif intact:
        verdicts = "It held no verdicts."
    else:
        verdicts = (
            f"Its verdicts can't be read, and there is no {verdict_backup(db)}. If it held any, "
            "import their bundle's results again, or run `traceminer verify` again."
        )
    return DatabaseDamagedError(
        f"{db} is damaged: {extent}. Restore it from a backup, or rebuild it from the logs:\n"
        + "".join(f"  {step}\n" for step in steps)
        + f"Give ingest the same paths and options as before. {verdicts}"
    )


def _damaged_tables(path: Path) -> list[str] | None:
    """The tables that can't be read to their end, or None if they can't even be listed."""
    names = _read(path, "SELECT table_name FROM duckdb_tables() ORDER BY 1")
    if names is None:
        return None
    scan = 'SELECT max(hash(COLUMNS(*))) FROM "{}"'
    return [name for (name,) in names if _read(path, scan.format(name.replace('"', '""'))) is None]


def _read(path: Path, sql: str) -> list[tuple[str]] | None:
    """The query's rows, or None on damage. Damage may end a connection, so each has its own."""
    try:
        with attached(path, wait=2) as connection:
            return connection.execute(sql).fetchall()
    except (duckdb.Error, TraceminerError) as error:
        if suggests_damage(error):
            return None
        raise TraceminerError(str(error)) from error
