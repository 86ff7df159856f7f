"""A `tl.arange` whose length is a constant that is not a power of two."""

from __future__ import annotations

import ast

from traceminer.core.source.outline import Function, walk
from traceminer.core.source.syntax import argument, last_name
from traceminer.diagnose.code.subject import Subject, Suspicion

MAX_KERNELS = 32


def check(subject: Subject) -> Suspicion | None:
    if "arange" not in subject.code or "triton" not in subject.code:
        return None
    for kernel in subject.reach.triton_kernels[:MAX_KERNELS]:
        launch = subject.reach.first_launch(kernel)
        if launch is None:
            continue
        for call in walk(kernel):
            if not isinstance(call, ast.Call) or last_name(call.func) != "arange":
                continue
            if len(call.args) != 2 or _integer(call.args[0]) != 0:
                continue
            length = _length(subject, kernel, launch, call.args[1])
            if length and length & (length - 1):
                evidence = f"tl.arange in `{kernel.name}` gets {length}, not a power of two."
                return Suspicion("compile_error", "triton_power_of_two", evidence, call.lineno)
    return None


def _length(subject: Subject, kernel: Function, launch: ast.Call, end: ast.expr) -> int | None:
    parameters = [parameter.arg for parameter in kernel.args.args]
    if isinstance(end, ast.Name) and end.id in parameters:
        given = argument(launch, parameters.index(end.id), end.id)
        return _integer(subject.outline.value_of(given))
    return _integer(end)


def _integer(node: ast.expr | None) -> int | None:
    is_literal = isinstance(node, ast.Constant) and type(node.value) is int
    value = getattr(node, "value", None) if is_literal else None
    return value if value is not None and value < 2**32 else None
