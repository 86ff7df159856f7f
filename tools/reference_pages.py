"""Write the generated parts of docs/reference/. The text above each marker is kept."""

import inspect
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from typer.main import get_command

import traceminer
from traceminer import readers
from traceminer.cli import app
from traceminer.cli.rows import query_list, schema_list
from traceminer.diagnose.catalogue import render_catalogue
from traceminer.readers.tables.fields import OF_AN_ATTEMPT, OF_THE_ROW
from traceminer.store.schema import comments

REFERENCE = Path(__file__).resolve().parent.parent / "docs" / "reference"
MARKER = "<!-- Written by `make docs` from here on. -->\n"
# The members that a user's reader may rely on.
LOG_FILE = """name folders head has_keys opening_records text json json_documents json_lines
    json_values sibling sibling_text sibling_json sibling_names member member_names skip"""
BUILDER = "prompt start_turn usage say call result exited finish"


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def commands() -> Iterator[str]:
    group: Any = get_command(app)
    for name, command in group.commands.items():
        yield from (f"\n## {name}\n", command.help)
        if command.params:
            yield from ("", row("Argument", "Meaning"), "|---|---|")
        for parameter in command.params:
            flag = parameter.opts[0] if parameter.param_type_name == "option" else ""
            usage = f"{flag} {parameter.metavar or ''}".strip()
            yield row(f"`{usage}`", parameter.help)


def schema() -> Iterator[str]:
    for table, rows in groupby(schema_list().rows, key=lambda found: found[0]):
        columns = list(rows)
        yield from (f"\n## {table}\n", comments()[table, None], "")
        yield ", ".join(f"`{column}`" for _, column, _, _ in columns)
        if explained := [column for column in columns if column[3]]:
            yield from ("", row("Column", "Type", "Meaning"), "|---|---|---|")
            yield from (row(f"`{name}`", kind, meaning) for _, name, kind, meaning in explained)


def queries() -> Iterator[str]:
    yield from ("\n## Named queries\n", row("Name", "Answers", "Parameters"), "|---|---|---|")
    yield from (row(f"`{name}`", *rest) for name, *rest in query_list().rows)


def calls(title: str, owner: Any, names: Iterable[str]) -> Iterator[str]:
    """A table of these members of a class or module, with their parameters and docstrings."""
    yield from (f"\n{title}\n", row("Name", "What it does"), "|---|---|")
    for name in names:
        member, usage = getattr(owner, name), name
        if inspect.isfunction(member):
            parameters = [
                parameter.replace(annotation=parameter.empty)
                for parameter in inspect.signature(member).parameters.values()
                if parameter.name != "self"
            ]
            usage += re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))
        yield row(f"`{usage}`", " ".join(member.__doc__.split()))


def python() -> Iterator[str]:
    methods = [name for name in vars(traceminer.Database) if not name.startswith("_")]
    yield from calls("## Database", traceminer.Database, methods)
    yield from calls("## Without a database", traceminer, ["verify_file", "check_problems"])
    yield from calls("## The reader interface", readers, ["evaluation_call", "find_reference"])
    yield from calls("### LogFile", readers.LogFile, LOG_FILE.split())
    yield from calls("### TranscriptBuilder", readers.TranscriptBuilder, BUILDER.split())


def formats() -> Iterator[str]:
    yield "\n### Usual names\n"
    yield "In any letter case. A name after a `/` counts only where none before it is found.\n"
    yield from (row("Field", "Names"), "|---|---|")
    for field, names in (OF_THE_ROW | OF_AN_ATTEMPT).items():
        if names:
            yield row(f"`{field}`", names)


def pages() -> dict[Path, str]:
    written = {REFERENCE / "categories.md": render_catalogue()}
    for part in (commands, schema, queries, python, formats):
        file = REFERENCE / f"{part.__name__}.md"
        written[file] = file.read_text().partition(MARKER)[0] + MARKER + "\n".join(part()) + "\n"
    return written


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
