"""Tell the solution from scratch scripts, and whether two attempts ran the same solution."""

from __future__ import annotations

import posixpath
import re

from traceminer.core.model import Transcript
from traceminer.core.source.entry import defined_entry
from traceminer.core.source.similarity import similarity
from traceminer.diagnose.attempts import KernelAttempt

INLINE_PATH = "<stdin>"  # the readers' path for source that was run without being saved

_SCRATCH_NAME = re.compile(
    r"(?i)(?:^|[_-])(?:probe|scratch|debug|dbg|repro|tmp|temp|test|try|bench\w*|exp(?:eriment)?)"
    r"\d*(?:[_.-]|$)"
)
_ALIKE = 0.5


def mark_scratch(transcript: Transcript, attempts: list[KernelAttempt]) -> None:
    """Set `scratch` on each attempt that ran a script other than the solution."""
    answers = {a.call.code_path for a in attempts if a.call.purpose == "submit"}
    answers |= {file.path for file in transcript.files if file.origin == "final"}
    with_entry = {a.call.code_path for a in attempts if a.kernel and defined_entry(a.kernel.code)}
    for attempt in attempts:
        path = attempt.call.code_path
        if path == INLINE_PATH:
            attempt.scratch = True
        elif path and path not in answers:
            lacks_entry = bool(with_entry and attempt.kernel) and path not in with_entry
            attempt.scratch = bool(_SCRATCH_NAME.search(posixpath.basename(path))) or (
                lacks_entry and path.endswith(".py")
            )


def same_solution(earlier: KernelAttempt, later: KernelAttempt) -> bool:
    """Whether `later` ran a version of the program that `earlier` ran."""
    old, new = earlier.call.code_path, later.call.code_path
    if not (earlier.scratch or later.scratch) and not (old and new):
        return True  # a harness that takes source and no path evaluates only the solution
    if old == new != INLINE_PATH:
        return True
    # A script is often saved under a new name, or pasted again, for its next version.
    if earlier.scratch != later.scratch or earlier.kernel is None or later.kernel is None:
        return False
    if not earlier.scratch and _stem(old) != _stem(new):
        return False
    return similarity(earlier.kernel.code, later.kernel.code) >= _ALIKE


def _stem(path: str | None) -> str:
    """A file's name without its version: `kernel` for `kernel_v2.py` and `kernel_fixed.py`."""
    name = posixpath.basename(path or "").partition(".")[0]
    return re.sub(r"(?:[_-]?v?\d+|[_-](?:fixed|new|final))+$", "", name[-100:])
