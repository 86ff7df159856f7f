"""The benchmark's own test of an output, at one size: its checker, or else `allclose`."""

from __future__ import annotations

from typing import Any

import torch

from traceminer.core.problems import Harness
from traceminer.worker.judge import compare
from traceminer.worker.judge.compare import Outputs
from traceminer.worker.judge.reference import Reference
from traceminer.worker.shared import trees


class HarnessRules:
    def __init__(self, reference: Reference, tolerance: float | None) -> None:
        """A `tolerance` from the user or the log replaces the benchmark's checker."""
        self._reference, self._tolerance = reference, tolerance
        self._own = tolerance is None and type(reference.harness).check is not Harness.check
        self._passes_itself: bool | None = None
        self._zeros_pass: bool | None = None
        self._lax: bool | None = None

    def tolerance(self, inputs: list[Any], expected: Outputs) -> float:
        """The user's or the log's, else the problem's, else the usual one for the types in play."""
        if self._tolerance is not None:
            return self._tolerance
        stated = [
            self._reference.harness.tolerance(trees.dtype_name(t.dtype)) for t in expected.values()
        ]
        if known := [tolerance for tolerance in stated if tolerance is not None]:
            return max(known)
        floats = [t for t in trees.tensors_in([inputs, expected]) if t.is_floating_point()]
        return 1e-2 if any(tensor.element_size() < 4 for tensor in floats) else 1e-4

    def rejection(self, inputs: list[Any], expected: Outputs, got: Outputs) -> str | None:
        """Why the benchmark would fail these outputs; None if it would pass them."""
        if self._own:
            return self._checked(inputs, expected, got)
        tolerance = self.tolerance(inputs, expected)
        if compare.all_close(expected, got, tolerance):
            return None
        error = compare.largest_error(expected, got)
        if error <= tolerance:
            return "There is a NaN or an infinity, which allclose does not accept."
        scale = max(map(compare.scale_of, expected.values()))
        return (
            f"The largest error is {error:.2g}, on outputs of about {scale:.1g}, "
            f"at a tolerance of {tolerance:g}."
        )

    def own_checker_works(self, inputs: list[Any], expected: Outputs) -> bool:
        """Whether the benchmark has a checker of its own, and it passes its own reference."""
        if self._own and self._passes_itself is None:
            self._passes_itself = not self._checked(inputs, expected, expected)
        return bool(self._passes_itself)

    def zeros_pass(self, inputs: list[Any], expected: Outputs) -> bool:
        """Whether an output of zeros passes. The answer for the first inputs is cached."""
        if self._zeros_pass is None:
            zeros = {path: torch.zeros_like(tensor) for path, tensor in expected.items()}
            self._zeros_pass = not self.rejection(inputs, expected, zeros)
        return self._zeros_pass

    def is_lax(self, inputs: list[Any], expected: Outputs) -> bool:
        """Whether the test passes zeros, or 1.5 times the right values, so a pass shows little."""
        if self._lax is None:
            larger = {
                path: (tensor.float() * 1.5).to(tensor.dtype)
                for path, tensor in expected.items()
                if tensor.is_floating_point() and tensor.element_size() > 1
            }
            self._lax = self.zeros_pass(inputs, expected) or (
                bool(larger) and not self.rejection(inputs, expected, expected | larger)
            )
        return self._lax

    def _checked(self, inputs: list[Any], expected: Outputs, got: Outputs) -> str | None:
        """Run the benchmark's own checker. Returns its objection, or None if it passes `got`."""
        reference = self._reference
        # A checker may run the reference again, which must not write into our inputs.
        given = trees.copied(inputs) if reference.mutated or trees.has_objects(inputs) else inputs
        sides = [trees.shaped_like(reference.form, outputs) for outputs in (expected, got)]
        with reference.blamed("check"):
            said = reference.harness.check(given, *sides)
        return said and said[:400]
