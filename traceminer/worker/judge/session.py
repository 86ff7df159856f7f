"""One kernel and one reference on one device: what every check works with."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from traceminer.core.source.traits import Traits
from traceminer.worker.contain.launcher import Launcher
from traceminer.worker.gate import Gate
from traceminer.worker.job import Decided, Job, Result, unavailable
from traceminer.worker.judge.compare import Allowance, Outputs, misses, scale_of
from traceminer.worker.judge.harness_rules import HarnessRules
from traceminer.worker.judge.kernel import Call, KernelProcess
from traceminer.worker.judge.reference import Reference
from traceminer.worker.judge.weights import Pairing
from traceminer.worker.machine import Gpu
from traceminer.worker.shared import trees

LARGE = 1 << 30  # bytes of inputs and outputs beyond which fewer trials are run
_MOST_NEIGHBOURS = 16


@dataclass
class Trial:
    """Both sides' outputs on the same inputs."""

    inputs: list[Any]
    expected: Outputs
    got: Outputs
    call: Call
    tolerance: float
    rejection: str | None = None  # the words of the benchmark's own checker, if it objects
    accepted: bool = False  # that checker passes it, and would not pass just anything
    binding: bool = False  # it is the benchmark's own trial, so `rejection` is final

    @cached_property
    def scales(self) -> dict[str, float]:
        """The size of a typical element of each output; 1 for an output of zeros."""
        return {path: scale_of(tensor) or 1.0 for path, tensor in self.expected.items()}

    def allowance(self, relative: float | None = None) -> Allowance:
        """The error allowed: `relative` (by default the tolerance) of element plus output scale."""
        relative = self.tolerance if relative is None else relative
        return Allowance(relative, {path: relative * s for path, s in self.scales.items()})

    @cached_property
    def close(self) -> bool:
        """Whether the outputs pass: by the benchmark's checker if decisive, else by tolerance."""
        if self.accepted or self.binding:
            return self.accepted
        return not misses(self.expected, self.got, self.allowance())


@dataclass(frozen=True, slots=True)
class Seen:
    """The fingerprints of a trial's tensors."""

    inputs: list[int]
    expected: list[int]
    got: list[int]


@dataclass
class Session:
    job: Job
    launcher: Launcher
    gate: Gate
    gpu: Gpu | None
    sanitizer: str | None
    skipped: list[str]  # probes that break the GPU's context when the reference runs them
    reference: Reference
    kernel: KernelProcess
    seeds: list[int]  # of the inputs
    known: dict[str, Any]  # about the problem; kept for its other kernels
    share: float  # of the GPU's memory, which this check has been given
    patience: float | None  # for one call, in place of the time-out
    brief: bool = False  # a fault has been explained at another size, so none is looked into
    result: Result = field(default_factory=lambda: Result("correct"))  # gathers notes and figures

    # What the first trial finds out.
    size: int = 0
    first: Call | None = None
    poisoned: Call | None = None  # a call during which its memory was watched
    non_finite: float = 0.0
    stateful: bool = False  # a call changes the next, so the kernel is rebuilt before each
    inexact: bool = False  # small errors were looked into, and no variant explains them
    random: bool = False
    comparable: bool = True  # False when it is random in a way that a seed does not fix
    rejection: str | None = None  # why the harness would fail it, right as it may be
    pairing: Pairing | None = None
    reconciled: bool = False  # the reference's weights have been tried on the kernel

    # The kernel's state, to be put back in a new process.
    weights: Outputs = field(default_factory=dict)
    training: bool | None = None

    probing: str | None = None
    spoiled: bool = False  # an experiment has ruined what the kernel keeps between calls
    spent: float = 0.0  # in the kernel's calls
    quickest: float = math.inf  # of those calls, in seconds
    earlier: list[Seen] = field(default_factory=list)

    @property
    def device(self) -> torch.device:
        return self.reference.device

    @property
    def traits(self) -> Traits:
        return self.kernel.traits

    def note(self, text: str) -> None:
        if text not in self.result.notes:
            self.result.notes.append(text)

    def expect(self, inputs: list[Any]) -> Outputs:
        """The reference's outputs. If it raises, the verdict is `inconclusive`."""
        with self.reference.blamed("forward"):
            return self.reference.run(inputs)

    def give(self, inputs: list[Any], refill: bool = False) -> None:
        """Send inputs to the kernel, first rebuilding its model if calls change its state."""
        self.size = max(self.size, trees.size_of(inputs))
        if self.stateful:
            self.rebuild(self.kernel, self.weights)
        self.tidy()
        self.gate.step()
        self.kernel.give(inputs, refill)

    def call(self, **options: Any) -> Call:
        """Call the kernel on the inputs last given, once it is this check's turn on the GPU."""
        self.gate.step()
        # A Triton kernel compiles within its first call, and needs no GPU meanwhile.
        self.kernel.on_build = lambda building: self.gate.pause() if building else self.gate.step()
        seconds = self.patience
        if seconds and self.spent:  # it does finish, and may have to take turns with many others
            seconds = min(seconds + _MOST_NEIGHBOURS * self.quickest, self.job.settings.timeout)
        try:
            call = self.kernel.call(buffers=self.reference.buffers, seconds=seconds, **options)
        finally:
            self.kernel.on_build = lambda building: None
        self.spent += call.seconds
        self.quickest = min(self.quickest, call.seconds)
        return call

    def trial(
        self, inputs: list[Any], expected: Outputs | None = None, refill: bool = False, **how: Any
    ) -> Trial:
        """Run the kernel on `inputs`, and the reference too unless `expected` is given."""
        expected = self.expect(inputs) if expected is None else expected
        self.size = max(self.size, trees.size_of([inputs, expected]))
        memory = self.gpu.memory if self.gpu else 1 << 36
        self.kernel.plenty = max(memory, 32 * self.size)
        self.give(inputs, refill)
        return self.collect(inputs, expected, self.call(**how))

    def collect(self, inputs: list[Any], expected: Outputs, call: Call) -> Trial:
        """Fetch the outputs of `call` into a `Trial`, and add its fingerprints to `earlier`."""
        got = self.kernel.outputs(call, expected, self.reference.harness.compares_dtypes)
        sides = (list(map(trees.fingerprint, trees.tensors_in(v))) for v in (inputs, expected, got))
        self.earlier.append(Seen(*sides))
        trial = Trial(inputs, expected, got, call, self.rules.tolerance(inputs, expected))
        if self.rules.own_checker_works(inputs, expected):
            trial.rejection = self.rules.rejection(inputs, expected, got)
            trial.accepted = not trial.rejection and not self.rules.is_lax(inputs, expected)
        return trial

    @cached_property
    def rules(self) -> HarnessRules:
        return HarnessRules(self.reference, self.job.settings.tolerance)

    def rebuild(self, kernel: KernelProcess, weights: Outputs) -> None:
        """Construct the kernel's model anew with `weights`, and restore its training mode."""
        kernel.rebuild(weights)
        if self.training is not None:
            kernel.ask("set_training", training=self.training)

    def bring_up(self, kernel: KernelProcess) -> None:
        """Load the kernel in a newly started process, with the present size, weights and mode."""
        kernel.load()
        kernel.construct(self.reference.size)
        if self.weights or self.training is not None:
            self.rebuild(kernel, self.weights)

    @contextlib.contextmanager
    def experiment(self, what: str) -> Iterator[None]:
        """Run a block under conditions that the harness never imposes. `incorrect` and `invalid`
        verdicts pass through; any other is only noted, and the kernel's process is restarted.
        """
        try:
            yield
        except Decided as decided:
            if decided.result.verdict in ("incorrect", "invalid"):
                raise
            self.reference.ran_short |= decided.result.category in ("out_of_memory", "timeout")
            self.note(f"Not checked, as the experiment failed: {what}. {decided.result.reason}")
            self.restart()

    def restart(self, first_time: bool = False) -> None:
        """Replace the kernel's process, so that nothing is left of earlier calls."""
        self.gate.pause()
        self.kernel.process.end()
        builds, self.kernel = self.kernel.builds, KernelProcess(self.launcher, self.job)
        self.kernel.start(self.device.type, self.gpu.arch if self.gpu else None)
        try:
            self.bring_up(self.kernel)
        except Decided as decided:
            if first_time:  # at this size, which its constructor may refuse
                raise
            reason = f"It loaded once, and then not again. {decided.result.reason}"
            raise unavailable(reason, "worker", built=True) from None
        self.kernel.builds, self.spoiled = builds, False

    def tidy(self) -> None:
        """Hand back cached GPU memory, which the kernel's process may need."""
        if self.gpu and self.size > LARGE // 4:
            torch.cuda.empty_cache()
