"""LayerNorm statistics over another number of axes than the reference's."""

from __future__ import annotations

import ast
import re

from traceminer.core.problems import kernelbench
from traceminer.core.source.outline import Outline
from traceminer.core.source.syntax import argument, last_name
from traceminer.diagnose.code.extents import reshapes, statistic_axes
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion
from traceminer.diagnose.code.reference import Reference, torch_calls

# With one of these in the reference, a mean in the kernel need not be LayerNorm's.
_OTHER_STATISTICS = (
    *("BatchNorm", "GroupNorm", "InstanceNorm", "RMSNorm", "_norm(", "Pool", "_pool"),
    *("mean(", "var(", "std(", "normalize("),
)


def check(kernel: ParsedKernel) -> Suspicion | None:
    reference = kernel.reference
    if reference is None or not (calls := reference.calls("LayerNorm", "layer_norm")):
        return None
    ranks = {_rank(call, reference.outline, kernelbench.REFERENCE, reference) for call in calls}
    if len(ranks) != 1 or (wanted := ranks.pop()) is None:
        return None
    found = _in_torch(kernel, reference)
    others = reference.code.replace("layer_norm(", "")
    if found is None and not any(word in others for word in _OTHER_STATISTICS):
        found = statistic_axes(kernel) if kernel.reach.runs_kernel else None
    # Two sizes may be all of three axes once two are merged, so only one against many is sure.
    if found is None or (found[0] == 1) == (wanted == 1):
        return None
    evidence = (
        f"The reference's LayerNorm spans the last {_axes(wanted)}, "
        f"but the kernel's statistics span {_axes(found[0])} ({found[1]})."
    )
    cause = "too_few_axes" if found[0] < wanted else "too_many_axes"
    return Suspicion("wrong_layernorm_axis", cause, evidence, found[2])


def _axes(count: int) -> str:
    return "1 axis" if count == 1 else f"{count} axes"


def _in_torch(kernel: ParsedKernel, reference: Reference) -> tuple[int, str, int | None] | None:
    """The axes of a LayerNorm that the kernel leaves to PyTorch."""
    outline = kernel.outline
    called = {last_name(call.func) for call in outline.calls}
    running = {
        assignment.value
        for assignment in outline.assignments
        if isinstance(assignment, ast.Assign) and last_name(assignment.targets[0]) in called
    }
    given = set(_constructor_parameters(outline, kernel.entry or "")) - outline.values.keys()
    for call in torch_calls(outline, "LayerNorm", "layer_norm"):
        shape = _shape(call)
        sizes = getattr(shape, "elts", [shape])
        # A product or a computed size may be several axes, flattened.
        plain = given.issuperset(map(last_name, sizes)) or not reshapes(kernel)
        runs = last_name(call.func) == "layer_norm" or call in running
        if (
            shape
            and plain
            and runs
            and (rank := _rank(call, outline, kernel.entry or "", reference))
        ):
            return rank, f"`{ast.unparse(shape)}`", call.lineno
    return None


def _shape(call: ast.Call) -> ast.expr | None:
    return argument(call, 0 if last_name(call.func) == "LayerNorm" else 1, "normalized_shape")


def _constructor_parameters(outline: Outline, model: str) -> list[str]:
    constructor = outline.method(model, "__init__")
    return [parameter.arg for parameter in constructor.args.args[1:]] if constructor else []


def _rank(call: ast.Call, outline: Outline, model: str, reference: Reference) -> int | None:
    """How many axes a LayerNorm call normalises over, or None if that can't be read."""
    shape = _shape(call)
    parameters = _constructor_parameters(outline, model)
    if isinstance(shape, ast.Name) and shape.id in parameters:
        shape = reference.arguments.get(parameters.index(shape.id))
        if isinstance(shape, ast.Name):
            values = reference.outline.values.get(shape.id, [])
            shape = values[0] if len(values) == 1 else None
    if isinstance(shape, ast.List | ast.Tuple):
        return None if any(isinstance(s, ast.Starred) for s in shape.elts) else len(shape.elts)
    if shape and (tail := re.fullmatch(r"\w+\.(?:shape|size\(\))\[-(\d):\]", ast.unparse(shape))):
        return int(tail[1])
    return 1 if isinstance(shape, ast.Constant) and isinstance(shape.value, int) else None
