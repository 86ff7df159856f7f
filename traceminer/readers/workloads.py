"""One evaluation from a kernel's results at each size of its problem."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from traceminer.core.model import ToolCall

_MAX_DETAILED = 3  # failures whose whole output is kept; the rest usually repeat them


@dataclass(frozen=True, slots=True)
class WorkloadResult:
    """The result at one size. `label` is such as `rows=5`, and `status` is the harness's word."""

    label: str
    ok: bool | None
    status: str = ""
    output: str = ""
    runtime_ms: float | None = None
    ref_runtime_ms: float | None = None


def workloads_call(results: Sequence[WorkloadResult], code: str | None) -> ToolCall:
    """A submission that passes only if every workload did. Its result lists failures first."""
    failed = [result for result in results if result.ok is False]
    all_passed = bool(results) and all(result.ok for result in results)
    call = ToolCall("evaluate", 0, purpose="submit", code=code)
    call.ok = False if failed else all_passed or None
    if any(result.status == "COMPILE_ERROR" for result in failed):
        call.compiled = False
    lines = []
    if failed:
        lines.append(f"evaluate FAILED on {len(failed)} of {len(results)} workloads.")
    elif all_passed:
        lines.append(f"evaluate PASSED on {len(results)} of {len(results)} workloads.")
    for position, result in enumerate(failed):
        output = result.output.strip() if position < _MAX_DETAILED else ""
        lines.append(f"workload {result.label}: {result.status or 'failed'}\n{output}".rstrip())
    lines += [_passed_line(result) for result in results if result.ok]
    call.result = "\n".join(lines) or None
    ratios = [r.ref_runtime_ms / r.runtime_ms for r in results if r.ref_runtime_ms and r.runtime_ms]
    if all_passed and len(results) == 1:
        call.runtime_ms, call.ref_runtime_ms = results[0].runtime_ms, results[0].ref_runtime_ms
    elif all_passed and len(ratios) == len(results):
        call.claimed_speedup = geometric_mean(ratios)
    return call


def _passed_line(result: WorkloadResult) -> str:
    time = f", {result.runtime_ms:.4g} ms" if result.runtime_ms else ""
    reference = f", reference {result.ref_runtime_ms:.4g} ms" if result.ref_runtime_ms else ""
    return f"workload {result.label}: ok{time}{reference}"
