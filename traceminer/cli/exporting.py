"""`export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal, cast

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import say
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted


class Kind(StrEnum):
    fixes = "fixes"
    kernels = "kernels"
    tables = "tables"
    atif = "atif"


Layout = StrEnum("Layout", ["pairs", "chat", "preference"])


def export(
    what: Annotated[Kind, Argument(metavar="fixes|kernels|tables|atif", help="What to export.")],
    out: Annotated[
        Path | None,
        Option(metavar="PATH", help="Default: fixes.jsonl, kernels/, tables/ or atif/."),
    ] = None,
    where: o.Where = None,
    layout: Annotated[
        Layout, Option(metavar="NAME", help="For fixes: pairs, or TRL's chat or preference.")
    ] = Layout.pairs,
    proved: Annotated[
        bool, Option("--proved", help="For fixes: only pairs that re-runs proved.")
    ] = False,
    max_changed: Annotated[
        int | None, Option(min=1, metavar="N", help="For fixes: at most N changed lines.")
    ] = None,
    unfiltered: Annotated[
        bool, Option("--unfiltered", help="For fixes: also pairs that are not worth training on.")
    ] = False,
    db: o.Db = None,
) -> None:
    """Write fix pairs as JSONL, kernels as files, tables as Parquet, or transcripts as ATIF."""
    from traceminer.api import Database

    database = Database(db)
    target = out or Path("fixes.jsonl" if what is Kind.fixes else what.value)
    if what is Kind.fixes:
        named = cast("Literal['pairs', 'chat', 'preference']", layout.value)
        count = database.export_fixes(
            target,
            where=where,
            layout=named,
            proved=proved,
            max_changed=max_changed,
            unfiltered=unfiltered,
        )
        written = counted(count, "failure-and-fix pair")
    elif proved or unfiltered or layout is not Layout.pairs:
        raise TraceminerError("--layout, --proved and --unfiltered are options of `export fixes`.")
    elif what is Kind.kernels:
        written = counted(database.export_kernels(target, where=where), "kernel")
    elif what is Kind.atif:
        written = counted(database.export_atif(target, where=where), "transcript")
    elif where is None:
        written = counted(database.export_tables(target), "table")
    else:
        raise TraceminerError("Tables are exported whole. For a part, use query --format parquet.")
    say(f"Wrote {written} to {target}.")
    if what is Kind.fixes and not unfiltered:
        say("Only focused fixes are written. --unfiltered adds the rest, each with its objection.")
