"""The `traceminer` command. Each command imports what it needs only when it runs."""

from __future__ import annotations

import logging
import os
import signal
import sys
from typing import Annotated

import typer

from traceminer import __version__
from traceminer.cli import (
    advising,
    exporting,
    ingesting,
    maintenance,
    mining,
    reporting,
    scanning,
    verifying,
)
from traceminer.cli.sql_command import SqlCommand
from traceminer.core.exceptions import TraceminerError
from traceminer.core.text import printable

app = typer.Typer(
    name="traceminer",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help prints in half the time
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    ingesting.run, ingesting.ingest, mining.failures, mining.show, mining.search, mining.query,
    mining.compare, advising.advise, advising.prices,
    reporting.report, verifying.verify, scanning.scan, exporting.export,
    ingesting.reclassify, mining.score, maintenance.remove, maintenance.doctor,
    maintenance.cache,
):  # fmt: skip
    app.command(cls=SqlCommand if command is mining.query else None)(command)
app.command("check-problems")(verifying.check_problems)
app.command("import")(verifying.import_results)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"traceminer {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Find out why kernel-writing agents fail, and whether their logged verdicts are true."""


def main() -> None:
    logging.basicConfig(format="%(message)s")
    # A scheduler's SIGTERM ends child processes as cleanly as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="traceminer")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (TraceminerError, OSError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
