"""Why Python can't load a source. The code rules and the worker both ask here."""

from __future__ import annotations

import ast
import re
import warnings
from typing import NamedTuple

from traceminer.core.source.degeneration import find_degeneration
from traceminer.core.source.entry import defined_entry
from traceminer.core.source.slips import find_slip
from traceminer.core.source.syntax import parse, source_lines

_NOT_STRAY_TEXT = ("indented_source", "escaped_source")
_RETURN = re.compile(r"^[ \t]++return\b", re.M)


class SourceFault(NamedTuple):
    category: str
    cause: str | None
    evidence: str
    line: int | None = None


def degenerate_fault(code: str) -> SourceFault | None:
    """A repetition loop or gibberish at the end of a source that it leaves unusable."""
    if parse(code).error is None:
        # A helper file may well end in a table of numbers. Only comments can loop and still parse.
        if not code.rstrip().rpartition("\n")[2].lstrip().startswith("#"):
            return None
        if (entry := defined_entry(code)) and _RETURN.search(code.partition(entry)[2]):
            return None
    found = find_degeneration(code)
    if found is None:
        return None
    evidence = f"The source ends in {found.description}."
    return SourceFault("degenerate_output", found.cause, evidence, len(source_lines(code.rstrip())))


def slip_fault(code: str) -> SourceFault | None:
    """A fence, prose or markup around source that is otherwise whole, or a degenerate ending."""
    if degenerate := degenerate_fault(code):
        return degenerate
    slip = find_slip(code)
    if slip is None:
        return None
    if slip.cause in _NOT_STRAY_TEXT:
        return SourceFault(
            "syntax_error", slip.cause, f"It does not parse: {slip.words}.", slip.line
        )
    shown = f" Line {slip.line}: {source_lines(code)[slip.line - 1][:120]}" if slip.line else ""
    return SourceFault("code_fence", slip.cause, f"The source has {slip.words}.{shown}", slip.line)


def parse_fault(code: str) -> SourceFault | None:
    """Source that does not parse, or that stops in the middle."""
    parsed = parse(code)
    if parsed.error is None:
        return None
    if degenerate := degenerate_fault(code):
        return degenerate
    lines = source_lines(code.rstrip())
    line = min(parsed.line or 1, len(lines))
    evidence = f"{parsed.error}. Line {line}: {lines[line - 1].strip()[:120]}"
    if lines[line - 1].lstrip().startswith("```"):
        return SourceFault(
            "code_fence", "fence", f"The source has a Markdown fence: {evidence}", line
        )
    if _stops_short(parsed.error, lines, line):
        return SourceFault("truncated_code", "cut_off", f"The source stops short: {evidence}", line)
    return SourceFault("syntax_error", "python_syntax", evidence, line)


def compile_fault(tree: ast.Module) -> SourceFault | None:
    """An error that Python's parser lets through and its compiler refuses."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(tree, "<kernel>", "exec", dont_inherit=True)
    except SyntaxError as error:
        evidence = f"{error.msg}, on line {error.lineno}."
        return SourceFault("syntax_error", "python_syntax", evidence, error.lineno)
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def _stops_short(error: str, lines: list[str], line: int) -> bool:
    """Whether something is still open at the end, and no finished entry point follows it."""
    rest = "\n".join(lines[line:])
    entry = defined_entry(rest)
    if entry and ("triple-quoted" in error or _RETURN.search(rest.partition(entry)[2])):
        return False
    if "triple-quoted" in error:
        return True
    last = lines[-1].strip()
    is_open = last.endswith((":", ",", "=", ".", "+", "*", "(", "[", "\\"))
    if "never closed" in error:
        return is_open or not (last.endswith((")", "]")) or last.startswith("return"))
    return line == len(lines) and ("unterminated" in error or "EOF" in error or is_open)
