"""A Markdown fence, prose or markup in source that is otherwise whole."""

from __future__ import annotations

from traceminer.core.source.slips import find_slip
from traceminer.diagnose.code.subject import Suspicion
from traceminer.kernels.literals import source_lines

_NOT_STRAY_TEXT = ("indented_source", "escaped_source")


def check(code: str) -> Suspicion | None:
    slip = find_slip(code)
    if slip is None:
        return None
    if slip.cause in _NOT_STRAY_TEXT:
        return Suspicion("syntax_error", slip.cause, f"It does not parse: {slip.words}.", slip.line)
    shown = f" Line {slip.line}: {source_lines(code)[slip.line - 1][:120]}" if slip.line else ""
    return Suspicion("code_fence", slip.cause, f"The source has {slip.words}.{shown}", slip.line)
