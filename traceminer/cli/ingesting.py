"""`run`, `ingest` and `reclassify`."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from traceminer.cli import options as o
from traceminer.cli.terminal import progress_bar, say, warn
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import counted

if TYPE_CHECKING:
    from traceminer.ingest.pipeline import IngestSummary

Paths = Annotated[
    list[Path],
    Argument(metavar="PATH...", help="Log files, folders or archives.", readable=False),
]
Readers = Annotated[list[Path] | None, o.file_option("A reader for your own format. Repeatable.")]
ProblemFormats = Annotated[
    list[Path] | None, o.file_option("A problem format of your own. Repeatable.")
]
Fields = Annotated[
    list[str] | None,
    Option(metavar="NAME=PATH", help="What a table's field holds: kernel=out.code. Repeatable."),
]
MappingFile = Annotated[Path | None, o.file_option("The same as --field, in TOML.")]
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
    problem_format: ProblemFormats = None,
    field: Fields = None,
    mapping: MappingFile = None,
    watch: Annotated[bool, Option("--watch", help="Follow the logs until Ctrl-C.")] = False,
) -> None:
    """Ingest logs, summarise their failures and write the report."""
    from traceminer.cli import mining, reporting, verifying

    def once(first: bool = True) -> None:
        labels, tables = (run, model, tag), (field, mapping)
        ingest(paths, problems, db, reader, rules, *labels, jobs, ray, problem_format, *tables)
        if verify:
            say()
            verifying.verify(everything=True, db=db, device=device, jobs=jobs, ray=ray)
        say()
        mining.failures(db=db)
        say()
        reporting.report(db, out, redact=redact, open_report=open_report and first)

    if watch:
        _watch(once, [*paths, *filter(None, [problems, rules, mapping])], db, out)
    else:
        once()


def _watch(
    once: Callable[[bool], None], paths: list[Path], db: Path | None, out: Path | None
) -> None:
    """Call `once` at every change. Logs that are not there yet, or not whole, are waited for."""
    from traceminer.ingest.pipeline import NoLogs
    from traceminer.ingest.watching import changes
    from traceminer.support import config

    first = True
    with suppress(KeyboardInterrupt):
        for _ in changes(paths, config.database(db), config.report_folder(out)):
            try:
                once(first)
                first = False
            except TraceminerError as error:
                if first and not isinstance(error, NoLogs):
                    raise
                warn(str(error))
            warn(f"{time.strftime('%X')} Watching for changes. Ctrl-C stops.")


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
    problem_format: ProblemFormats = None,
    field: Fields = None,
    mapping: MappingFile = None,
) -> None:
    """Read logs into the database. Unchanged files are not read again."""
    from traceminer.api import Database

    database = Database(db)
    with progress_bar() as progress:
        summary = database.ingest(
            *paths,
            problems=problems,
            problem_formats=problem_format or (),
            readers=reader or (),
            fields=o.pairs(field, "--field"),
            mapping=mapping,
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
    problem_format: ProblemFormats = None,
) -> None:
    """Apply new rules or problems to the database, without the logs."""
    from traceminer.api import Database

    with progress_bar() as progress:
        count = Database(db).reclassify(
            rules=rules,
            forget_rules=no_rules,
            problems=problems,
            problem_formats=problem_format or (),
            jobs=jobs,
            progress=progress,
        )
    say(f"Reclassified {counted(count, 'transcript')}." if count else "Nothing is out of date.")


def _print_summary(summary: "IngestSummary", db: Path) -> None:
    damaged = [skip for skip in summary.skipped if skip.kind in ("file", "record")]
    for skip in sorted(damaged, key=lambda skip: skip.kind)[:_SKIPS_SHOWN]:
        warn(f"Skipped {skip.path}{f', line {skip.line}' if skip.line else ''}: {skip.cause}")
    readings: dict[str, list[str]] = {}
    for notice in summary.notices:
        readings.setdefault(notice.cause, []).append(notice.path)
    for reading, (path, *others) in list(readings.items())[:_SKIPS_SHOWN]:
        more = f" and {counted(len(others), 'other table')}" if others else ""
        warn(f"Read {path}{more} with {reading}")
    if summary.baselines:
        say(f"Took reference times from {counted(summary.baselines, 'baseline file')}.")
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
