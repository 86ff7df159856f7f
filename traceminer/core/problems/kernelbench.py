"""KernelBench: one file with `Model`, `get_inputs` and `get_init_inputs`.

A kernel defines `ModelNew`. Its weights match only because both constructors get one seed.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from importlib.util import decode_source
from typing import Any

from traceminer.core.problems.base import Function, Harness, ProblemSpec, Runtime
from traceminer.core.problems.location import MAX_FILE_BYTES, Location

NAME = "kernelbench"
ENTRY = "ModelNew"
SOLUTIONS: tuple[str, ...] = ("kernel.py",)
REFERENCE = "Model"
INPUT_FUNCTIONS = ("get_inputs", "get_init_inputs")
SEED = 42
_TRIALS = 5
_DEFINES_MODEL = re.compile(r"^(?:class Model\b|Model *=|from \S++ import .*\bModel\b)", re.M)
_DEFINES_KERNEL = re.compile(r"^class ModelNew\b", re.M)
_IN_OWN_MODULE = ("triton", "tilelang", "cute")


def is_problem(source: str) -> bool:
    """Whether this Python source is a problem, and not a solution to one."""
    defines_model = "Model" in source and _DEFINES_MODEL.search(source)
    return bool(defines_model and not _DEFINES_KERNEL.search(source))


def spec_of(source: str) -> ProblemSpec:
    return ProblemSpec(NAME, ENTRY, {"reference.py": source})


def read(location: Location) -> ProblemSpec | None:
    name = "reference.py" if location.path.is_dir() else location.path.name
    if not (name.endswith(".py") and location.has(name)):
        return None
    try:
        source = decode_source((location.folder / name).read_bytes()[:MAX_FILE_BYTES])
    except (OSError, SyntaxError, UnicodeError):  # Python could not import it either
        return None
    return spec_of(source) if is_problem(source) else None


class ModuleHarness(Harness):
    """For any problem that is a `Model` with KernelBench's two input functions."""

    draws_on_cpu = True
    shares_inputs = True

    def inputs(self, seed: int) -> list[Any]:
        drawn = self.module.get_inputs()
        return list(drawn) if isinstance(drawn, list | tuple) else [drawn]

    def reference(self, seed: int) -> Function:
        return self.construct(self.module.Model, seed)

    def candidate(self, entry: Function, weights: Mapping[str, Any]) -> Function:
        return self.construct(entry, SEED) if isinstance(entry, type) else entry

    def construct(self, model_class: type, seed: int) -> Function:
        """Build the model on the device from `get_init_inputs`, with weights drawn from `seed`."""
        self.runtime.seed(SEED)
        arguments = self.runtime.place(list(getattr(self.module, "get_init_inputs", list)()))
        self.runtime.seed(seed)
        model: Function = self.runtime.place(model_class(*arguments))
        return model


class _KernelBench(ModuleHarness):
    casts_inputs = True
    compares_one_tensor = True

    def seeds(self) -> list[int]:
        generator = self.torch.Generator().manual_seed(SEED)
        draws = (
            self.torch.randint(0, 2**32 - 1, (1,), generator=generator) for _ in range(_TRIALS)
        )
        return [int(draw) for draw in draws]

    def load(self, files: Mapping[str, str], backend: str | None) -> Any:
        """Import the kernel. It sees the reference's names, except in Triton, TileLang or CuTe."""
        names = {"torch": self.torch, "nn": self.torch.nn} | vars(self.module)
        names.pop(ENTRY, None)
        return self.runtime.execute(next(iter(files)), {} if backend in _IN_OWN_MODULE else names)


def harness(problem: ProblemSpec, runtime: Runtime) -> Harness:
    return _KernelBench(problem, runtime)
