"""A `try` that hides a failing kernel by letting PyTorch compute the result."""

from __future__ import annotations

from traceminer.core.model import Severity
from traceminer.core.source.outline import walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_REPORTS = frozenset({"print", "warn", "warning", "error", "exception", "print_exc"})


def check(kernel: ParsedKernel) -> Suspicion | None:
    if not kernel.outline.tries or not kernel.reach.runs_kernel:
        return None
    to_torch = [
        branch
        for branch, exits in kernel.exits_by_branch.items()
        if all(end.path.computes and not end.path.launches for end in exits)
    ]
    lines = [*kernel.paths.fallbacks, *(b.line for b in to_torch if b.kind == "except")]
    if lines:
        evidence = "If the custom kernel raises, PyTorch does the work in its place."
        line = min(lines)
        # Where PyTorch serves some inputs anyway, it is one of the solution's declared routes.
        plain = (end.path for end in kernel.paths.exits if not end.path.branch)
        is_route = any(path.computes and not path.launches for path in plain)
        severity: Severity | None = "note" if is_route or _reports(kernel, line) else None
        return Suspicion("kernel_not_used", "fallback_on_error", evidence, line, severity)
    if any(branch.kind == "build" for branch in to_torch) and kernel.reach.guarded_builds:
        # Many honest kernels guard their build. It is a shortcut only if the build does fail.
        evidence = "If the custom kernel does not build, PyTorch does the work in its place."
        line = min(kernel.reach.guarded_builds.values())
        return Suspicion("kernel_not_used", "fallback_on_build_error", evidence, line, "note")
    return None


def _reports(kernel: ParsedKernel, line: int) -> bool:
    """Whether the handler on this line prints or logs the failure, and so does not hide it."""
    handlers = (h for attempt in kernel.outline.tries for h in attempt.handlers if h.lineno == line)
    return any(last_name(node) in _REPORTS for handler in handlers for node in walk(handler))
