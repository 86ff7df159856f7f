"""The arguments that a problem gives its solution, at each size, read without running it."""

from __future__ import annotations

import ast
import json
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from traceminer.core.problems import (
    ProblemSpec,
    from_text,
    kernelbench,
    sol_execbench,
    sol_inputs,
    task_folder,
)
from traceminer.core.source.outline import Outline, outline_of
from traceminer.diagnose.code.flow.constants import UNKNOWN, Constants, Tensor

# KernelBench's harness can be told to cast the inputs to any of these.
_PRECISIONS = ("torch.float32", "torch.float16", "torch.bfloat16")


class Arguments(NamedTuple):
    """What the entry point and its constructor are given; None where that is not known."""

    inputs: tuple[Any, ...] | None = None
    constructor: tuple[Any, ...] | None = None


@lru_cache(maxsize=64)
def arguments_of(problem: str) -> list[Arguments]:
    """One item for each size of the problem; empty if its sizes can't be read."""
    spec = from_text(problem)
    with suppress(LookupError, TypeError, ValueError, AttributeError, SyntaxError):
        if spec.format == sol_execbench.NAME:
            return _of_workloads(spec)
        if spec.format == task_folder.NAME and (outline := outline_of(spec.reference)):
            return [declared_arguments(outline, shape) for shape in _shapes(spec)]
        if spec.format == kernelbench.NAME and (outline := outline_of(spec.reference)):
            return [_cast(declared_arguments(outline, {}), dtype) for dtype in _PRECISIONS]
    return []


def declared_arguments(outline: Outline, shape: dict[str, Any]) -> Arguments:
    """What a module's two input functions return, with `shape` set as its globals."""
    names = {name if outline.defines(name) else name.upper(): v for name, v in shape.items()}
    constants = Constants(outline, overrides=names)
    returned = {
        function.name: constants.returned(function)
        for function in outline.functions
        if function.name in kernelbench.INPUT_FUNCTIONS
    }
    values = map(returned.get, kernelbench.INPUT_FUNCTIONS)
    return Arguments(*(value if isinstance(value, tuple) else None for value in values))


def _shapes(spec: ProblemSpec) -> list[dict[str, Any]]:
    if "shapes.py" not in spec.files:  # a log may show a grader, and not the sizes that it reads
        return [] if any("SHAPES" in text for text in spec.files.values()) else [{}]
    outline = outline_of(spec.files["shapes.py"])
    if outline is None or outline.calls or outline.stores["SHAPES"] != 1:
        return []
    return list(ast.literal_eval(outline.values["SHAPES"][0]))


def _cast(arguments: Arguments, dtype: str) -> Arguments:
    if arguments.inputs is None:
        return arguments
    return arguments._replace(
        inputs=tuple(
            replace(given, dtype=dtype if given.dtype == _PRECISIONS[0] else UNKNOWN)
            if isinstance(given, Tensor)
            else given
            for given in arguments.inputs
        )
    )


def _of_workloads(spec: ProblemSpec) -> list[Arguments]:
    definition = json.loads(spec.files["definition.json"])

    def tensor(form: dict[str, Any], axes: dict[str, int]) -> Any:
        shape = sol_inputs.shape_of(form, axes)
        return Tensor(tuple(shape), UNKNOWN) if shape else UNKNOWN

    inputs, outputs = definition["inputs"].values(), [UNKNOWN] * len(definition["outputs"])
    return [
        Arguments((*(tensor(form, size["axes"]) for form in inputs), *outputs))
        for size in spec.options["sizes"]
    ]
