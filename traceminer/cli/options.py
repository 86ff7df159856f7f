"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from traceminer.core.exceptions import TraceminerError


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"
    parquet = "parquet"


def file_option(help_text: str, *names: str) -> object:
    return Option(*names, metavar="FILE", help=help_text, readable=False)


def folder_option(help_text: str, *names: str) -> object:
    return Option(*names, metavar="DIR", help=help_text, readable=False)


Db = Annotated[Path | None, file_option("The database. Default: traceminer.duckdb.")]
Problems = Annotated[Path | None, folder_option("Reference problems, for logs that hold none.")]
Rules = Annotated[Path | None, file_option("Your own categories and rules, in TOML.")]
ReportFolder = Annotated[
    Path | None, folder_option("Where the report goes. Default: traceminer-report.")
]
OpenReport = Annotated[bool, Option("--open", help="Open the report in a browser.")]
Redact = Annotated[bool, Option("--redact", help="Mask home paths and likely keys in the report.")]
Jobs = Annotated[int | None, Option(min=1, metavar="N", help="Cores to use.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Ray cluster.")]
Where = Annotated[str | None, Option(metavar="SQL", help="A condition, SELECT or named query.")]
Formatted = Annotated[
    Format, Option("--format", metavar="FORMAT", help="table, json, csv, markdown or parquet.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Run = Annotated[str | None, Option(metavar="NAME", help="Only this run.")]
Model = Annotated[str | None, Option(metavar="NAME", help="Only this model.")]
Level = Annotated[int | None, Option(metavar="N", help="Only this level.")]
Device = Annotated[
    str | None, Option(metavar="cuda|cuda:N|cpu", help="Where to run. Default: every GPU.")
]


def pairs(values: list[str] | None, option: str) -> dict[str, str]:
    """Repeated KEY=VALUE options as a mapping."""
    found = {}
    for text in values or ():
        key, equals, value = text.partition("=")
        if not key or not equals:
            raise TraceminerError(f"{option} takes KEY=VALUE, not {text!r}.")
        found[key] = value
    return found
