"""The problem formats that traceminer knows, and a problem as one text.

A KernelBench problem is its own source. Any other is its files, joined, and then a manifest.
A format of the user's own travels among those files, so a worker needs nothing else.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache

from traceminer.core.files import join_files, split_files
from traceminer.core.problems import gpu_mode, kernelbench, sol_execbench, task_folder
from traceminer.core.problems.base import Harness, ProblemFormat, ProblemSpec, Runtime, Size
from traceminer.core.problems.location import Field, Location, ProblemError

__all__ = [
    "ENTRY_POINTS",
    "FORMATS",
    "USER_FORMAT",
    "Field",
    "Harness",
    "Location",
    "ProblemError",
    "ProblemFormat",
    "ProblemSpec",
    "Runtime",
    "Size",
    "declared_entry",
    "from_text",
    "to_text",
]

# In the order in which they are offered a file or folder.
FORMATS: tuple[ProblemFormat, ...] = (sol_execbench, gpu_mode, task_folder, kernelbench)
# The most telling first: a KernelBench kernel may also hold a copy of `Model`.
ENTRY_POINTS = tuple(f.ENTRY for f in (kernelbench, gpu_mode, task_folder, sol_execbench))
USER_FORMAT = "traceminer_format.py"
_MANIFEST = "traceminer.json"


def to_text(problem: ProblemSpec) -> str:
    """The problem as one text: its source for KernelBench, else its files and a manifest."""
    if problem == kernelbench.spec_of(problem.reference):
        return problem.reference
    manifest = {key: value for key, value in asdict(problem).items() if key != "files"}
    return join_files(problem.files | {_MANIFEST: json.dumps(manifest)})


@lru_cache(maxsize=64)
def from_text(text: str) -> ProblemSpec:
    """The inverse of `to_text`. Callers share the result, so none may change it."""
    *files, last = split_files(text)
    if files and last.path == _MANIFEST:
        try:
            return ProblemSpec(files={str(f.path): f.text for f in files}, **json.loads(last.text))
        except (ValueError, TypeError):
            pass  # text from a log that only looks like ours
    return kernelbench.spec_of(text)


def declared_entry(files: Mapping[str, str]) -> str | None:
    """The entry point that a kernel's own files name, as a solution's JSON does."""
    askers = (getattr(format, "declared_entry", None) for format in FORMATS)
    return next(filter(None, (ask(files) for ask in askers if ask)), None)
