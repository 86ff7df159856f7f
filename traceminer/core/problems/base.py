"""The interface between a benchmark's problem format and the rest of traceminer.

A format has two halves. `read` recognises a problem on disk and runs none of its code.
`Harness` runs only in the worker's sandbox, which hands it torch through `Runtime`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Protocol

from traceminer.core.problems.location import Location

Function = Callable[..., Any]


@dataclass(frozen=True, slots=True)
class ProblemSpec:
    """A whole problem, as the database stores it and a bundle carries it."""

    format: str
    entry: str  # the class or function that a kernel must define
    files: dict[str, str]  # by name; the first is the Python file with the reference
    name: str | None = None
    forbidden: list[str] = field(default_factory=list)  # names that a kernel may not use
    options: dict[str, Any] = field(default_factory=dict)  # the format's own; must fit in JSON

    @property
    def reference(self) -> str:
        return next(iter(self.files.values()))


@dataclass(frozen=True, slots=True)
class Size:
    """One test case of a problem, such as `rows=5`. A problem of one size leaves it empty."""

    values: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)  # the format's own; not shown

    @property
    def label(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.values.items())


class Runtime(Protocol):
    """What the worker lends to a harness."""

    torch: Any
    device: Any
    module: ModuleType  # the problem's first file, imported

    def seed(self, value: int) -> None:
        """Seed torch, numpy and `random`."""

    def place(self, value: Any) -> Any:
        """Move a model, or the tensors in a value, to the device and the run's precision."""

    def execute(self, file: str, names: Mapping[str, Any] | None = None) -> ModuleType:
        """Import one of the problem's or the kernel's files, with `names` already defined."""


class Harness:
    """How a benchmark makes inputs, calls a kernel and judges it. Formats subclass this."""

    draws_on_cpu = False  # the problem makes its inputs on the CPU, and the harness moves them
    casts_inputs = False  # every input tensor is cast to the run's precision, integers too
    shares_inputs = False  # the kernel gets the inputs as the reference left them
    passes_buffers = False  # inputs made by `torch.empty` are for the kernel to write to
    compares_dtypes = True
    compares_one_tensor = False  # it fails any kernel if the reference returns more

    def __init__(self, problem: ProblemSpec, runtime: Runtime) -> None:
        self.problem, self.runtime = problem, runtime
        self.torch, self.module = runtime.torch, runtime.module
        self.size = Size()

    def sizes(self) -> list[Size]:
        """Every size that the benchmark tests, in its order."""
        return [Size()]

    def select(self, size: Size) -> None:
        """Make the methods below work at this size."""
        self.size = size

    def seeds(self) -> list[int]:
        """The seed of each of the benchmark's own trials."""
        return [0, 1, 2]

    def inputs(self, seed: int) -> list[Any]:
        """The arguments of one call. The global generators have been given `seed`."""
        raise NotImplementedError

    def reference(self, seed: int) -> Function:
        """The reference as a function or module, with any weights drawn from `seed`."""
        raise NotImplementedError

    def load(self, files: Mapping[str, str], backend: str | None) -> Any:
        """Import or build the kernel, whose files are in the working folder, entry file first."""
        return self.runtime.execute(next(iter(files)))

    def candidate(self, entry: Function, weights: Mapping[str, Any]) -> Function:
        """The kernel's entry point, made callable like the reference.

        `weights` replace the usual ones. Only a harness that copies weights itself needs them.
        """
        return entry

    def tolerance(self, dtype: str) -> float | None:
        """For an output of this type. None means 1e-4, or 1e-2 where half types are in play."""
        return None

    def check(self, inputs: list[Any], expected: Any, got: Any) -> str | None:
        """Why the benchmark rejects this output. Override it unless the test is `allclose`."""
        raise NotImplementedError

    def refusal(self, files: Mapping[str, str]) -> str | None:
        """Why the benchmark would refuse this kernel without running it."""
        return None


class ProblemFormat(Protocol):
    """A module with these names. It may also define `read_solution` and `declared_entry`."""

    NAME: str
    ENTRY: str  # the usual name of a kernel's entry point
    SOLUTIONS: tuple[str, ...]  # glob patterns for the kernels that lie beside a problem

    def read(self, location: Location) -> ProblemSpec | None:
        """The problem at this file or folder; None if it is in another format."""

    def harness(self, problem: ProblemSpec, runtime: Runtime) -> Harness: ...
