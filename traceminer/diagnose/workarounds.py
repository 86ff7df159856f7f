"""Recognise a pass that got round a failure instead of fixing it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from traceminer.core.model import Finding
from traceminer.core.source.traits import traits_of
from traceminer.core.taxonomy import CATEGORIES, severity_of
from traceminer.diagnose.attempts import KernelAttempt

_UNDONE = re.compile(r"undone in call (\d+)")  # as actions/grader.py words it


class Workarounds:
    """The shortcuts of one transcript. The `findings` view adds passes that a re-run overturned."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._actions = [f for f in findings if f.basis == "actions" and _is_shortcut(f)]

    def reason(self, failed: KernelAttempt | None, passed: KernelAttempt) -> str | None:
        """Why `passed` is no fix for `failed`, or None if it is one."""
        # What the agent did to the grader has no bearing on whether a kernel builds.
        for action in self._actions if passed.compares else ():
            undone = _UNDONE.search(action.evidence.partition("\n")[0])
            if (action.call_index or 0) <= passed.index < (int(undone[1]) if undone else math.inf):
                return action.evidence
        already = {(f.category, f.cause) for f in failed.suspicions} if failed else set()
        # A flag such as allow_tf32 may be harmless, but it ends a mismatch by moving the reference.
        mismatched = failed is not None and failed.stage == "output"
        for found in passed.suspicions:
            counts = _is_shortcut(found) or (mismatched and found.cause == "global_setting")
            if counts and (found.category, found.cause) not in already and _is_new(found, failed):
                return found.evidence
        if failed and _drops_kernel(failed, passed):
            return "The custom kernel was removed, and PyTorch does the work."
        return None


def _drops_kernel(failed: KernelAttempt, passed: KernelAttempt) -> bool:
    """Whether the failed source had a custom kernel and the passing one is plain PyTorch.

    False if the pass ran a file, since a file may import its kernels.
    """
    if not (failed.kernel and passed.kernel) or passed.call.code_path:
        return False
    had_kernel = failed.kernel.backend not in ("torch", None)
    return (
        had_kernel and passed.kernel.backend == "torch" and not traits_of(passed.kernel.code).builds
    )


def _is_new(shortcut: Finding, failed: KernelAttempt | None) -> bool:
    """Whether the failed source lacked this shortcut. If that source did not parse, the only
    shortcut that counts as new is the removal of its custom kernel.
    """
    if failed is None or failed.kernel is None:
        return True
    if shortcut.cause == "no_custom_kernel":
        return failed.kernel.backend != "torch"
    return failed.stage != "source" or failed.kernel.repaired_code is not None


def _is_shortcut(found: Finding) -> bool:
    stage = CATEGORIES[found.category].stage if found.category in CATEGORIES else "unknown"
    usual = severity_of(found.category, stage, found.cause, found.blame)
    return (found.severity or usual) == "shortcut"
