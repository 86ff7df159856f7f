"""`export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import say
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted


class Kind(StrEnum):
    fixes = "fixes"
    kernels = "kernels"
    tables = "tables"


def export(
    what: Annotated[Kind, Argument(metavar="fixes|kernels|tables", help="What to export.")],
    out: Annotated[
        Path | None, Option(metavar="PATH", help="Default: fixes.jsonl, kernels/ or tables/.")
    ] = None,
    where: o.Where = None,
    db: o.Db = None,
) -> None:
    """Write failure-and-fix pairs as JSONL, kernels as files, or tables as Parquet."""
    from traceminer.api import Database

    database = Database(db)
    target = out or Path("fixes.jsonl" if what is Kind.fixes else what.value)
    if what is Kind.fixes:
        written = counted(database.export_fixes(target, where=where), "failure-and-fix pair")
    elif what is Kind.kernels:
        written = counted(database.export_kernels(target, where=where), "kernel")
    elif where is None:
        written = counted(database.export_tables(target), "table")
    else:
        raise TraceminerError("Tables are exported whole. For a part, use query --format parquet.")
    say(f"Wrote {written} to {target}.")
