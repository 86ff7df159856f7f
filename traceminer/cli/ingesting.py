"""`run`, `ingest` and `reclassify`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import progress_bar, say, warn
from traceminer.core.text import counted

if TYPE_CHECKING:
    from traceminer.ingest.pipeline import IngestSummary

Paths = Annotated[
    list[Path],
    Argument(metavar="PATH...", help="Log files, folders or archives.", readable=False),
]
Readers = Annotated[list[Path] | None, o.file_option("A reader for your own format. Repeatable.")]
RunLabel = Annotated[
    str | None, Option(metavar="NAME", help="Label these logs with this run name.")
]
ModelLabel = Annotated[str | None, Option(metavar="NAME", help="Label them with this model name.")]
Tags = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Tag them. Repeatable.")]

_SKIPS_SHOWN = 20
_SKIP_NAMES = {
    "file": "unreadable file",
    "record": "damaged record",
    "duplicate": "duplicate transcript",
    "unrelated": "unrelated file",
}


def run(
    paths: Paths,
    problems: o.Problems = None,
    db: o.Db = None,
    out: o.ReportFolder = None,
    verify: Annotated[bool, Option("--verify", help="Also re-run every kernel.")] = False,
    device: o.Device = None,
    reader: Readers = None,
    rules: o.Rules = None,
    run: RunLabel = None,
    model: ModelLabel = None,
    tag: Tags = None,
    jobs: o.Jobs = None,
    ray: o.Ray = None,
    redact: o.Redact = False,
    open_report: o.OpenReport = False,
) -> None:
    """Ingest logs, summarise their failures and write the report."""
    from traceminer.cli import mining, reporting, verifying

    ingest(paths, problems, db, reader, rules, run, model, tag, jobs, ray)
    if verify:
        say()
        verifying.verify(everything=True, db=db, device=device, jobs=jobs, ray=ray)
    say()
    mining.failures(db=db)
    say()
    reporting.report(db, out, redact=redact, open_report=open_report)


def ingest(
    paths: Paths,
    problems: o.Problems = None,
    db: o.Db = None,
    reader: Readers = None,
    rules: o.Rules = None,
    run: RunLabel = None,
    model: ModelLabel = None,
    tag: Tags = None,
    jobs: o.Jobs = None,
    ray: o.Ray = None,
) -> None:
    """Read logs into the database. Unchanged files are not read again."""
    from traceminer.api import Database

    database = Database(db)
    with progress_bar() as progress:
        summary = database.ingest(
            *paths,
            problems=problems,
            readers=reader or (),
            rules=rules,
            run=run,
            model=model,
            tags=o.pairs(tag, "--tag"),
            jobs=jobs,
            ray=ray,
            progress=progress,
        )
    _print_summary(summary, database.path)


def reclassify(
    db: o.Db = None,
    rules: o.Rules = None,
    no_rules: Annotated[bool, Option("--no-rules", help="Forget your rules file.")] = False,
    problems: o.Problems = None,
    jobs: o.Jobs = None,
) -> None:
    """Apply new rules or problems to the database, without the logs."""
    from traceminer.api import Database

    with progress_bar() as progress:
        count = Database(db).reclassify(
            rules=rules, forget_rules=no_rules, problems=problems, jobs=jobs, progress=progress
        )
    say(f"Reclassified {counted(count, 'transcript')}." if count else "Nothing is out of date.")


def _print_summary(summary: "IngestSummary", db: Path) -> None:
    damaged = [skip for skip in summary.skipped if skip.kind in ("file", "record")]
    for skip in sorted(damaged, key=lambda skip: skip.kind)[:_SKIPS_SHOWN]:
        warn(f"Skipped {skip.path}{f', line {skip.line}' if skip.line else ''}: {skip.cause}")
    unchanged = summary.transcripts - summary.added - summary.replaced
    say(
        f"{counted(summary.transcripts, 'transcript')} in {db}: {summary.added:,} new, "
        f"{summary.replaced:,} replaced, {unchanged:,} unchanged."
    )
    if summary.reclassified:
        say(f"Reclassified {counted(summary.reclassified, 'transcript')}.")
    if kinds := Counter[str](skip.kind for skip in summary.skipped):
        parts = [counted(kinds[kind], name) for kind, name in _SKIP_NAMES.items() if kind in kinds]
        say(f"Left out {', '.join(parts)}; the table `skipped` lists them.")
