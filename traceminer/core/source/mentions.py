"""The other files that a source asks for: its imports, includes and named sources."""

from __future__ import annotations

import re
from collections.abc import Iterator

_COMMENT = re.compile(r"(?:^|[ \t])(?:#(?! ?include)|//).*", re.M)
_IMPORT = re.compile(
    r"(?:^|;)[ \t]*+(?:from ([\w.]++) )?import (?:\(([^()]{0,2000})\)|([\w., ]++))", re.M
)
_QUOTED_PATH = re.compile(r"""["'}]([\w./-]{1,200}\.[a-z]{1,5})\\?["']|#include ?<([\w./-]+)>""")
_LOADS_PYTHON = re.compile(r"\bexec\(|importlib|runpy")


def imported_paths(text: str) -> Iterator[str]:
    """The paths, relative to a Python file, at which the modules that it imports could be."""
    for package, *lists in _IMPORT.findall(text):
        names = [item.split()[0] for item in "".join(lists).split(",") if item.strip()]
        for name in names:
            parts = [part for part in f"{package}.{name}".split(".") if part]
            for count in range(1, len(parts) + 1):
                yield "/".join(parts[:count]) + ".py"
                yield "/".join(parts[:count]) + "/__init__.py"


def quoted_paths(text: str) -> Iterator[str]:
    """The file names in string literals and `#include` lines, outside comments."""
    for quoted, included in _QUOTED_PATH.findall(_COMMENT.sub("", text)):
        if not quoted.endswith(".py") or _LOADS_PYTHON.search(text):
            yield quoted or included
