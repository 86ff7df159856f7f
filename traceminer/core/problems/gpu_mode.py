"""GPU MODE: `task.yml`, and `reference.py` with `generate_input`, `ref_kernel` and a checker.

The kernel is `submission.py`, whose `custom_kernel` takes all of its inputs as one value.
"""

from __future__ import annotations

import os
from pathlib import PurePosixPath
from typing import Any

from traceminer.core.problems.base import Function, Harness, ProblemSpec, Runtime, Size
from traceminer.core.problems.location import Location

NAME = "gpu_mode"
ENTRY = "custom_kernel"
SOLUTIONS: tuple[str, ...] = ("submission.py", "solutions/**/*.py")
_FUNCTIONS = ("generate_input", "ref_kernel", "check_implementation")
_SEED_RANGE = 100_000  # some tasks add their seed to the data, which a huge one would swamp


def read(location: Location) -> ProblemSpec | None:
    if not (location.has("task.yml") and location.means("task.yml", "reference.py")):
        return None
    task = location.yaml("task.yml")
    sources = {"reference.py": "reference.py"}
    for file in task.get("files", []).elements():
        name, source = file.get("name"), file.get("source")
        if PurePosixPath(name.of(str)).name != name.value:
            raise name.error("must be a file's name, with no folder")
        if source.of(str) == "@SUBMISSION@" or name.value == "eval.py":
            continue
        if not (source.value.endswith(".py") and location.has(source.value)):
            raise source.error(f"names {source.value}, which is not a Python file that exists")
        sources[name.value] = source.value
    files = {name: location.text(source) for name, source in sources.items()}
    location.python(sources["reference.py"], *_FUNCTIONS)
    cases = [
        {key: value.of(int, float, str, bool, list) for key, value in case.items()}
        for case in task.get("tests").elements() + task.get("benchmarks", []).elements()
    ]
    if not cases:
        raise task.get("tests").error("is empty")
    options = {"cases": cases, "multi_gpu": task.get("multi_gpu", False).of(bool)}
    files["task.yml"] = location.text("task.yml")
    return ProblemSpec(NAME, ENTRY, files, location.folder.name, options=options)


class _GpuMode(Harness):
    passes_buffers = True
    compares_dtypes = False

    def sizes(self) -> list[Size]:
        if self.problem.options["multi_gpu"]:
            raise RuntimeError("The task needs several GPUs.")
        return [
            Size({key: value for key, value in case.items() if key != "seed"}, case)
            for case in self.problem.options["cases"]
        ]

    def seeds(self) -> list[int]:
        return [int(self.size.extra.get("seed", 0))]

    def inputs(self, seed: int) -> list[Any]:
        arguments = dict(self.size.extra)
        if arguments.get("seed", seed) != seed:
            arguments["seed"] = seed % _SEED_RANGE
        return [self.module.generate_input(**arguments)]

    def reference(self, seed: int) -> Function:
        function: Function = self.module.ref_kernel
        return function

    def check(self, inputs: list[Any], expected: Any, got: Any) -> str | None:
        """Run the task's own checker, and return its message if it rejects the output.

        Newer tasks return `(passed, message)`; older ones a message, which is empty on a pass.
        """
        answer = self.module.check_implementation(inputs[0], got)
        passed, message = (
            answer
            if isinstance(answer, tuple)
            else (answer is True or answer in ("", None), answer)
        )
        return None if passed else str(message or "check_implementation rejects the output.")


def harness(problem: ProblemSpec, runtime: Runtime) -> Harness:
    # References turn on deterministic algorithms, which cuBLAS refuses without this.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    return _GpuMode(problem, runtime)
