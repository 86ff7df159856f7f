"""How many of its input's axes a kernel's mean and variance span, from what they divide by."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from traceminer.core.source.outline import targets_of, walk
from traceminer.core.source.syntax import argument, last_name
from traceminer.diagnose.code.subject import Subject

MAX_TEXT = 100_000
MAX_DIVISORS = 16

_STATISTIC_NAME = r"(?:\w{0,20}_)?(?:mean|mu|var|variance|rstd|inv_?std|inv_sigma)(?:_\w{0,20})?"
_STATISTIC = re.compile(rf"\b{_STATISTIC_NAME}\s*+=([^;]{{1,300}}+);")
_DIVISOR = re.compile(r"/\s*+(?:\((?:float|double)\)\s*+|(?:static_cast<\w++>|float)\()?(\w++|\()")
_DEFINITION = re.compile(r"\b(\w++)\s*+\*?=\s*+([^=;,][^;,]{0,200}+)")
_KERNEL = re.compile(r"\bvoid\s++(\w++)\s*+\(([^;{}()]{0,2000}+)\)\s*+\{")
_LAUNCH = re.compile(r"\b(\w++)\s*+(?:<[^;<>]{1,200}+>\s*+)?<<<[^;]{0,400}?>>>\s*+\(([^;]*+)")
_CAST = re.compile(r"(?:\(\w++\)\s*+|static_cast<\w++>\()(\w++)\)?")
_SIZE = re.compile(r"(?:\(int\w*+\)\s*+)?\w++\.size\((-?\d)\)")
_SQUARES = re.compile(r"\*\* ?2|pow\(2|square\(")
_RESHAPES = ("view(", "reshape(", "flatten(", "unsqueeze(")


class Axes(NamedTuple):
    """The axes that one divisor counts."""

    span: int
    shown: str
    line: int | None


def statistic_axes(subject: Subject) -> Axes | None:
    """None unless every statistic is divided by one count, whose axes are known.

    Two counts may be two steps of one mean, as in `sum / H / W`.
    """
    if len(subject.code) > MAX_TEXT or reshapes(subject):
        return None
    found = _in_native(subject) + _in_triton(subject) + _in_reductions(subject)
    counts = {axes and (axes.span, axes.shown) for axes in found}
    return found[0] if len(counts) == 1 else None


def reshapes(subject: Subject) -> bool:
    """Whether one axis in the source could be several of the input's."""
    return any(word in subject.code for word in _RESHAPES)


def _in_reductions(subject: Subject) -> list[Axes | None]:
    """`x.mean(dim=...)` and the like. A mean of means spans more than either says."""
    calls = [c for c in subject.outline.calls if last_name(c.func) in ("mean", "var", "var_mean")]
    if len(calls) > 2 or any(last_name(call.func) == "sum" for call in subject.outline.calls):
        return [None] if calls else []
    found: list[Axes | None] = []
    for call in calls:
        dim = argument(call, int(subject.outline.full_name(call.func).startswith("torch.")), "dim")
        shown = ast.unparse(dim) if dim else ""
        known = re.fullmatch(r"[\[(]?-?\d(?:, -?\d)*,?[\])]?", shown)
        span = len(re.findall(r"\d", shown))
        found.append(Axes(span, f"`dim={shown}`", call.lineno) if known else None)
    # LayerNorm needs a mean and a variance, over the same axes.
    alike = len({axes and axes.shown for axes in found}) == 1
    is_pair = any(last_name(call.func) != "mean" for call in calls) or (
        len(calls) == 2
        and not any(a in walk(b) for a, b in (calls, calls[::-1]))
        and bool(_SQUARES.search(subject.code))
    )
    return found if alike and is_pair else [None] * len(found)


def _in_native(subject: Subject) -> list[Axes | None]:
    text = subject.native_text
    definitions: dict[str, set[str]] = {}
    for name, value in _DEFINITION.findall(text) + _renamed_arguments(text):
        definitions.setdefault(name, set()).add(value.strip())
    found: list[Axes | None] = []
    for statistic in _STATISTIC.finditer(text):
        for divisor in _DIVISOR.findall(statistic[1]):
            if divisor in ("sqrt", "sqrtf", "std") or len(found) > MAX_DIVISORS:
                continue
            span = _native_span(divisor, definitions, depth=3)
            line = subject.native_line(statistic.start())
            found.append(Axes(span, f"it divides by `{divisor}`", line) if span else None)
    return found


def _renamed_arguments(text: str) -> list[tuple[str, str]]:
    """Parameters that a launch gives another name's value: the host's `N` may be the batch."""
    kernels = dict(_KERNEL.findall(text))
    pairs = [
        (parameter.rpartition(" ")[2], cast[1] if (cast := _CAST.fullmatch(given)) else given)
        for name, arguments in _LAUNCH.findall(text)[:MAX_DIVISORS]
        # From the end, where the sizes are, since a pointer's expression may hold commas.
        for parameter, given in zip(
            _last_first(kernels.get(name, "")),
            _last_first(arguments.rpartition(")")[0]),
            strict=False,
        )
    ]
    return [(parameter, given) for parameter, given in pairs if parameter != given]


def _last_first(items: str) -> list[str]:
    return [" ".join(item.split()) for item in reversed(items.split(","))]


def _native_span(name: str, definitions: dict[str, set[str]], depth: int) -> int | None:
    """How many `size(k)` are multiplied to give `name`."""
    values = definitions.get(name, set())
    if len(values) != 1 or not depth:
        return None
    spans = [
        1 if _SIZE.fullmatch(factor) else _native_span(factor, definitions, depth - 1)
        for factor in map(str.strip, next(iter(values)).split("*", 4))
    ]
    return sum(span or 0 for span in spans) if all(spans) else None


def _in_triton(subject: Subject) -> list[Axes | None]:
    found: list[Axes | None] = []
    for kernel in subject.reach.triton_kernels[:MAX_DIVISORS]:
        parameters = [parameter.arg for parameter in kernel.args.args]
        launch = subject.reach.first_launch(kernel)
        if launch is None:
            continue
        for divisor in _triton_divisors(kernel)[:MAX_DIVISORS]:
            name, span = last_name(divisor), None
            if name in parameters:
                span = _python_span(subject, argument(launch, parameters.index(name), name))
            found.append(Axes(span, f"it divides by `{name}`", divisor.lineno) if span else None)
    return found


def _triton_divisors(kernel: ast.AST) -> list[ast.expr]:
    return [
        node.right
        for statement in walk(kernel)
        if isinstance(statement, ast.Assign)
        and re.fullmatch(_STATISTIC_NAME, last_name(statement.targets[0]))
        for node in walk(statement.value)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)
        if not isinstance(node.left, ast.Constant)
    ]


def _python_span(subject: Subject, node: ast.expr | None) -> int | None:
    """How many names unpacked from one `.shape` are multiplied to give `node`."""
    sizes = {
        last_name(name)
        for assignment in subject.outline.assignments
        if assignment.value and last_name(assignment.value) == "shape"
        for name in getattr(targets_of(assignment)[0], "elts", ())
    }
    sizes -= subject.outline.values.keys()
    nodes = walk(node) if node else []
    plain = all(
        isinstance(part, ast.Name) or isinstance(getattr(part, "op", None), ast.Mult)
        for part in nodes
    )
    names = [part.id for part in nodes if isinstance(part, ast.Name)]
    return len(names) if plain and names and sizes.issuperset(names) else None
