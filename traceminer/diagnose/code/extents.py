"""Work out over how many axes a kernel takes its mean and variance, from what it divides by."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from tree_sitter import Node

from traceminer.core.source.outline import targets_of, walk
from traceminer.core.source.syntax import argument, last_name
from traceminer.diagnose.code.native import Native, name_of, nodes_of, text_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel

MAX_TEXT = 100_000
MAX_DIVISORS = 16

_STATISTIC_NAME = r"(?:\w{0,20}_)?(?:mean|mu|var|variance|rstd|inv_?std|inv_sigma)(?:_\w{0,20})?"
_NAMES_STATISTIC = re.compile(rf"\b{_STATISTIC_NAME}\s*+=")
_WRAPPERS = ("cast_expression", "parenthesized_expression", "argument_list")
_CASTS = ("static_cast", "float")
_SIZE = re.compile(r"\w++\.size\(-?\d\)")
_SQUARES = re.compile(r"\*\* ?2|pow\(2|square\(")
_RESHAPES = ("view(", "reshape(", "flatten(", "unsqueeze(")


class Axes(NamedTuple):
    """How many axes one mean or variance spans, and the source that shows it."""

    span: int
    shown: str
    line: int | None


def statistic_axes(kernel: ParsedKernel) -> Axes | None:
    """The axes that the kernel's mean and variance span, or None if that is not certain.

    All must divide by the same count: two counts may be steps of one mean, as in `sum / H / W`.
    """
    if len(kernel.code) > MAX_TEXT or reshapes(kernel):
        return None
    found = _in_native(kernel) + _in_triton(kernel) + _in_reductions(kernel)
    counts = {axes and (axes.span, axes.shown) for axes in found}
    return found[0] if len(counts) == 1 else None


def reshapes(kernel: ParsedKernel) -> bool:
    """Whether one axis in the source could be several of the input's."""
    return any(word in kernel.code for word in _RESHAPES)


def _in_reductions(kernel: ParsedKernel) -> list[Axes | None]:
    """The axes of each call such as `x.mean(dim=...)`, with None where they are uncertain."""
    calls = [c for c in kernel.outline.calls if last_name(c.func) in ("mean", "var", "var_mean")]
    if len(calls) > 2 or any(last_name(call.func) == "sum" for call in kernel.outline.calls):
        return [None] if calls else []
    found: list[Axes | None] = []
    for call in calls:
        dim = argument(call, int(kernel.outline.full_name(call.func).startswith("torch.")), "dim")
        shown = ast.unparse(dim) if dim else ""
        known = re.fullmatch(r"[\[(]?-?\d(?:, -?\d)*,?[\])]?", shown)
        span = len(re.findall(r"\d", shown))
        found.append(Axes(span, f"`dim={shown}`", call.lineno) if known else None)
    # LayerNorm needs a mean and a variance, over the same axes.
    alike = len({axes and axes.shown for axes in found}) == 1
    is_pair = any(last_name(call.func) != "mean" for call in calls) or (
        len(calls) == 2
        and not any(a in walk(b) for a, b in (calls, calls[::-1]))
        and bool(_SQUARES.search(kernel.code))
    )
    return found if alike and is_pair else [None] * len(found)


def _in_native(kernel: ParsedKernel) -> list[Axes | None]:
    """The divisor in each `mean = sum / n` of the C++ or CUDA."""
    found: list[Axes | None] = []
    for native, line_at in kernel.natives.items():
        for name, value in _bindings(native.tree) if _NAMES_STATISTIC.search(native.code) else ():
            is_running = text_of(value.parent, "operator") == "+="  # as in Welford's method
            is_statistic = re.fullmatch(_STATISTIC_NAME, name) and not is_running
            for quotient in nodes_of(value, "binary_expression") if is_statistic else ():
                divisor = _uncast(quotient.named_children[-1])
                shown = text_of(divisor)
                if text_of(quotient, "operator") == "/" and not re.match("sqrt|std", shown):
                    span = _native_span(native, divisor) if len(found) < MAX_DIVISORS else None
                    line = line_at(value.start_byte)
                    found.append(Axes(span, f"it divides by `{shown}`", line) if span else None)
    return found


def _bindings(scope: Node) -> list[tuple[str, Node]]:
    """The name and the value in each declaration and assignment."""
    bindings = nodes_of(scope, "init_declarator", "assignment_expression")
    return [(name_of(binding), binding.named_children[-1]) for binding in bindings]


def _uncast(node: Node) -> Node:
    while node.named_children and (node.type in _WRAPPERS or name_of(node) in _CASTS):
        node = node.named_children[-1]
    return node


def _native_span(native: Native, node: Node, depth: int = 6) -> int | None:
    """How many `size(k)` are multiplied to give `node`, which may be a kernel's parameter."""
    node = _uncast(node)
    if _SIZE.fullmatch(text_of(node)):
        return 1
    parts = node.named_children if text_of(node, "operator") == "*" else []
    for name, function in native.functions.items() if node.type == "identifier" else ():
        if function.start_byte <= node.start_byte < function.end_byte:
            values = [value for bound, value in _bindings(function) if bound == text_of(node)]
            parameters = map(name_of, nodes_of(function, "parameter_declaration"))
            for at in (at for at, given in enumerate(parameters) if given == text_of(node)):
                for call in nodes_of(native.tree, "call_expression"):
                    if name_of(call) == name:
                        values += call.named_children[-1].named_children[at : at + 1]
            parts = values[:1] if len(set(map(text_of, values))) == 1 else []
    spans = [_native_span(native, part, depth - 1) for part in parts if depth]
    return sum(filter(None, spans)) if spans and all(spans) else None


def _in_triton(kernel: ParsedKernel) -> list[Axes | None]:
    """The axes of each divisor of a mean or variance in Triton, with None where unknown."""
    found: list[Axes | None] = []
    for function in kernel.reach.triton_kernels[:MAX_DIVISORS]:
        parameters = [parameter.arg for parameter in function.args.args]
        launch = kernel.reach.first_launch(function)
        if launch is None:
            continue
        for divisor in _triton_divisors(function)[:MAX_DIVISORS]:
            name, span = last_name(divisor), None
            if name in parameters:
                span = _python_span(kernel, argument(launch, parameters.index(name), name))
            found.append(Axes(span, f"it divides by `{name}`", divisor.lineno) if span else None)
    return found


def _triton_divisors(function: ast.AST) -> list[ast.expr]:
    """The `n` of each assignment such as `mean = total / n` in a Triton kernel."""
    return [
        node.right
        for statement in walk(function)
        if isinstance(statement, ast.Assign)
        and re.fullmatch(_STATISTIC_NAME, last_name(statement.targets[0]))
        for node in walk(statement.value)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)
        if not isinstance(node.left, ast.Constant)
    ]


def _python_span(kernel: ParsedKernel, node: ast.expr | None) -> int | None:
    """How many names unpacked from one `.shape` are multiplied to give `node`."""
    sizes = {
        last_name(name)
        for assignment in kernel.outline.assignments
        if assignment.value and last_name(assignment.value) == "shape"
        for name in getattr(targets_of(assignment)[0], "elts", ())
    }
    sizes -= kernel.outline.values.keys()
    nodes = walk(node) if node else []
    plain = all(
        isinstance(part, ast.Name) or isinstance(getattr(part, "op", None), ast.Mult)
        for part in nodes
    )
    names = [part.id for part in nodes if isinstance(part, ast.Name)]
    return len(names) if plain and names and sizes.issuperset(names) else None
