"""Give back the indentation of Python whose runs of spaces were collapsed or stripped.

`statements` splits the source, `evidence` prices each place where a block might end, and `search`
finds the cheapest readings that Python's grammar allows.
"""

from __future__ import annotations

from traceminer.core.source.syntax import parse
from traceminer.kernels.indentation.search import plausible_depths
from traceminer.kernels.indentation.statements import Statement, split_statements

__all__ = ["restore_indentation"]

MAX_STATEMENTS = 5_000
INDENT = "    "


def restore_indentation(code: str) -> list[str]:
    """The plausible readings, likeliest first. Only leading space outside strings changes."""
    statements = split_statements(code)
    if not statements or len(statements) > MAX_STATEMENTS:
        return []
    lines = code.split("\n")
    readings = (_indented(lines, statements, depths) for depths in plausible_depths(statements))
    return [reading for reading in readings if parse(reading).tree]


def _indented(lines: list[str], statements: list[Statement], depths: list[int]) -> str:
    result = list(lines)

    def indent(number: int, depth: int) -> None:
        if text := lines[number].lstrip(" \t\xa0"):
            result[number] = INDENT * depth + text

    for statement, depth in zip(statements, depths, strict=True):
        for number in (*statement.comments, statement.line):
            indent(number, depth)
        for number, brackets in statement.continuations:
            indent(number, depth + brackets)
    return "\n".join(result)
