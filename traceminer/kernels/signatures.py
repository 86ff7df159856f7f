"""What a model looks like from outside: its constructor, its `forward` and its layers."""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass

from traceminer.core.source.outline import Function, Outline, outline_of, targets_of
from traceminer.core.source.syntax import last_name

_CONTAINERS = frozenset({"Module", "ModuleList", "ModuleDict", "Sequential", "ParameterList"})
_WITH_WEIGHTS = ("Conv", "Linear", "Bilinear", "Embedding", "LSTM", "GRU", "RNN", "Multihead")


@dataclass(frozen=True, slots=True)
class Signature:
    """The outside of one class."""

    parameters: tuple[str, ...]  # of the constructor
    required: int  # how many of those have no default
    inputs: tuple[int, float]  # the fewest and most arguments of `forward`
    layers: frozenset[str]  # kinds of torch.nn layer that hold weights
    attributes: frozenset[str]  # the names under which it keeps layers and parameters

    def fits(self, problem: Signature) -> bool:
        """Whether this kernel could stand in for `problem`, and something shows that it does."""
        if self.parameters[: len(problem.parameters)] != problem.parameters:
            return False
        if self.required > len(problem.parameters):
            return False
        if self.inputs[0] > problem.inputs[1] or problem.inputs[0] > self.inputs[1]:
            return False
        if "Parameter" in self.layers - problem.layers:  # it holds a layer's weights itself
            return bool(problem.parameters) and self.layers - {"Parameter"} <= problem.layers
        if self.layers != problem.layers:
            return False
        return bool(problem.parameters or self.attributes & problem.attributes)


def signature_of(code: str, class_name: str) -> Signature | None:
    """The signature of a class; None when `code` does not parse or has no such class."""
    outline = outline_of(code)
    if outline is None or class_name not in outline.classes:
        return None
    constructor = outline.method(class_name, "__init__")
    forward = outline.method(class_name, "forward")
    parameters, inputs = _parameters(constructor), _parameters(forward)
    most = math.inf if forward is None or forward.args.vararg else len(inputs)
    return Signature(
        parameters=parameters,
        required=len(parameters) - len(constructor.args.defaults) if constructor else 0,
        inputs=(len(inputs) - len(forward.args.defaults) if forward else 0, most),
        layers=frozenset(filter(None, (_layer(outline, call) for call in outline.calls))),
        attributes=frozenset(
            last_name(target)
            for assignment in outline.assignments
            if assignment.value and _layer(outline, assignment.value, containers=True)
            for target in targets_of(assignment)
        ),
    )


def _parameters(method: Function | None) -> tuple[str, ...]:
    given = [*method.args.posonlyargs, *method.args.args] if method else []
    return tuple(parameter.arg for parameter in given[1:])


def _layer(outline: Outline, node: ast.expr, *, containers: bool = False) -> str | None:
    """The kind of torch.nn layer that `node` constructs, if it holds weights.

    With `containers`, `Sequential` and the like count too.
    """
    if not isinstance(node, ast.Call) or not outline.full_name(node.func).startswith("torch.nn."):
        return None
    kind = last_name(node.func)
    weighted = kind.startswith(_WITH_WEIGHTS) or "Norm" in kind or kind == "Parameter"
    return kind if weighted or (containers and kind in _CONTAINERS) else None
