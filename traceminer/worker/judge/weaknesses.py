"""Probe a problem, with no kernel, for what lets a wrong kernel pass or a right one fail."""

from __future__ import annotations

from typing import Any

import torch

from traceminer.worker.judge import compare
from traceminer.worker.judge.compare import Outputs
from traceminer.worker.judge.harness_rules import HarnessRules
from traceminer.worker.judge.reference import Reference
from traceminer.worker.judge.weights import is_constant
from traceminer.worker.shared import problem, trees

_OTHER_INPUTS = 2


def find_weaknesses(reference: Reference, tolerance: float | None) -> dict[str, str]:
    """Each weakness at the selected size, with its evidence. The benchmark's own test decides."""
    seed = reference.harness.seeds()[0]
    probe = _Probe(reference, HarnessRules(reference, tolerance), seed)
    found = {
        "constant_output": probe.constant_output(),
        "zeros_pass": probe.zeros_pass(),
        "input_passes": probe.input_passes(),
        "parameters_hidden": probe.parameters_hidden(),
        "unstable_reference": probe.unstable_reference(),
        "reference_raises": probe.raises_when_cast(),
    }
    return {name: evidence for name, evidence in found.items() if evidence}


class _Probe:
    def __init__(self, reference: Reference, rules: HarnessRules, seed: int) -> None:
        self._reference, self._rules, self._seed = reference, rules, seed
        self._inputs = reference.inputs(seed)
        self._expected = self._run(self._inputs)

    def constant_output(self) -> str | None:
        """Evidence that one stored output passes for other inputs too, or None."""
        largest = 0.0
        for offset in range(1, _OTHER_INPUTS + 1):
            inputs = self._reference.inputs(self._seed + offset)
            other = self._run(inputs)
            if not compare.same_shapes(other, self._expected) or self._rules.rejection(
                inputs, other, self._expected
            ):
                return None
            largest = max(largest, compare.largest_error(other, self._expected))
        how = f"by at most {largest:.1g}" if largest else "not at all"
        return f"One stored output passes for other inputs: they move it {how}."

    def zeros_pass(self) -> str | None:
        if not self._rules.zeros_pass(self._inputs, self._expected):
            return None
        scale = max(map(compare.scale_of, self._expected.values()), default=0)
        return f"An output of zeros passes; the reference's is about {scale:.1g} in size."

    def input_passes(self) -> str | None:
        """Evidence that returning an input unchanged passes, or None."""
        for index, tensor in enumerate(trees.tensors_in_order(self._inputs)):
            returned = dict.fromkeys(self._expected, tensor)
            fits = all(
                (t.shape, t.dtype) == (tensor.shape, tensor.dtype) for t in self._expected.values()
            )
            if fits and index not in self._reference.buffers and self._passes(returned):
                return f"Returning input {index} unchanged passes."
        return None

    def parameters_hidden(self) -> str | None:
        """Evidence that a kernel could ignore parameters that start as ones or zeros, or None."""
        parameters = dict(self._reference.model.named_parameters())
        neutral = {
            name: p
            for name, p in parameters.items()
            if problem.is_plain(p) and is_constant(p) and float(p.flatten()[0]) in (0, 1)
        }
        if not neutral:
            return None
        initial = {name: parameter.data for name, parameter in neutral.items()}
        try:
            for parameter in neutral.values():
                parameter.data = parameter.data + parameter.new_empty(parameter.shape).uniform_(
                    0.2, 0.7
                )
            matter = False
            with self._reference.tolerant():
                matter = not self._passes(self._reference.run(self._inputs, harness=True))
        finally:
            for name, parameter in neutral.items():
                parameter.data = initial[name]
        names = ", ".join(list(neutral)[:4]) + ", ..." * (len(neutral) > 4)
        return (
            f"A kernel that ignores {names} passes, as they start as ones or zeros."
            if matter
            else None
        )

    def unstable_reference(self) -> str | None:
        """Evidence that the reference fails its own test, by NaN, randomness or TF32, or None."""
        reference = self._reference
        if not self._passes(self._expected):
            return "The reference's own output fails the test, as one that holds NaN does."
        if not self._passes(self._run(self._inputs, problem.SEED + 1)):
            return "The reference is random: a second call on the same inputs fails the test."
        with reference.tolerant():
            if reference.device.type == "cuda" and not self._passes(reference.run(self._inputs)):
                return (
                    "The reference runs in TF32, and its own full-precision result fails the test."
                )
        return None

    def raises_when_cast(self) -> str | None:
        """Evidence that the reference raises on integers cast to floats, as KernelBench does."""
        reference, tensors = self._reference, trees.tensors_in(self._inputs)
        if not reference.harness.casts_inputs or all(map(compare.is_real, tensors)):
            return None
        dtype = next((t.dtype for t in tensors if t.is_floating_point()), torch.float32)
        with reference.tolerant():
            reference.run(problem.place(self._inputs, reference.device, dtype, every=True))
            return None
        return "The harness casts integer inputs to floats, and the reference then raises."

    def _run(self, inputs: list[Any], seed: int = problem.SEED) -> Outputs:
        with self._reference.blamed("forward"):
            return self._reference.run(inputs, seed, harness=True)

    def _passes(self, outputs: Outputs) -> bool:
        same = compare.same_shapes(outputs, self._expected)
        return same and not self._rules.rejection(self._inputs, self._expected, outputs)
