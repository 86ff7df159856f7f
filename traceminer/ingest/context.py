"""The inputs of an ingest task: the files to read, and the readers, rules and problems to use."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.exceptions import TraceminerError
from traceminer.core.model import Problem, content_id
from traceminer.core.text import read_text
from traceminer.ingest.stamps import source_version
from traceminer.readers.registry import ENTRY_POINT_GROUP, Reader, load_readers
from traceminer.store import library, schema, transcripts
from traceminer.store.files import Labels
from traceminer.store.rows import Layout


@dataclass(frozen=True, slots=True)
class InputFile:
    """A file that ingest found, with the labels that its transcripts will get."""

    path: str
    file: str  # the path as it is stored
    size: int
    labels: Labels
    part: int = 0  # each of `parts` tasks reads the whole file, and diagnoses its share
    parts: int = 1


@dataclass(frozen=True, slots=True)
class ReaderSettings:
    """What the user adds to the built-in readers."""

    reader_files: tuple[Path, ...] = ()
    problem_formats: tuple[Path, ...] = ()
    fields: tuple[tuple[str, str], ...] = ()  # the mapping of a table's fields

    @classmethod
    def of(
        cls, readers: Sequence[Path], problem_formats: Sequence[Path], fields: Mapping[str, str]
    ) -> ReaderSettings:
        formats = tuple(map(Path.absolute, problem_formats))
        return cls(tuple(map(Path.absolute, readers)), formats, tuple(fields.items()))

    def load(self) -> list[Reader]:
        return load_readers(self.reader_files, self.problem_formats, dict(self.fields))


@dataclass(frozen=True, slots=True)
class Context:
    """The schema, readers, rules and problems. Sent with each task, so workers need no database."""

    layout: Layout
    readers: ReaderSettings
    readers_version: str
    rules: str | None
    problems: tuple[Problem, ...]
    rules_version: str


def read_rules(file: Path) -> str:
    """The text of a rules file, once it is known to be valid."""
    from traceminer.diagnose import RuleSet

    text = read_text(file, "rules file")
    try:
        RuleSet.parse(text)
    except TraceminerError as error:
        raise TraceminerError(f"{file}: {error}") from error
    return text


def prepare(
    connection: DuckDBPyConnection,
    readers: ReaderSettings,
    problems: Sequence[Problem] = (),
    rules: str | None = None,
) -> Context:
    """Store any new problems and rules (empty text clears the rules), and build the context."""
    meta = schema.read_meta(connection)
    rules = meta.get("rules") if rules is None else rules or None
    with schema.transaction(connection):
        if problems:
            library.add_problem_files(connection, problems)
        known = tuple(library.problem_files(connection))
        version = content_id(
            source_version("diagnose", "kernels", "core"),
            rules or "",
            *(repr((p.reference_id, p.name, p.level, p.variant)) for p in known),
        )
        if version != meta.get("rules_version"):
            from traceminer.diagnose import RuleSet

            library.set_categories(connection, RuleSet.parse(rules).categories.values())
            schema.write_meta(connection, rules=rules, rules_version=version)
    plugins = entry_points(group=ENTRY_POINT_GROUP)
    readers_version = content_id(
        source_version("readers", "core/problems", "kernels/problems.py", "kernels/on_disk.py"),
        repr(readers.fields),
        *(read_text(file, "reader") for file in readers.reader_files + readers.problem_formats),
        *sorted(f"{plugin.value} {plugin.dist and plugin.dist.version}" for plugin in plugins),
    )
    return Context(transcripts.layout(connection), readers, readers_version, rules, known, version)
