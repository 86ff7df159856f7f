"""Explain a kernel's wrong output by finding a variant of the reference that it does match.

A variant is the reference with one common mistake made on purpose, in an operator or a weight.
A distance is the mean error between two sets of outputs, relative to their scale.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import Tensor

from traceminer.worker.judge import compare
from traceminer.worker.judge.compare import Allowance, Outputs
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.judge.variants import Variant, variants_of
from traceminer.worker.judge.variants.base import Intercept
from traceminer.worker.judge.weights import is_constant

_SECONDS = 20.0
_PROMISING = 0.8  # of the reference's own distance
_BETTER = 0.25  # for a variant that is within the tolerance
_FAR_BETTER = 0.01  # for one that is not, as with a kernel that also uses TF32
_CERTAIN = 0.002
_WITHOUT = "the reference without "


@dataclass(frozen=True, slots=True)
class Explanation:
    variants: tuple[Variant, ...]  # the one that accounts for most comes first
    distance: float
    largest_error: float
    close: bool

    @property
    def sentence(self) -> str:
        what = " and ".join(variant.kernel_does for variant in self.variants)
        if what.startswith(_WITHOUT):
            what = what.replace(f" and {_WITHOUT}", " and ")
        instead = " and ".join(filter(None, (variant.problem_does for variant in self.variants)))
        how = f"to {self.largest_error:.0e}" if self.largest_error else "exactly"
        return f"It matches {what} {how}" + (f"; the problem {instead}." if instead else ".")


def explain(session: Session, trial: Trial) -> Explanation | None:
    """The one or two mistakes that reproduce the kernel's output, or None if none convinces.

    `trial` holds the inputs, the reference's outputs (`expected`) and the kernel's (`got`).
    Each variant is tried alone. If the best is still outside the tolerance, it is paired with
    each of the others, in case the kernel has two faults.
    """
    if not any(tensor.any() for tensor in trial.got.values()):
        return None  # zeros match any variant that underflows or drops a factor
    deadline = time.monotonic() + _SECONDS
    # In the smaller of the two scales, or a tiny output would match any other tiny one.
    scales = {p: min(s, compare.scale_of(trial.got[p]) or s) for p, s in trial.scales.items()}
    base = compare.mean_error(trial.expected, trial.got, scales)
    recorder = Intercept(())
    with session.reference.tolerant():
        session.reference.run(trial.inputs, within=recorder.active())
    variants = variants_of(recorder.calls, session.reference.model)

    def best_of(choices: list[tuple[Variant, ...]], enough: float) -> Explanation | None:
        """The choice of variants that comes nearest to the kernel's output.

        Stops at the deadline, or at one within the tolerance and at a distance below `enough`.
        """
        best = None
        for choice in choices:
            if time.monotonic() > deadline:
                session.note("Time ran out before every variant of the reference had been tried.")
                break
            found = _score_variants(session, trial, choice, scales, _PROMISING * base)
            # Of two that do about as well, the earlier is the more usual mistake.
            if found and (best is None or found.distance < 0.7 * best.distance):
                best = found
                if best.close and best.distance < enough:
                    break
        return best

    def convinces(found: Explanation) -> bool:
        # An approximation errs a little everywhere. It must not excuse a few gross errors.
        if found.variants[0].category == "activation_approximation" and not found.close:
            worst = compare.largest_error(trial.expected, trial.got)
            if found.largest_error > _BETTER * worst:
                return False
        bound = base * _BETTER if found.close else min(base, 1) * _FAR_BETTER
        return found.distance < bound

    best = best_of([(variant,) for variant in variants], _CERTAIN * base)
    if best is None:
        return None
    if not best.close:
        first = best.variants[0]
        pairs = [(first, other) for other in variants if other.kernel_does != first.kernel_does]
        both = best_of(list(pairs), _CERTAIN * best.distance)
        if both and both.close and both.distance < _BETTER * best.distance:
            best = both
    return best if convinces(best) else None


def _score_variants(
    session: Session,
    trial: Trial,
    choice: tuple[Variant, ...],
    scales: dict[str, float],
    most: float,
) -> Explanation | None:
    """Run the reference with the mistakes in `choice`, and measure how near the kernel is to it.

    Returns None if that run fails, has other shapes than the kernel's, is further than `most`,
    or gives one value throughout, as all sorts of faults would.
    """
    with session.reference.tolerant():
        outputs = _run(session, trial, choice)
        if compare.same_shapes(outputs, trial.got):
            distance = compare.mean_error(outputs, trial.got, scales)
            if distance > most or all(map(_is_flat, outputs.values())):
                return None
            absolute = {path: trial.tolerance * scale for path, scale in scales.items()}
            close = not compare.misses(outputs, trial.got, Allowance(trial.tolerance, absolute))
            return Explanation(choice, distance, compare.largest_error(outputs, trial.got), close)
    return None


def _is_flat(output: Tensor) -> bool:
    return output.numel() > 1 and is_constant(output)


def _run(session: Session, trial: Trial, choice: Sequence[Variant]) -> Outputs:
    """The reference's outputs with the mistakes in `choice` put in."""
    with _changed_weights(session, choice):
        return session.reference.run(trial.inputs, within=Intercept(choice).active())


@contextlib.contextmanager
def _changed_weights(session: Session, choice: Sequence[Variant]) -> Iterator[None]:
    """Apply the variants' changes to the reference's parameters and buffers, then undo them."""
    model = session.reference.model
    held = dict(model.named_parameters()) | dict(model.named_buffers())
    changes = [(held[name], change) for v in choice for name, change in v.weights.items()]
    originals = [(tensor, tensor.data) for tensor, _ in changes]
    try:
        for tensor, change in changes:
            tensor.data = change(tensor.data).contiguous()
        yield
    finally:
        for tensor, data in originals:
            tensor.data = data
