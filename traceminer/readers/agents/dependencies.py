"""The other files that a kernel's source asks for: its imports, includes and named sources."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from traceminer.core.problems import Field
from traceminer.core.problems.sol_execbench import solution_files
from traceminer.readers.values import as_dict, as_dicts, parse_arguments

_COMMENT = re.compile(r"(?:^|[ \t])(?:#(?! ?include)|//).*", re.M)
_IMPORT = re.compile(
    r"(?:^|;)[ \t]*+(?:from ([\w.]++) )?import (?:\(([^()]{0,2000})\)|([\w., ]++))", re.M
)
_QUOTED_PATH = re.compile(r"""["'}]([\w./-]{1,200}\.[a-z]{1,5})\\?["']|#include ?<([\w./-]+)>""")
_MAX_DEPTH = 8  # of packages
_LOADS_PYTHON = re.compile(r"\bexec\(|importlib|runpy")


@lru_cache(maxsize=256)
def wanted_paths(text: str) -> dict[str, bool]:
    """The paths that a source may be asking for, each with whether it is quoted or is an import."""
    return dict.fromkeys(_imported(text), False) | dict.fromkeys(_quoted(text), True)


def _imported(text: str) -> Iterator[str]:
    """The paths, relative to a Python file, at which the modules that it imports could be."""
    for package, *lists in _IMPORT.findall(text):
        names = [item.split()[0] for item in "".join(lists).split(",") if item.strip()]
        for name in names:
            parts = [part for part in f"{package[:200]}.{name}".split(".") if part][:_MAX_DEPTH]
            for count in range(1, len(parts) + 1):
                yield "/".join(parts[:count]) + ".py"
                yield "/".join(parts[:count]) + "/__init__.py"


def _quoted(text: str) -> Iterator[str]:
    """The file names in string literals and `#include` lines, outside comments."""
    loads_python = _LOADS_PYTHON.search(text)
    for quoted, included in _QUOTED_PATH.findall(_COMMENT.sub("", text)):
        if loads_python or not quoted.endswith(".py"):
            yield quoted or included


def solution_sources(solution: str, beside: Callable[[str], str | None]) -> dict[str, str]:
    """The files of the kernel in a solution's JSON. `beside` gives one that the JSON only names.

    Raises ProblemError if the JSON is not a whole solution.
    """
    record = as_dict(parse_arguments(solution))
    for source in as_dicts(record.get("sources")):
        text = beside(str(source.get("path")))
        source["content"] = source.get("content") or text
    return solution_files(Field(record, "the solution's JSON"))
