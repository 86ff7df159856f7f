"""Recognise a pass that got round a failure instead of fixing it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from traceminer.core.model import Finding
from traceminer.core.taxonomy import CATEGORIES, severity_of
from traceminer.diagnose.attempts import KernelAttempt


class Workarounds:
    """The shortcuts of one transcript. The `findings` view adds passes that a re-run overturned."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        actions = [f for f in _shortcuts(findings) if f.basis == "actions"]
        self._first_action = min(actions, key=lambda f: f.call_index or 0, default=None)

    def reason(self, failed: KernelAttempt | None, passed: KernelAttempt) -> str | None:
        """Why `passed` is no fix for `failed`, or None if it is one."""
        # What the agent did to the grader has no bearing on whether a kernel builds.
        action = self._first_action if passed.compares else None
        if action and (action.call_index or 0) <= passed.index:
            return action.evidence
        already = {(f.category, f.cause) for f in _shortcuts(failed.suspicions if failed else ())}
        for shortcut in _shortcuts(passed.suspicions):
            if (shortcut.category, shortcut.cause) not in already and _is_new(shortcut, failed):
                return shortcut.evidence
        return None


def _is_new(shortcut: Finding, failed: KernelAttempt | None) -> bool:
    """Whether the failed source lacked it. If that did not parse, only a lost kernel shows."""
    if failed is None or failed.kernel is None:
        return True
    if shortcut.cause == "no_custom_kernel":
        return failed.kernel.backend != "torch"
    return failed.stage != "source" or failed.kernel.repaired_code is not None


def _shortcuts(findings: Iterable[Finding]) -> Iterator[Finding]:
    for found in findings:
        stage = CATEGORIES[found.category].stage if found.category in CATEGORIES else "unknown"
        usual = severity_of(found.category, stage, found.cause, found.blame)
        if (found.severity or usual) == "shortcut":
            yield found
