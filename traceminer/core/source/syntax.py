"""Parse untrusted Python once, quietly and without ever raising."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache

MAX_SOURCE_CHARS = 1_000_000  # longer sources are stored, but not read
MAX_BRACES = 20_000  # Python's parser is quadratic in the fields of one f-string

_PYTHON_LINE = re.compile(
    r"^[ \t]*+(?:import \w|from [\w.]++ import |def \w++\(|class \w++(?:\([\w., ]*+\))?:)", re.M
)
_NATIVE_LINE = re.compile(r"^[ \t]*+(?:#[ \t]*+include\b|__global__\b|extern \"C\")", re.M)


@dataclass(frozen=True, slots=True)
class Parsed:
    """A tree, or the error in the source, or neither when the source is past our limits."""

    tree: ast.Module | None = None
    error: str | None = None
    line: int | None = None


@lru_cache(maxsize=64)
def parse(code: str) -> Parsed:
    """Parse `code`, with a cache. The tree is shared between callers, so none may change it."""
    if len(code) > MAX_SOURCE_CHARS or code.count("{") > MAX_BRACES:
        return Parsed()
    try:
        with warnings.catch_warnings(action="ignore"):
            return Parsed(ast.parse(code.removeprefix("\ufeff")))
    except SyntaxError as error:
        return Parsed() if "\0" in code else Parsed(error=error.msg, line=error.lineno)
    except (ValueError, RecursionError, MemoryError):
        return Parsed()


def is_python(code: str) -> bool:
    """Whether this was meant as Python, even if it does not parse."""
    python = _PYTHON_LINE.search(code)
    return python is not None and not _NATIVE_LINE.search(code, 0, python.start())


def source_lines(code: str) -> list[str]:
    """Split as Python's parser does, which `str.splitlines` does not."""
    return code.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def starts_a_line(pattern: str, code: str, word: str) -> bool:
    """Whether `pattern` matches at the start of some line that contains `word`.

    Finding the word first is many times faster than trying the pattern on every line.
    """
    position = code.find(word)
    while position >= 0:
        if re.compile(pattern).match(code, code.rfind("\n", 0, position) + 1):
            return True
        line_end = code.find("\n", position)
        position = code.find(word, line_end) if line_end >= 0 else -1
    return False


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a chain of attributes; a root that is not a name is left empty (`.b.c`)."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    parts.append(node.id if isinstance(node, ast.Name) else "")
    return ".".join(reversed(parts))


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c` and for `c`; empty for anything else."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def argument(call: ast.Call, position: int, keyword: str) -> ast.expr | None:
    """The argument that `call` gives by position or by keyword."""
    if position < len(call.args):
        return call.args[position]
    return next((given.value for given in call.keywords if given.arg == keyword), None)
