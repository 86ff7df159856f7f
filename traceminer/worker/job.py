"""What a worker is asked and what it answers. Both survive a trip through JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from traceminer.core.model import Blame, Severity
from traceminer.core.problems import kernelbench
from traceminer.core.source.entry import defined_entry, required_entry

# Raise this whenever a change could alter a verdict: stored verdicts are reused only under it.
CHECKS_VERSION = "3"

Protocol = Literal["strict", "replay"]
Verdict = Literal[
    "correct", "incorrect", "invalid", "compile_error", "runtime_error", "timeout", "inconclusive"
]


@dataclass(frozen=True, slots=True)
class Settings:
    """How to check a kernel. A change to any of these can change a verdict."""

    protocol: Protocol = "strict"
    timeout: float = 120.0  # for the kernel's own run, not its build
    precision: str | None = None  # fp32, fp16 or bf16; None when neither log nor user says
    tolerance: float | None = None
    trials: int | None = None
    entry: str | None = None  # a class or function to use in place of the format's own
    inject: str | None = None  # Python source whose names the reference and the kernel see
    python_path: tuple[str, ...] = ()  # folders with packages that the harness supplies
    stock_build: bool = False
    sanitizer_seconds: float = 60.0  # 0 turns the sanitizers off
    robustness: bool = False  # also try other sizes, NaN and infinity, for the notes
    memory_gb: float | None = None  # host memory; None is three quarters of the machine's


@dataclass(frozen=True, slots=True)
class Job:
    """One kernel against one problem."""

    code: str  # as the agent sent it
    reference: str | None = None
    settings: Settings = field(default_factory=Settings)
    repaired_code: str | None = None  # run as a what-if
    other_readings: tuple[str, ...] = ()  # a failure counts only if these fail too
    logged_built: bool | None = None  # a run that contradicts the log is repeated
    logged_correct: bool | None = None
    logged_both: bool = False  # the logs hold a pass and a failure, so any verdict contradicts one

    @property
    def entry(self) -> str:
        """The name of the class or function that is called."""
        named = self.settings.entry or required_entry(self.code, self.reference)
        return named or defined_entry(self.code) or kernelbench.ENTRY

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Job:
        """The inverse of `dataclasses.asdict`, also after JSON has turned tuples into lists."""
        settings = data["settings"] | {"python_path": tuple(data["settings"]["python_path"])}
        readings = tuple(data["other_readings"])
        mended: dict[str, Any] = {"settings": Settings(**settings), "other_readings": readings}
        return cls(**data | mended)


@dataclass(slots=True)
class Result:
    """A verdict with its evidence."""

    verdict: Verdict
    category: str | None = None  # None when correct
    cause: str | None = None
    reason: str = ""  # a sentence or two for a person
    output: str | None = None  # the compiler's or Python's own words
    line: int | None = None  # in the kernel's source
    built: bool | None = None  # it parsed, built and loaded; None when that was not settled
    build_path: str | None = None  # fast or stock; None when nothing was compiled
    repaired_verdict: Verdict | None = None
    harness_gap: str | None = None  # why the harness's own check would say otherwise
    runs: int = 1
    unstable: bool = False
    max_error: float | None = None
    tolerance: float | None = None
    runtime_ms: float | None = None
    runtime_spread_ms: float | None = None
    ref_runtime_ms: float | None = None
    speedup: float | None = None
    notes: list[str] = field(default_factory=list)  # what was not checked, among other things
    device: str | None = None  # the GPU's name, or cpu
    environment: dict[str, str] = field(default_factory=dict)  # versions of torch, CUDA and so on
    details: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    blame: Blame | None = None  # None for the category's usual one
    severity: Severity | None = None  # None when there is nothing to rank
    problem_weaknesses: list[str] | None = None  # None when the problem was not probed
    sizes: list[dict[str, Any]] = field(default_factory=list)  # each size's verdict and times


class Decided(Exception):
    """Ends a check, from any depth, with its result."""

    def __init__(self, verdict: Verdict, category: str | None, reason: str, **more: Any) -> None:
        super().__init__(reason)
        self.result = Result(verdict, category, reason=reason, **more)


def unavailable(reason: str, cause: str, **more: Any) -> Decided:
    """An `inconclusive` result for a fault of the verifier or of this machine."""
    return Decided("inconclusive", "environment_error", reason, cause=cause, **more)
