"""`query`, `failures`, `search`, `show`, `compare` and `score`."""

import json
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import say, warn
from traceminer.core.exceptions import TraceminerError
from traceminer.support import config

if TYPE_CHECKING:
    from traceminer.store.reads import Parameters

Blame = StrEnum("Blame", ["agent", "harness", "environment", "unknown"])
Grouping = StrEnum("Grouping", ["run", "model"])
Version = StrEnum("Version", ["restored", "logged", "repaired"])
Place = StrEnum(
    "Place", ["reasoning", "assistant", "user", "system", "code", "result", "arguments"]
)


def query(
    sql: Annotated[
        str | None, Argument(metavar="SQL_OR_NAME", help="SQL, a query's name, a .sql file, or -.")
    ] = None,
    db: o.Db = None,
    format_name: o.Formatted = o.Format.table,
    param: Annotated[
        list[str] | None, Option("--param", "-p", metavar="KEY=VALUE", help="Sets $KEY.")
    ] = None,
    out: Annotated[Path | None, o.file_option("Write here, not to standard output.")] = None,
    list_queries: Annotated[bool, Option("--list", help="List the named queries.")] = False,
    schema: Annotated[bool, Option("--schema", help="List the tables and columns.")] = False,
) -> None:
    """Run SQL or a named query. The database is opened read-only."""
    from traceminer.cli import rows

    if out:
        from traceminer.ingest.output_guard import check_output

        check_output(config.database(db), out)
    if list_queries:
        rows.emit_table(rows.query_list(), format_name, out)
    elif schema:
        rows.emit_table(rows.schema_list(), format_name, out)
    elif sql is None:
        raise TraceminerError("Give SQL or a query's name. --list and --schema show what there is.")
    else:
        text = sys.stdin.read() if sql == "-" else sql
        rows.emit(config.database(db), text, o.pairs(param, "--param"), format_name, out)


def failures(
    run: o.Run = None,
    model: o.Model = None,
    level: o.Level = None,
    problem: Annotated[str | None, Option(metavar="NAME", help="Only this problem.")] = None,
    blame: Annotated[
        Blame | None, Option(metavar="WHO", help="agent, harness, environment or unknown.")
    ] = None,
    category: Annotated[
        str | None, Option(metavar="NAME", help="This category's causes and examples.")
    ] = None,
    examples: Annotated[
        int | None, Option(min=1, metavar="N", help="List N failures with their evidence.")
    ] = None,
    db: o.Db = None,
    format_name: o.Formatted = o.Format.table,
) -> None:
    """Count failures by category, down to causes and examples."""
    from traceminer.cli import failure_summary, rows

    filters: Parameters = {
        "run": run, "model": model, "level": level, "problem": problem,
        "blame": blame and blame.value, "category": category,
    }  # fmt: skip
    path = config.database(db)
    if format_name is o.Format.table:
        failure_summary.print_failures(path, filters, examples)
    elif examples:
        rows.emit(path, "failure_examples", {**filters, "limit": examples}, format_name)
    else:
        name = "failures_by_cause" if category else "failures_by_category"
        rows.emit(path, name, filters, format_name)


def search(
    text: Annotated[str, Argument(metavar="TEXT", help="What to look for, in any letter case.")],
    regex: Annotated[bool, Option("--regex", help="TEXT is a regular expression.")] = False,
    within: Annotated[
        Place | None, Option("--in", metavar="KIND", help=f"Only one of: {', '.join(Place)}.")
    ] = None,
    run: o.Run = None,
    model: o.Model = None,
    level: o.Level = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="At most N matches.")] = 50,
    db: o.Db = None,
    format_name: o.Formatted = o.Format.table,
) -> None:
    """Search reasoning, messages, kernels and tool results."""
    from traceminer.cli import rows

    given: Parameters = {
        "text": text, "regex": regex, "within": within and within.value,
        "run": run, "model": model, "level": level, "limit": limit,
    }  # fmt: skip
    if rows.emit(config.database(db), "search", given, format_name) == limit:
        warn(f"Stopped at {limit} matches; --limit raises that.")


def show(
    identifier: Annotated[
        str, Argument(metavar="ID", help="A transcript, call or kernel id, or a prefix.")
    ],
    turn: Annotated[int | None, Option(metavar="N", help="Only this turn.")] = None,
    full: Annotated[bool, Option("--full", help="Cut nothing, and print the kernels too.")] = False,
    source: Annotated[
        Version, Option(metavar="WHICH", help="A kernel as restored, logged or repaired.")
    ] = Version.restored,
    db: o.Db = None,
) -> None:
    """Print a transcript, or a kernel's source."""
    from traceminer.cli import showing

    showing.show(config.database(db), identifier, turn, full, source.value)


def compare(
    a: Annotated[str, Argument(metavar="A", help="A run or a model.")],
    b: Annotated[str, Argument(metavar="B", help="The other one.")],
    by: Annotated[
        Grouping | None, Option(metavar="run|model", help="Needed only if a name is both.")
    ] = None,
    agent_only: Annotated[
        bool, Option("--agent-only", help="Leave out what ended on a harness or machine fault.")
    ] = False,
    reruns: Annotated[bool, Option("--reruns", help="Re-runs replace logged verdicts.")] = False,
    audited: Annotated[
        bool, Option("--audited", help="Shortcuts and overturned passes count as failed.")
    ] = False,
    db: o.Db = None,
    as_json: o.AsJson = False,
) -> None:
    """Compare two runs or models on the problems that both tried, by pass rate and by cause."""
    from traceminer.api import Database
    from traceminer.cli import statistics

    grouping = cast("Literal['run', 'model'] | None", by and by.value)
    database = Database(db)
    found = database.compare(
        a, b, by=grouping, agent_only=agent_only, reruns=reruns, audited=audited
    )
    for warning in found.warnings:
        warn(warning)
    if reruns:
        statistics.warn_without_reruns(database.path, found)
    if as_json:
        say(json.dumps(asdict(found)))
    else:
        statistics.print_comparison(found)


def score(
    labels: Annotated[Path, Argument(metavar="LABELS", help="A CSV file of labels.")],
    scanner: Annotated[
        str | None, Option(metavar="NAME", help="Score this scanner's answers, not the rules.")
    ] = None,
    db: o.Db = None,
    as_json: o.AsJson = False,
) -> None:
    """Score the rules, or a scanner, against a label file: precision and recall."""
    from traceminer.api import Database
    from traceminer.cli import statistics

    found = Database(db).score(labels, scanner=scanner)
    if as_json:
        say(json.dumps(asdict(found)))
    else:
        statistics.print_score(found, scanner)
