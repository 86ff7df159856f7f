"""A `tl.arange` whose length is a constant that is not a power of two."""

from __future__ import annotations

import ast

from traceminer.core.source.outline import Function, walk
from traceminer.core.source.syntax import argument, last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

MAX_KERNELS = 32


def check(kernel: ParsedKernel) -> Suspicion | None:
    if "arange" not in kernel.code or "triton" not in kernel.code:
        return None
    for triton_kernel in kernel.reach.triton_kernels[:MAX_KERNELS]:
        launch = kernel.reach.first_launch(triton_kernel)
        if launch is None:
            continue
        for call in walk(triton_kernel):
            if not isinstance(call, ast.Call) or last_name(call.func) != "arange":
                continue
            if len(call.args) != 2 or _integer(call.args[0]) != 0:
                continue
            length = _length(kernel, triton_kernel, launch, call.args[1])
            if length and length & (length - 1):
                evidence = f"tl.arange in `{triton_kernel.name}` gets {length}, not a power of two."
                return Suspicion("compile_error", "triton_power_of_two", evidence, call.lineno)
    return None


def _length(
    kernel: ParsedKernel, triton_kernel: Function, launch: ast.Call, end: ast.expr
) -> int | None:
    """The constant `end` of a `tl.arange`, looked up in the launch if it is a parameter."""
    parameters = [parameter.arg for parameter in triton_kernel.args.args]
    if isinstance(end, ast.Name) and end.id in parameters:
        given = argument(launch, parameters.index(end.id), end.id)
        return _integer(kernel.outline.value_of(given))
    return _integer(end)


def _integer(node: ast.expr | None) -> int | None:
    """The value of an integer literal below 2**32, or None for anything else."""
    is_literal = isinstance(node, ast.Constant) and type(node.value) is int
    value = getattr(node, "value", None) if is_literal else None
    return value if value is not None and value < 2**32 else None
