"""Python that does not parse, or that stops in the middle."""

from __future__ import annotations

import re
import sys

from traceminer.core.source.slips import find_slip
from traceminer.core.source.syntax import is_python, parse
from traceminer.diagnose.code.subject import Suspicion
from traceminer.kernels.literals import source_lines

# Marks of a log that damaged the source and did not say so.
_DAMAGE = re.compile(r"\.\.\. ?[(\[][^\n]{0,40}(?:more chars|truncated)|\[truncated\b|\ufffd|\xa0")
_REAL_INDENT = re.compile(r"^(?:  |\t)", re.M)
_F_STRING = re.compile(r"\b(?:f|rf|fr)['\"]")
_ENDS_MODEL = re.compile(r"^[ \t]++return\b", re.M)


def check(code: str) -> Suspicion | None:
    parsed = parse(code)
    if parsed.error is None or not is_python(code) or find_slip(code) or _DAMAGE.search(code):
        return None
    if "indent" in parsed.error and not _REAL_INDENT.search(code):
        return None
    lines = source_lines(code.rstrip())
    line = min(parsed.line or 1, len(lines))
    text = lines[line - 1].strip()
    if sys.version_info < (3, 12) and ("f-string" in parsed.error or _F_STRING.search(text)):
        return None  # the harness's newer Python may have accepted it
    evidence = f"{parsed.error}. Line {line}: {text[:120]}"
    if text.startswith("```"):
        return Suspicion(
            "code_fence", "fence", f"The source has a Markdown fence: {evidence}", line
        )
    if _stops_short(parsed.error, lines, line):
        return Suspicion("truncated_code", "cut_off", f"The source stops short: {evidence}", line)
    return Suspicion("syntax_error", "python_syntax", evidence, line)


def _stops_short(error: str, lines: list[str], line: int) -> bool:
    """Something is still open at the end, and no finished model follows it."""
    if _ENDS_MODEL.search("\n".join(lines[line:]).partition("class ModelNew")[2]):
        return False
    if "triple-quoted" in error:
        return not any(text.lstrip().startswith("class ModelNew") for text in lines[line:])
    last = lines[-1].strip()
    is_open = last.endswith((":", ",", "=", ".", "+", "*", "(", "[", "\\"))
    if "never closed" in error:
        return is_open or not (last.endswith((")", "]")) or last.startswith("return"))
    return line == len(lines) and ("unterminated" in error or "EOF" in error or is_open)
