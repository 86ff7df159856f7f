"""Decide whether a kernel is right: run every check until one objects."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence

from traceminer.worker.job import Decided, Result
from traceminer.worker.judge.checks import AT_EVERY_SIZE, CHECKS, robustness, sanitizers
from traceminer.worker.judge.session import Session

# A sanitizer may know the cause of these.
_UNEXPLAINED = ("wrong_values", "non_finite_output", "data_race")


def strict(session: Session, thorough: bool = True) -> Result:
    """Judge the kernel at one size. Checks outside `AT_EVERY_SIZE` run only if `thorough`."""
    checks = CHECKS if thorough else [check for check in CHECKS if check in AT_EVERY_SIZE]
    result = _checked(session, checks[:1] if session.brief else checks)
    if session.job.settings.robustness and thorough and result.verdict == "correct":
        robustness.remark(session)
    unexplained = result.category in _UNEXPLAINED and not str(result.cause).endswith("_step")
    if not session.brief and (unexplained or (thorough and result.verdict == "correct")):
        if session.gpu and session.traits.needs_gpu:  # its memory is not ours while they start
            session.kernel.process.end()
        with contextlib.suppress(Decided):
            if fault := sanitizers.sanitize(session):
                if result.verdict != "correct":
                    fault.result.reason += f" {result.reason}"
                    fault.result.harness_gap = result.harness_gap
                elif fault.result.category == "data_race":
                    fault.result.reason += ". The race changed no output in these runs."
                result = fault.result
    if result.verdict == "correct":
        result.harness_gap = session.rejection
    elif session.rejection:
        result.harness_gap = None  # the harness would fail it too, if for another reason
    return result


def _checked(session: Session, checks: Sequence[Callable[[Session], None]]) -> Result:
    """Run and time `checks` in order. Returns the first objection, else the session's result."""
    seconds = session.result.details.setdefault("check_seconds", {})
    try:
        for check in checks:
            name = check.__name__.replace("_", " ")
            if session.spent > session.job.settings.timeout:
                session.note(f"Not checked, as the kernel is too slow for more calls: {name}.")
                continue
            started = time.monotonic() - session.gate.waited
            try:
                check(session)
            finally:
                seconds[check.__name__] = round(time.monotonic() - session.gate.waited - started, 3)
    except Decided as decided:
        return decided.result
    return session.result
