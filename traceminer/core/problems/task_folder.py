"""A task folder: `reference.py` as in KernelBench, `shapes.py`, `problem.yaml` and `check.py`.

The kernel is `solution.py`. Its class is also named `Model`, and is given the reference's weights.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from traceminer.core.problems import kernelbench
from traceminer.core.problems.base import Function, Harness, ProblemSpec, Runtime, Size
from traceminer.core.problems.location import Field, Location

NAME = "task_folder"
ENTRY = "Model"
SOLUTIONS: tuple[str, ...] = ("solution.py",)
_DTYPE_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16", "half": "float16"}


def read(location: Location) -> ProblemSpec | None:
    described = location.has("problem.yaml")
    if not (location.has("reference.py") and location.means("reference.py", "problem.yaml")):
        return None
    if not (described or location.has("shapes.py") or _has_solution(location)):
        return None
    files = {"reference.py": location.python("reference.py", ENTRY, kernelbench.INPUT_FUNCTIONS[0])}
    if location.has("shapes.py"):
        files["shapes.py"] = location.python("shapes.py", "SHAPES")
    files |= {
        name: location.text(name) for name in ("problem.yaml", "check.py") if location.has(name)
    }
    about = location.yaml("problem.yaml") if described else Field(None, "")
    about = Field({} if about.value is None else about.value, about.file)
    tolerances = {
        _DTYPE_NAMES.get(name, name.removeprefix("torch.")): _tolerance(value)
        for name, value in about.get("tolerance", {}).items()
    }
    return ProblemSpec(
        NAME,
        ENTRY,
        files,
        name=str(about.get("name", location.folder.name).value),
        forbidden=[name.of(str) for name in about.get("forbidden", []).elements()],
        options={"tolerance": tolerances, "eval": ".eval()" in files.get("check.py", "")},
    )


def _has_solution(location: Location) -> bool:
    """Whether there is a `solution.py` without `ModelNew`, for a KernelBench-style reference.

    That alone tells a task folder with no other files from a KernelBench problem.
    """
    solution = location.kernel or location.folder / SOLUTIONS[0]
    if solution.name != SOLUTIONS[0] or not solution.is_file():
        return False
    source = location.text(str(solution.absolute()))
    return kernelbench.ENTRY not in source and kernelbench.is_problem(location.text("reference.py"))


def _tolerance(given: Field) -> float:
    """A tolerance from a number or text (YAML reads `1e-3` as text), or a mapping's largest."""
    if isinstance(given.value, dict) and given.value:
        return max(_tolerance(part) for _, part in given.items())
    with suppress(TypeError, ValueError):
        if not isinstance(given.value, bool) and 0 <= float(given.value) < float("inf"):
            return float(given.value)
    raise given.error(f"must be a number that is not negative, not {given.value!r}")


class _TaskFolder(kernelbench.ModuleHarness):
    def sizes(self) -> list[Size]:
        if "shapes.py" not in self.problem.files:
            return [Size()]
        shapes = self.runtime.execute("shapes.py").SHAPES
        return [
            Size(shape.of(dict)) for shape in Field(list(shapes), "shapes.py", "SHAPES").elements()
        ]

    def select(self, size: Size) -> None:
        """Also set the size's values as globals of the reference module."""
        super().select(size)
        names = vars(self.module)
        for name, value in size.values.items():
            spellings = (name, name.upper())
            known = [spelling for spelling in spellings if spelling in names]
            names.update(dict.fromkeys(known[:1] or spellings, value))

    def candidate(self, entry: Function, weights: Mapping[str, Any]) -> Function:
        model: Any = super().candidate(entry, weights)
        if isinstance(model, self.torch.nn.Module):
            reference: Any = self.reference(kernelbench.SEED)
            state = reference.state_dict()
            state.update({name: weights[name] for name in state.keys() & weights.keys()})
            model.load_state_dict(state, strict=True)
        return cast(Function, model)

    def construct(self, model_class: type, seed: int) -> Function:
        model: Any = super().construct(model_class, seed)
        if isinstance(model, self.torch.nn.Module) and self.problem.options["eval"]:
            model.eval()
        return cast(Function, model)

    def tolerance(self, dtype: str) -> float | None:
        tolerances: dict[str, float] = self.problem.options["tolerance"]
        return tolerances.get(dtype)

    def refusal(self, files: Mapping[str, str]) -> str | None:
        for name in self.problem.forbidden:
            if any(name in text for text in files.values()):
                return f"The problem forbids {name}, and its grader finds that text in the source."
        return None


def harness(problem: ProblemSpec, runtime: Runtime) -> Harness:
    return _TaskFolder(problem, runtime)
