"""Find the problem and the solutions that lie beside a file on disk."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traceminer.core.files import join_files, split_files
from traceminer.core.model import Transcript
from traceminer.core.problems import Field, ProblemError, ProblemFormat, ProblemSpec
from traceminer.core.problems.sol_execbench import solution_files
from traceminer.kernels.on_disk import read_kernel
from traceminer.kernels.problems import SOLUTIONS_FOLDER, ProblemReader, named
from traceminer.readers.logfile import LogFile
from traceminer.readers.values import as_dict

_TREES = (SOLUTIONS_FOLDER, "traces")  # beside `definitions` in a FlashInfer-Bench data set


def is_solution(value: Any) -> bool:
    """Whether this is the JSON of a SOL-ExecBench or FlashInfer-Bench solution."""
    return "sources" in as_dict(value) and "entry_point" in as_dict(value.get("spec"))


def solution_text(solution: Any, label: str) -> str:
    """A solution whose sources are all inside it, as one text."""
    return join_files(solution_files(Field(solution, label)))


class Surroundings:
    """The folders around one file. What is read there is noted as read with that file."""

    def __init__(self, log: LogFile, problems: ProblemReader) -> None:
        self._log, self._problems = log, problems
        self._file = log.disk_path

    def problem(self, name: str | None = None) -> tuple[Path, ProblemFormat, ProblemSpec] | None:
        """The problem that the file belongs to. `name` is the definition that it says it is for."""
        for place in self._problem_places(name):
            found = self._problems.recognise(place, self._file)
            if found and name in (None, found[1].name):
                self.note(place if place.is_dir() else place.parent, *found[1].files)
                if place.is_file():
                    self.note(place.parent, place.name)
                return place, *found
        return None

    def describe(self, transcript: Transcript, name: str | None = None) -> None:
        """Give a transcript its problem. A malformed one is reported, and the kernel is kept."""
        transcript.problem = transcript.problem_name = name
        try:
            found = self.problem(name)
        except ProblemError as error:
            self._log.skip(f"its problem is malformed. {error}")
            return
        if found:
            place = found[0]
            problem = named(found[2], place, place.parent)
            transcript.reference, transcript.problem_name = problem.code, problem.name
            transcript.level, transcript.variant = problem.level, problem.variant
            transcript.problem = (problem.level is not None and problem.number) or problem.name
            transcript.run = place.parent.name if place.is_dir() else None

    def kernel(self, file: Path, problem_files: tuple[str, ...] = ()) -> str:
        """Read the kernel in `file`, and note its source files as read with the log."""
        code = read_kernel(file, problem_files)
        self.note(file.parent, file.name, *(part.path for part in split_files(code) if part.path))
        return code

    def solutions(self, definition: str) -> Iterator[Path]:
        """The files that may be solutions to this definition."""
        if self._file is None:
            return
        self._log.sibling_names()
        yield from sorted(self._file.parent.glob("*solution*.json"))
        for root in self._roots():
            for folder, _, names in sorted(os.walk(root / SOLUTIONS_FOLDER)):
                if Path(folder).name == definition or Path(folder).parent == root:
                    self._log.sibling_names(folder)
                    yield from (Path(folder, n) for n in sorted(names) if n.endswith(".json"))

    def note(self, folder: Path, *names: str) -> None:
        """Record that the log depends on these files, so it is read again when they change."""
        for name in names:
            self._log.sibling((folder / name).as_posix())

    def _problem_places(self, name: str | None) -> Iterator[Path]:
        """The folders and definition files that may hold the problem, nearest first."""
        if self._file is None:
            return
        yield self._file.parent
        yield from self._roots()
        for root in self._roots() if name else ():
            definitions = sorted((root / "definitions").rglob("*.json"))
            yield from (file for file in definitions if file.stem == name)

    def _roots(self) -> list[Path]:
        """The data set's root, above the nearest solutions or traces folder; empty if none."""
        parents = self._file.parents if self._file else ()
        return [parent.parent for parent in parents if parent.name in _TREES][:1]
