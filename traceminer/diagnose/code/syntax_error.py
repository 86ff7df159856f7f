"""Python that does not parse, or that stops in the middle."""

from __future__ import annotations

import re
import sys

from traceminer.core.source.faults import SourceFault, parse_fault
from traceminer.core.source.slips import find_slip
from traceminer.core.source.syntax import is_python, parse

# Marks of a log that damaged the source and did not say so.
_DAMAGE = re.compile(r"\.\.\. ?[(\[][^\n]{0,40}(?:more chars|truncated)|\[truncated\b|\ufffd|\xa0")
_REAL_INDENT = re.compile(r"^(?:  |\t)", re.M)
_F_STRING = re.compile(r"\b(?:f|rf|fr)['\"]")


def check(code: str) -> SourceFault | None:
    parsed = parse(code)
    if parsed.error is None or not is_python(code) or find_slip(code) or _DAMAGE.search(code):
        return None
    if "indent" in parsed.error and not _REAL_INDENT.search(code):
        return None
    fault = parse_fault(code)
    in_f_string = fault and ("f-string" in parsed.error or _F_STRING.search(fault.evidence))
    if sys.version_info < (3, 12) and in_f_string:
        return None  # the harness's newer Python may have accepted it
    return fault
