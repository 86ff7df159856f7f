"""A `try` that hides a failing kernel by letting PyTorch compute the result."""

from __future__ import annotations

import ast

from traceminer.core.source.outline import Function, walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion
from traceminer.diagnose.code.reach import Reach

MAX_TRIES = 32

# A handler that only words the error computes nothing.
_WORDING = ("str", "repr", "format", "format_exc")


def check(kernel: ParsedKernel) -> Suspicion | None:
    reach = kernel.reach
    if not kernel.outline.tries or not reach.runs_kernel:
        return None
    for attempt in kernel.outline.tries[:MAX_TRIES]:
        if not attempt.handlers:
            continue
        handler = attempt.handlers[-1]
        if _raises_or_launches(reach, handler.body):
            continue
        tried = _callees(attempt.body)
        if any(last_name(callee) in reach.launchers for callee in tried.elts):
            if _tests_for_build(reach, attempt):
                return _suspicion("fallback_on_build_error", "does not build", handler)
        elif reach.launches(tried) and (function := _running_function(kernel, attempt)):
            falls_through = _returns(attempt.body) and not _returns(handler.body)
            rest = _after(attempt, function) if falls_through else []
            if _left_to_torch(reach, handler.body + rest):
                return _suspicion("fallback_on_error", "raises", handler)
    return None


def _running_function(kernel: ParsedKernel, attempt: ast.Try) -> Function | None:
    """The function around it, if `forward` leads there. A warm-up or a self-test hides nothing."""
    for function in reversed(kernel.outline.functions):
        around = function.lineno <= attempt.lineno <= (function.end_lineno or 0)
        if around and function.name in kernel.reach.names:
            return function
    return None


def _tests_for_build(reach: Reach, attempt: ast.Try) -> bool:
    """Whether `forward` leaves the work to PyTorch when the extension is missing."""
    if (forward := reach.forward) is None:
        return False
    kept = {
        last_name(target)
        for node in walk(attempt)
        if isinstance(node, ast.Assign)
        for target in node.targets
    }
    for branch in [node for node in walk(forward) if isinstance(node, ast.If)][:MAX_TRIES]:
        tested = {last_name(node) for node in walk(branch.test)} - {""}
        if tested.isdisjoint(kept) and not reach.launches(branch.test):
            continue
        otherwise = branch.orelse or (_after(branch, forward) if _returns(branch.body) else [])
        if _left_to_torch(reach, branch.body) or _left_to_torch(reach, otherwise):
            return True
    return False


def _left_to_torch(reach: Reach, statements: list[ast.stmt]) -> bool:
    """Whether these compute a result, with no other custom kernel."""
    values = (n.value for n in _nodes(statements) if isinstance(n, ast.Return | ast.Assign))
    computes = any(
        isinstance(value, ast.BinOp)
        or (isinstance(value, ast.Call) and last_name(value.func) not in _WORDING)
        for value in values
    )
    return computes and not _raises_or_launches(reach, statements)


def _raises_or_launches(reach: Reach, statements: list[ast.stmt]) -> bool:
    raises = any(isinstance(node, ast.Raise) for node in _nodes(statements))
    return raises or reach.launches(_callees(statements))


def _after(statement: ast.stmt, function: Function) -> list[ast.stmt]:
    """The statements that follow it, up to a `return` that is sure to be met."""
    end = statement.end_lineno or 0
    following: list[ast.stmt] = []
    for node in walk(function):
        if isinstance(node, ast.stmt) and node.lineno > end:
            following.append(node)
            end = node.end_lineno or 0
            if isinstance(node, ast.Return):
                break
    return following


def _returns(statements: list[ast.stmt]) -> bool:
    return isinstance(statements[-1], ast.Return)


def _nodes(statements: list[ast.stmt]) -> list[ast.AST]:
    return [node for statement in statements for node in walk(statement)]


def _callees(statements: list[ast.stmt]) -> ast.Tuple:
    return ast.Tuple([n.func for n in _nodes(statements) if isinstance(n, ast.Call)], ast.Load())


def _suspicion(cause: str, when: str, handler: ast.ExceptHandler) -> Suspicion:
    evidence = f"If the custom kernel {when}, this `except` hides it and PyTorch does the work."
    return Suspicion("kernel_not_used", cause, evidence, handler.lineno)
