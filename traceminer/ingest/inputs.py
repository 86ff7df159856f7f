"""The inputs of an ingest that are not logs: problems and baseline timings."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from traceminer.core.model import Problem, Skip
from traceminer.core.problems import from_text
from traceminer.ingest.stamps import storable
from traceminer.kernels.problems import ProblemReader
from traceminer.store import baselines


def read_problems(folder: Path | None, formats: Sequence[Path]) -> tuple[list[Problem], list[Skip]]:
    """The problems under `folder`, and a `Skip` for each malformed one."""
    reader = ProblemReader(formats)  # even with no folder, so that a broken format is told at once
    if folder is None:
        return [], []
    problems, malformed = reader.survey(folder.absolute())
    skips = [
        Skip(storable(str(path)), storable(f"a malformed problem. {error}"), kind="file")
        for path, error in malformed.items()
    ]
    return problems, skips


def problem_parts(problems: Iterable[Problem]) -> list[str]:
    """The paths of the files that these problems were read from."""
    return [
        storable(path)
        for problem in problems
        if problem.path
        for path in (
            problem.path,
            *(os.path.join(problem.path, name) for name in from_text(problem.code).files),
        )
    ]


def store_baselines(
    connection: DuckDBPyConnection, found: Iterable[str], named: Sequence[Path]
) -> set[str]:
    """Store the baseline timing files among `found`, and return their paths.

    One that is only come upon in a folder must be of eager PyTorch, as its name shows.
    """
    chosen = {os.path.abspath(path) for path in named}
    return {
        path
        for path in found
        if path.endswith(".json")
        and path == storable(path)
        and (path in chosen or os.path.basename(path) == "baseline_time_torch.json")
        and baselines.store(connection, path, path in chosen)
    }
