"""Syntax errors that Python's parser lets through and its compiler refuses."""

from __future__ import annotations

import ast

from traceminer.core.source.faults import compile_fault
from traceminer.core.source.outline import Function
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_RISKY_STATEMENTS = frozenset({ast.Nonlocal, ast.Global, ast.Break, ast.Continue})


def check(kernel: ParsedKernel) -> Suspicion | None:
    if len(kernel.files) > 1 or not _could_fail(kernel):  # compiling every kernel would be slow
        return None
    fault = compile_fault(kernel.outline.tree)
    return Suspicion(*fault) if fault else None


def _could_fail(kernel: ParsedKernel) -> bool:
    """A quick test for constructs that Python's compiler may refuse after they parse."""
    outline = kernel.outline
    names = [[given.arg for given in function.args.args] for function in outline.functions]
    names += [[k.arg for k in call.keywords if k.arg] for call in outline.calls if call.keywords]
    return (
        any(len(set(listed)) < len(listed) for listed in names)
        or not _RISKY_STATEMENTS.isdisjoint(outline.node_types)
        or "__future__" in kernel.modules
        or _returns_outside_function(outline.tree)
    )


def _returns_outside_function(tree: ast.Module) -> bool:
    pending = list(tree.body)
    while pending:
        statement = pending.pop()
        if isinstance(statement, ast.Return):
            return True
        if not isinstance(statement, Function):
            pending += [*getattr(statement, "body", ()), *getattr(statement, "orelse", ())]
    return False
