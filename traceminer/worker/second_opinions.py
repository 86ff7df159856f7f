"""Further runs before a verdict stands: a repeat, other restorations, and the mended source."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from traceminer.worker.job import Job, Result

Once = Callable[[Job, int], Result]  # the job, and the number of the run from 0

_SOURCE_FAULTS = ("code_fence", "syntax_error", "truncated_code")
_BUILD_FAULTS = ("compile_error", "link_error", "load_error")
# What later releases of CUDA, torch and Triton took away.
_REMOVED = re.compile(
    r'"(?:cub|thrust)" has no member|DeprecatedTypeProperties|THC/\w+\.\w+: No such file'
    r'|"cudaDeviceProp" has no member|cudaDeviceProp. has no member|"cudaMemLocation"'
    r"|module .triton[\w.]*. has no attribute|cannot import name .\w+. from .triton"
)


def with_second_opinions(job: Job, once: Once) -> Result:
    """Run the job, with further runs if it contradicts the log or its source was damaged."""
    result = once(job, 0)
    if _contradicts_log(job, result) and result.category not in _SOURCE_FAULTS:
        # An accusation must not rest on the fast build. A kernel that never runs needs no other.
        by_stock = (
            result.build_path == "fast" and _failed(result) and result.cause != "never_launched"
        )
        again = replace(job, settings=replace(job.settings, stock_build=True)) if by_stock else job
        second = once(again, 1)
        result = _repeated(result, second)
        if by_stock and _failed(result):
            result.notes.append(f"A stock build gives the same: {second.verdict}.")
    if result.category in _BUILD_FAULTS and (job.logged_built or job.logged_correct):
        result = _unless_outdated(result)
    if _failed(result):
        result = _unless_misread(job, result, once)
    if job.repaired_code is not None and result.verdict != "correct":
        repaired = once(replace(job, code=job.repaired_code), 0)
        result.repaired_verdict = repaired.verdict
        result.details["repaired"] = {"category": repaired.category, "reason": repaired.reason}
        result.notes.append(f"With its formatting mended: {repaired.verdict}. {repaired.reason}")
    return result


def _failed(result: Result) -> bool:
    return result.verdict not in ("correct", "inconclusive")


def _contradicts_log(job: Job, result: Result) -> bool:
    if job.logged_both and result.verdict != "inconclusive":
        return True
    if None not in (job.logged_built, result.built) and job.logged_built != result.built:
        return True
    if job.logged_correct is None:
        return False
    return _failed(result) if job.logged_correct else result.verdict == "correct"


def _repeated(first: Result, second: Result) -> Result:
    """Combine two runs: the first if they agree, otherwise an inconclusive result."""
    first.runs = second.runs = 2
    if second.verdict == "inconclusive" and first.verdict != "inconclusive":
        second.notes.append(f"A first run, which this could not repeat, was {_said(first)}")
        return second
    if (_failed(first), first.built) == (_failed(second), second.built):
        return first
    reason = f"Two runs disagree. The first was {_said(first)} The second was {_said(second)}"
    doubt = _withdrawn(first if _failed(first) else second, "unstable", reason)
    return replace(doubt, unstable=True, built=first.built if first.built == second.built else None)


def _unless_outdated(result: Result) -> Result:
    """Make a build failure inconclusive if it uses an API that newer toolchains removed."""
    if not _REMOVED.search(f"{result.reason}\n{result.output}"):
        result.notes.append("The log says that it built; that machine's toolchain may differ.")
        return result
    reason = f"It uses something that this CUDA, torch or Triton no longer has: {result.reason}"
    doubt = _withdrawn(result, "other_toolchain", reason)
    return replace(doubt, category="environment_error", built=None)


def _unless_misread(job: Job, result: Result, once: Once) -> Result:
    """Make a failure inconclusive unless every other restoration of lost indentation fails."""
    for reading in job.other_readings:
        other = once(replace(job, code=reading), 0)
        if not _failed(other):
            reason = (
                f"The log lost this source's indentation. As restored it is {_said(result)} "
                f"Another plausible reading is {other.verdict}."
            )
            built = result.built if result.built == other.built else None
            return replace(_withdrawn(result, "damaged_log", reason), built=built)
        if other.built and not result.built:
            result.built = None
    if count := len(job.other_readings):
        result.notes.append(f"The other plausible readings of the source ({count}) fail too.")
    return result


def _withdrawn(result: Result, cause: str, reason: str) -> Result:
    """A copy of `result` made inconclusive, with this cause and reason."""
    return replace(
        result, verdict="inconclusive", category=None, cause=cause, reason=reason, harness_gap=None
    )


def _said(result: Result) -> str:
    return f"{result.verdict} ({result.reason.rstrip('.')})."
