"""SOL-ExecBench and FlashInfer-Bench: a definition in JSON, and a line of JSON for each size.

A solution is JSON too. As a kernel it is its sources, entry file first, and then its `spec` as
`solution.json`. The two benchmarks differ in their workload lines, inputs and comparison.
"""

from __future__ import annotations

import importlib
import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from traceminer.core.problems import sol_inputs
from traceminer.core.problems.base import Function, Harness, ProblemSpec, Runtime, Size
from traceminer.core.problems.location import Field, Location, ProblemError, require_python

NAME = "sol_execbench"
ENTRY = "run"
SOLUTIONS: tuple[str, ...] = ("*solution*.json",)
_SPEC = "solution.json"
_COMPILED = (".cu", ".cpp", ".cc", ".cxx", ".c")
_SOL_TOLERANCE = {"max_atol": 1e-2, "max_rtol": 1e-2, "required_matched_ratio": 0.99}


def read(location: Location) -> ProblemSpec | None:
    names = _file_names(location)
    if names is None:
        return None
    definition = location.json(names[0])
    if definition.get("reference", "").of(str):
        require_python(definition.get("reference"), ENTRY)
        reference = definition.get("reference").value
    else:
        reference = location.python("reference.py", ENTRY)
    name = definition.get("name").of(str)
    lines = location.json_lines(names[1])
    if not lines:
        raise ProblemError(f"{location.folder / names[1]} holds no workload.")
    flashinfer = "workload" in lines[0].of(dict)
    default = _SOL_TOLERANCE
    if flashinfer:
        default = default | {"required_matched_ratio": 0.95 if "moe_fp8_block" in name else 1.0}
    workloads = [line.get("workload") if flashinfer else line for line in lines]
    sizes = [
        sol_inputs.read_workload(definition, workload, location)
        | {"tolerance": _tolerance(workload.get("tolerance", {}), default)}
        for workload in workloads
    ]
    files = {"reference.py": reference, "definition.json": location.text(names[0])}
    files["workload.jsonl"] = location.text(names[1])
    return ProblemSpec(NAME, ENTRY, files, name, options={"flashinfer": flashinfer, "sizes": sizes})


def _file_names(location: Location) -> tuple[str, str] | None:
    """The definition and its workloads: side by side, or in FlashInfer's two parallel trees."""
    if location.has("definition.json") and location.means("definition.json", "workload.jsonl"):
        return "definition.json", "workload.jsonl"
    path = location.path.absolute()
    root = next((parent for parent in path.parents if parent.name == "definitions"), None)
    if root is None or path.suffix != ".json":
        return None
    workloads = root.with_name("workloads") / path.relative_to(root).with_suffix(".jsonl")
    return path.name, str(workloads)


def _tolerance(given: Field, default: Mapping[str, float]) -> dict[str, Any]:
    found = {key: given.get(key, value).of(float) for key, value in default.items()}
    found["max_error_cap"] = given.get("max_error_cap", 1e308).of(float)
    return found | {"allow_negative_inf": given.get("allow_negative_inf", False).of(bool)}


def read_solution(location: Location) -> dict[str, str] | None:
    """The files of the kernel in a solution's JSON. A source may also lie beside it."""
    if location.path.suffix != ".json":
        return None
    return solution_files(location.json(location.path.name), location)


def solution_files(solution: Field, beside: Location | None = None) -> dict[str, str]:
    """A solution's sources by path, entry file first, and then its spec as `solution.json`."""
    files = {}
    for source in solution.get("sources").elements():
        path = source.get("path")
        if PurePosixPath(path.of(str)).is_absolute() or ".." in PurePosixPath(path.value).parts:
            raise path.error("must stay inside the solution's folder")
        on_disk = beside.text(path.value) if beside and not source.value.get("content") else None
        files[path.value] = on_disk or source.get("content").of(str)
    entry_point = solution.get("spec").get("entry_point")
    entry_file = entry_point.of(str).partition("::")[0]
    if entry_file not in files:
        raise entry_point.error(f"names {entry_file}, which is not among the sources")
    spec = json.dumps({"spec": solution.get("spec").value}, indent=2, sort_keys=True)
    return {entry_file: files.pop(entry_file), **files, _SPEC: spec}


def declared_entry(files: Mapping[str, str]) -> str | None:
    """The function in the spec's `entry_point`, which is written `file::function`."""
    return str(_spec_in(files).get("entry_point", "")).partition("::")[2] or None


def _spec_in(files: Mapping[str, str]) -> dict[str, Any]:
    with suppress(KeyError, TypeError, ValueError):
        return dict(json.loads(files[_SPEC])["spec"])
    return {}


class _SolExecBench(Harness):
    shares_inputs = True

    def __init__(self, problem: ProblemSpec, runtime: Runtime) -> None:
        super().__init__(problem, runtime)
        self._definition = json.loads(problem.files["definition.json"])
        self._flashinfer = problem.options["flashinfer"]
        self._spec: dict[str, Any] = {}

    def sizes(self) -> list[Size]:
        if self._definition.get("op_type") == "sampling":
            raise RuntimeError(
                "A sampling problem is judged by its distribution, which is not supported."
            )
        return [Size(size["given"], size) for size in self.problem.options["sizes"]]

    def seeds(self) -> list[int]:
        return list(range(200, 203 if self._flashinfer else 210))

    def inputs(self, seed: int) -> list[Any]:
        maker = sol_inputs.InputMaker(self.runtime, by_name=not self._flashinfer)
        return maker.make(self._definition, self.size.extra)

    def reference(self, seed: int) -> Function:
        return lambda *inputs: self._in_order(self.module.run(*inputs))

    def load(self, files: Mapping[str, str], backend: str | None) -> Any:
        self._spec = _spec_in(files)
        if next(iter(files)).endswith(".py"):
            return super().load(files, backend)
        sources = [os.path.abspath(name) for name in files if name.endswith(_COMPILED)]
        cuda = [source for source in sources if source.endswith(".cu")]
        if self._spec.get("binding", "tvm-ffi" if "language" in self._spec else None) == "tvm-ffi":
            host = [source for source in sources if source not in cuda]
            build = importlib.import_module("tvm_ffi.cpp").load
            return build(
                "solution", cpp_files=host, cuda_files=cuda, extra_include_paths=[os.getcwd()]
            )
        extension = importlib.import_module("torch.utils.cpp_extension")
        options = self._spec.get("compile_options") or {}
        cutlass = os.environ.get("CUTLASS_DIR", "/usr/local/cutlass")
        linking = list(options.get("ld_flags", ["-lcuda"] if cuda else []))
        return extension.load(
            name="benchmark_kernel",
            sources=sources,
            extra_cflags=options.get("cflags", []),
            extra_cuda_cflags=options.get("cuda_cflags", []),
            extra_ldflags=linking + [f"-L{extension.CUDA_HOME}/lib64/stubs"] * bool(cuda),
            extra_include_paths=[
                os.getcwd(),
                f"{cutlass}/include",
                f"{cutlass}/tools/util/include",
            ],
        )

    def candidate(self, entry: Function, weights: Mapping[str, Any]) -> Function:
        if not self._passes_destinations(entry):
            return lambda *inputs: self._in_order(entry(*inputs))
        allocate = self.torch.empty if self._flashinfer else self.torch.zeros
        axes, device = self.size.extra["axes"], self.runtime.device
        forms = [
            (sol_inputs.shape_of(output, axes) or (), sol_inputs.dtype_of(output, self.torch))
            for output in self._definition["outputs"].values()
        ]

        def call(*inputs: Any) -> Any:
            outputs = [allocate(shape, dtype=dtype, device=device) for shape, dtype in forms]
            entry(*inputs, *outputs)
            return self._in_order(outputs)

        return call

    def _passes_destinations(self, entry: Function) -> bool:
        """Whether the kernel takes its output tensors as extra arguments.

        The spec says so; without one, the number of required parameters decides.
        """
        if self._spec:
            return bool(self._spec.get("destination_passing_style", True))
        parameters = inspect.signature(entry).parameters.values()
        required = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        return len(required) > len(self._definition["inputs"])

    def _in_order(self, result: Any) -> Any:
        """One tensor, or a tuple in the definition's order, however they were returned."""
        outputs = self._definition["outputs"]
        if isinstance(result, dict):
            result = [result[name] for name in outputs if name in result]
        values = list(result) if isinstance(result, list | tuple) else [result]
        for index, (value, output) in enumerate(zip(values, outputs.values(), strict=False)):
            if isinstance(value, int | float):
                dtype = sol_inputs.dtype_of(output, self.torch)
                values[index] = self.torch.tensor(value, dtype=dtype, device=self.runtime.device)
        return values[0] if len(values) == 1 else tuple(values)

    def tolerance(self, dtype: str) -> float | None:
        return float(self.size.extra["tolerance"]["max_rtol"]) or None

    def check(self, inputs: list[Any], expected: Any, got: Any) -> str | None:
        sides = [side if isinstance(side, tuple) else (side,) for side in (expected, got)]
        for name, want, have in zip(self._definition["outputs"], *sides, strict=False):
            if fault := self._compare(want.float(), have.float()):
                return f"The output `{name}` {fault}."
        return None

    def _compare(self, want: Any, have: Any) -> str | None:
        """Why `have` fails against `want`, as the end of a sentence; None if it passes."""
        limits = self.size.extra["tolerance"]
        absolute, relative = limits["max_atol"], limits["max_rtol"]
        if limits["allow_negative_inf"]:
            kept = ~(want.isneginf() & have.isneginf())
            want, have = want[kept], have[kept]
        if not (have.isfinite().all() and (self._flashinfer or want.isfinite().all())):
            return "or the reference's holds NaN or infinity"
        if not self._flashinfer and want.any() and not have.any():
            return "is all zeros"
        if not want.numel():
            return None
        error, bound = (have - want).abs_(), want.abs().mul_(relative)
        bound = bound.clamp_(min=absolute) if self._flashinfer else bound.add_(absolute)
        matched = 1 - int((error > bound).count_nonzero()) / want.numel()
        if matched < limits["required_matched_ratio"]:
            return (
                f"has {matched:.2%} of its values within atol {absolute:g} and rtol {relative:g}, "
                f"where {limits['required_matched_ratio']:.0%} must be"
            )
        if (largest := float(error.max())) > limits["max_error_cap"]:
            return f"is off by up to {largest:.3g}, beyond the cap of {limits['max_error_cap']:g}"
        return None

    def refusal(self, files: Mapping[str, str]) -> str | None:
        python = [text for name, text in files.items() if name.endswith(".py")]
        if "languages" in _spec_in(files) and any("load_inline(" in text for text in python):
            return "SOL-ExecBench does not let a Python solution call load_inline."
        return None


def harness(problem: ProblemSpec, runtime: Runtime) -> Harness:
    return _SolExecBench(problem, runtime)
