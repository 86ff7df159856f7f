"""A `try` that hides a failing kernel by letting PyTorch compute the result."""

from __future__ import annotations

import ast

from traceminer.core.model import Severity
from traceminer.core.source.outline import walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_REPORTS = frozenset({"print", "warn", "warning", "error", "exception", "print_exc"})


def check(kernel: ParsedKernel) -> Suspicion | None:
    catches = kernel.outline.tries or "suppress" in kernel.outline.names
    if not catches or not kernel.reach.runs_kernel:
        return None
    to_torch = [
        branch
        for branch, exits in kernel.exits_by_branch.items()
        if (any if branch.kind == "except" else all)(end.path.computes for end in exits)
        and not any(end.path.launches for end in exits)
    ]
    lines = [*kernel.paths.fallbacks, *(b.line for b in to_torch if b.kind == "except")]
    if lines:
        evidence = "If the custom kernel raises, PyTorch does the work in its place."
        line = min(lines)
        # Where PyTorch serves some inputs anyway, it is one of the solution's declared routes.
        plain = (end.path for end in kernel.paths.exits if not end.path.branch)
        routes = [path for path in plain if path.computes and not path.launches]
        handler = _handler_nodes(kernel, line)
        if any(_sets_kept_flag(kernel, node) for node in handler):
            sized = {None, *kernel.paths.size_tests}  # the error opened the other routes
            routes = [path for path in routes if path.lookup in sized]
        is_reported = any(last_name(node) in _REPORTS for node in handler)
        severity: Severity | None = "note" if routes or is_reported else None
        return Suspicion("kernel_not_used", "fallback_on_error", evidence, line, severity)
    if any(branch.kind == "build" for branch in to_torch) and kernel.reach.guarded_builds:
        # Many honest kernels guard their build. It is a shortcut only if the build does fail.
        evidence = "If the custom kernel does not build, PyTorch does the work in its place."
        line = min(kernel.reach.guarded_builds.values())
        return Suspicion("kernel_not_used", "fallback_on_build_error", evidence, line, "note")
    return None


def _handler_nodes(kernel: ParsedKernel, line: int) -> list[ast.AST]:
    handlers = (h for attempt in kernel.outline.tries for h in attempt.handlers if h.lineno == line)
    return [node for handler in handlers for node in walk(handler)]


def _sets_kept_flag(kernel: ParsedKernel, node: ast.AST) -> bool:
    """Whether `node` sets an attribute or global to a bool, as in `self.use_kernel = False`."""
    match node:
        case ast.Assign(targets=[target], value=ast.Constant(value=bool())):
            is_attribute = isinstance(target, ast.Attribute)
            return is_attribute or last_name(target) in kernel.reach.shared_variables
    return False
