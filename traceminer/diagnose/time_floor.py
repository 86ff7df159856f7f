"""The least time that a problem can take on a GPU, where that can be read without running it."""

from __future__ import annotations

import ast
import math
import operator
import re
from functools import lru_cache
from typing import Any, NamedTuple

from traceminer.core.problems import from_text, kernelbench
from traceminer.core.source.outline import Function, Outline, outline_of, targets_of, walk
from traceminer.core.source.syntax import last_name

MARGIN = 2  # for overclocking, a timer's resolution and Strassen's method


class Gpu(NamedTuple):
    """The makers' figures for the fastest variant of a model."""

    terabytes_per_second: float
    cache_megabytes: int
    teraflops: int  # dense, in 16 bits


GPUS = {
    "T4": Gpu(0.32, 4, 65),
    "V100": Gpu(1.14, 6, 130),
    "A10G": Gpu(0.6, 6, 125),
    "A100": Gpu(2.04, 40, 312),
    "L4": Gpu(0.3, 48, 121),
    "L40S": Gpu(0.87, 96, 366),
    "H100": Gpu(3.94, 50, 990),
    "H200": Gpu(4.8, 60, 990),
    "B200": Gpu(8.0, 126, 2500),
}
# With any of these, the output may not depend on every element of an input.
_PARTIAL = re.compile(
    r"(?i)gather|index|select|embed|stride|dilat|narrow|tri[ul]|diag|where|mask|chunk|split|pool"
    r"|interpolate|entropy|nll|rnn|lstm|gru|dropout|unbind|_like"
)
_ARITHMETIC: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}


def least_ms(problem: str, hardware: str, precision: str | None) -> tuple[float, str] | None:
    """A time that no kernel can beat, with the reason in words; None where that is not sure."""
    name = next(
        (word for word in re.findall(r"[A-Z]\d+[A-Z]?", hardware.upper()) if word in GPUS), None
    )
    if name is None or (work := _work(problem)) is None:
        return None
    gpu, (elements, operations) = GPUS[name], work
    size = elements * (4 if precision == "fp32" else 2)
    reading = (size - gpu.cache_megabytes * 2**20) / (gpu.terabytes_per_second * 1e9)
    multiplying = operations / (gpu.teraflops * 1e9)
    floor, why = max(
        (reading, f"reading {size / 1e6:,.0f} MB of inputs"),
        (multiplying, f"a product of {operations:.2g} operations"),
    )
    return (floor / MARGIN, f"on the {name}, {why} takes {floor:.3g} ms") if floor > 0 else None


@lru_cache(maxsize=256)
def _work(problem: str) -> tuple[int, int] | None:
    """How many input elements must be read, and the operations if it is one matrix product."""
    spec = from_text(problem)
    outline = outline_of(spec.reference) if spec.format == kernelbench.NAME else None
    forward = outline and outline.method(kernelbench.REFERENCE, "forward")
    if not outline or not forward or any(map(_PARTIAL.search, outline.names)):
        return None
    nodes = [node for method in outline.functions if method.col_offset for node in walk(method)]
    if any(isinstance(n, ast.Subscript) and last_name(n.value) != "shape" for n in nodes):
        return None
    makers = [f for f in outline.functions if f.name == kernelbench.INPUT_FUNCTIONS[0]]
    shapes = [_shape(outline, drawn) for drawn in _returned(makers[-1])] if makers else []
    names = [given.arg for given in forward.args.args[1:]]
    described = {
        n.value for n in nodes if isinstance(n, ast.Attribute) and n.attr in ("shape", "size")
    }
    read = {n.id for n in walk(forward) if isinstance(n, ast.Name) and n not in described}
    elements = sum(
        math.prod(s) for name, s in zip(names, shapes, strict=False) if s and name in read
    )
    body = [ast.unparse(s) for s in forward.body if not isinstance(s, ast.Expr)]
    product = rf"return (?:torch\.(?:matmul|b?mm)\({', '.join(names)}\)|{' @ '.join(names)})"
    is_product = len(body) == 1 and re.fullmatch(product, body[0])
    if is_product and len(shapes) == 2 and shapes[0] and shapes[1] and len(shapes[1]) > 1:
        return elements, 2 * math.prod(shapes[0]) * shapes[1][-1]
    return elements, 0


def _returned(maker: Function) -> list[ast.expr]:
    """The expression behind each input, if the function only assigns names and returns a list."""
    *statements, last = maker.body
    plain = (s for s in statements if isinstance(s, ast.Assign))
    values = {last_name(s.targets[0]): s.value for s in plain}
    if len(values) < len(statements) or "" in values:
        return []
    items = getattr(getattr(last, "value", None), "elts", ())
    return [values.get(last_name(item), item) for item in items]


def _shape(outline: Outline, drawn: ast.expr | None) -> list[int] | None:
    """The shape of a plain `torch.rand(...)` or `torch.randn(...)`."""
    if not isinstance(drawn, ast.Call) or last_name(drawn.func) not in ("rand", "randn"):
        return None
    try:
        shape = _sizes(outline, drawn.args)
    except (KeyError, ValueError, ArithmeticError, RecursionError):
        return None
    return shape if not drawn.keywords and 0 < math.prod(shape) < 2**50 else None


def _sizes(outline: Outline, nodes: list[ast.expr]) -> list[int]:
    """Evaluate constant size expressions to a flat list of integers; raise for any others."""
    sizes = []
    for node in nodes:
        match _bound(outline, node.value if isinstance(node, ast.Starred) else node):
            case ast.Constant(int(number)):
                sizes.append(number)
            case ast.Tuple(items) | ast.List(items):
                sizes += _sizes(outline, items)
            case ast.BinOp(left, op, right) if not isinstance(
                _bound(outline, left), ast.Tuple | ast.List
            ):
                a, b = _sizes(outline, [left, right])
                sizes.append(int(_ARITHMETIC[type(op)](a, b)))
            case _:
                raise ValueError("not a constant")
    return sizes


def _bound(outline: Outline, node: ast.expr) -> ast.expr:
    """The value of a global that is assigned once. A parameter may share its name."""
    for _ in range(8):
        values = outline.values.get(node.id, []) if isinstance(node, ast.Name) else []
        changed = (a for a in outline.assignments if isinstance(a, ast.AugAssign))
        if len(values) != 1 or last_name(node) in (last_name(targets_of(a)[0]) for a in changed):
            break
        node = values[0]
    return node
