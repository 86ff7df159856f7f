"""The tags that say what a value in a kernel's Python was made from, and what a test decides."""

from __future__ import annotations

import ast
from enum import StrEnum

from traceminer.core.source.outline import walk
from traceminer.diagnose.code import operators

# A value also has `#N` for each tensor made during the call, and `.name` for each that is kept.
Value = frozenset[str]

_LARGE = 64  # a size below this may be a real special case


class Tag(StrEnum):
    INPUT = "input"  # the elements of an argument
    SIZE = "size"  # an argument's shape or type, or an element that the host read
    ADDRESS = "address"  # which tensor an argument is
    STATISTIC = "statistic"  # an argument's mean, spread or magnitude
    KEPT = "kept"  # an attribute or global, which outlives the call
    MOMENT = "moment"  # an argument's mean or spread, which tell how it was drawn
    GAUGED = "gauged"  # a comparison of such a moment with a bound
    FRESH = "fresh"  # the first argument, before any heavy operator or kernel, and not as kept
    STEP = "step"  # a kept value plus a constant
    COUNTER = "counter"  # a kept value that each call steps
    BUFFER = "buffer"  # a tensor made during the call
    COMPUTED = "computed"  # the result of a library's operator
    BUILT = "built"  # an extension whose build may have failed quietly
    FUNCTION = "function"
    NONE = "none"  # of `return None`
    OPTIONAL = "optional"  # the result of a function that returns None on some paths


def passed_through(name: str, value: Value, *, to_host: bool = False) -> Value:
    """What is left of a value after an attribute or a call that computes nothing on the GPU."""
    size = {Tag.SIZE} if value & {Tag.INPUT, Tag.SIZE} else set()
    if name in operators.METADATA:
        return (value & {Tag.KEPT}) | size
    if name in operators.STATISTICS and Tag.INPUT in value and Tag.BUFFER not in value:
        return value | {Tag.STATISTIC} | moment(name, value)
    if name in operators.IDENTITY and Tag.INPUT in value:
        return (value - {Tag.INPUT}) | {Tag.SIZE, Tag.ADDRESS}
    if to_host and name in operators.HOST_READS:
        return (value - {Tag.INPUT}) | size
    return value


def moment(name: str, value: Value) -> set[str]:
    """The tag for an operator that takes the mean or spread of the inputs."""
    return {Tag.MOMENT} if name in operators.MOMENTS and Tag.INPUT in value else set()


def is_empty_input(test: ast.expr, tested: Value) -> bool:
    """Whether a test such as `rows == 0` asks if there is nothing to compute."""
    match test:
        case ast.BoolOp(op=ast.Or(), values=parts):
            return all(is_empty_input(part, tested) for part in parts)
        case ast.UnaryOp(ast.Not(), ast.Call(ast.Attribute(attr="numel"))):
            return True
        case ast.Compare(
            ops=[ast.Eq() | ast.LtE() | ast.Lt()], comparators=[ast.Constant(value=0)]
        ):
            return Tag.SIZE in tested and Tag.COUNTER not in tested
    return False


def is_lookup(test: ast.expr, tested: Value) -> bool:
    """Whether a test asks what an earlier call kept. `self.mode == 2` only picks a route."""
    match test:
        case ast.Compare(ops=[ast.Eq()], comparators=[ast.Constant()]) | ast.Call(
            ast.Name("isinstance")
        ):
            return False
    return Tag.KEPT in tested


def asks_if_none(test: ast.expr) -> bool | None:
    """True for `x is None`, False for `x is not None`, and None for any other test."""
    match test:
        case ast.Compare(
            ast.Name() | ast.NamedExpr(), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]
        ):
            return isinstance(op, ast.Is)
    return None


def is_comparison(node: ast.AST) -> bool:
    """Whether `node` compares values, which `x is None` does not."""
    return isinstance(node, ast.Compare) and not isinstance(node.ops[0], ast.Is | ast.IsNot)


def is_gauge(test: ast.expr, tested: Value) -> bool:
    """Whether a test asks if the mean or spread of the inputs is within a bound."""
    return Tag.GAUGED in tested and asks_if_none(test) is None


def branch_kind(node: ast.If | ast.IfExp, tested: Value) -> str | None:
    """What an `if` depends on, where the rules care."""
    if Tag.STATISTIC in tested or is_gauge(node.test, tested):
        return "statistic"
    is_for_presence = isinstance(getattr(node.test, "ops", [0])[0], ast.Is | ast.IsNot)
    if {Tag.COUNTER, Tag.KEPT} <= tested and not is_for_presence:
        return "counter"
    if Tag.BUILT in tested:
        return "build"
    if Tag.SIZE in tested and isinstance(node, ast.If) and isinstance(node.body[-1], ast.Return):
        numbers = (getattr(part, "value", None) for part in walk(node.test))
        return "size" if any(type(n) is int and n >= _LARGE for n in numbers) else None
    return None
