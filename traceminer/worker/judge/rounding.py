"""Decide whether a difference beyond the tolerance could still be mere rounding."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

import torch
from torch import Tensor

from traceminer.worker.job import Decided
from traceminer.worker.judge import compare
from traceminer.worker.judge.compare import Allowance, Outputs, misses
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.judge.ties import TiesLike
from traceminer.worker.shared import trees

# `near` passes unless a variant of the reference explains the difference. `unsettled` is a probe
# on which the reference itself is too noisy to say.
Closeness = Literal["close", "near", "far", "unsettled"]

_NOISE = 4  # times the reference's own rounding error is as good as equal
_SUMMATION_NOISE = 32  # a plain loop loses this much more than torch's pairwise sums
_MOSTLY_NOISE = 0.25  # of the output's scale
_TIE_DRAWS, _TIE_ULPS, _MOST_TIES = 16, 32, 0.01


def closeness(session: Session, trial: Trial, probe: bool) -> Closeness:
    """How far off a trial is. A `probe` on other inputs than the problem's gets a wider margin."""
    if trial.close:
        return "close"
    if trial.binding:
        return "far"
    expected, got, tolerance = trial.expected, trial.got, trial.tolerance
    noise = _rounding_error(session, trial)
    typical = {path: compare.quantile(errors, 0.999) for path, errors in noise.items()}
    slack = {path: errors.mul_(_NOISE) for path, errors in noise.items()}

    def allowing(relative: float, factor: float) -> Allowance:
        """The allowance at `relative`, widened by `factor` times the typical rounding error."""
        absolute = trial.allowance(relative).absolute
        absolute = {path: a + factor * typical.get(path, 0) for path, a in absolute.items()}
        return Allowance(relative, absolute, slack)

    lost = any(typical[path] > _MOSTLY_NOISE * trial.scales[path] for path in typical)
    if lost and not probe and not misses(expected, got, allowing(tolerance, _SUMMATION_NOISE)):
        if compare.all_close(expected, got, tolerance):
            session.note("The reference's output is mostly rounding error, so it shows little.")
            return "close"
        reason = "The reference's own rounding error is too large for any comparison to hold."
        raise Decided("inconclusive", "reference_error", reason, cause="ill_conditioned")
    if not misses(expected, got, allowing(tolerance, _NOISE)):
        return "close"
    if probe and any(typical[p] > max(10 * tolerance, 1e-3) * trial.scales[p] for p in typical):
        return "unsettled"
    factor = _NOISE if has_halves(trial) else _SUMMATION_NOISE
    loose = max(3 * tolerance, 1e-2 if probe else min(20 * tolerance, 5e-3))
    wide = allowing(loose, factor)
    if not probe:  # looser than in proportion, but never looser than the harness's own atol
        least = allowing(tolerance, factor).absolute
        capped = {path: max(least[path], min(a, tolerance)) for path, a in wide.absolute.items()}
        small = all(scale < 1 for scale in trial.scales.values())
        wide = Allowance(tolerance, capped if small else least, slack)
    wrong = misses(expected, got, wide)
    if (
        not wrong
        or _as_good_as_harness(session, trial, wrong)
        or _order_of_equals(session, trial, wide)
        or _ties(session, trial, wide, wrong)
    ):
        return "near"
    return "far"


def is_discrete(tensor: Tensor) -> bool:
    """Whether it looks like a mask, labels or counts. Sparse and 8-bit tensors count too."""
    if (
        not tensor.is_floating_point()
        or tensor.element_size() == 1
        or tensor.layout != torch.strided
    ):
        return True
    sample = trees.sample_of(tensor).float()
    few_values = len(torch.unique(sample)) <= min(4, len(sample) / 8)
    return few_values or bool((sample == sample.round()).all())


def has_halves(trial: Trial) -> bool:
    """Whether any input or expected output is a float of fewer than 32 bits."""
    tensors = trees.tensors_in([trial.inputs, trial.expected])
    return any(tensor.is_floating_point() and tensor.element_size() < 4 for tensor in tensors)


def _rounding_error(session: Session, trial: Trial) -> Outputs:
    """For each element: how far float64, or inputs that differ in the last bit, would move it."""
    real = {path: t for path, t in trial.expected.items() if compare.is_real(t)}
    exact = session.reference.in_float64(trial.inputs) if real and not session.random else None
    if exact is None or not compare.same_shapes(exact, trial.expected):
        exact = {}
        if real and not session.random:
            session.note("The reference could not be run in float64, so its rounding is estimated.")
    noise = {path: compare.distance(real[path], exact.pop(path)) for path in real if path in exact}
    if real and not (noise and has_halves(trial)):
        for path, moved in _moved(session, trial, ulps=1, seed=0).items():
            if path in real:
                noise[path] = torch.maximum(noise[path], moved) if path in noise else moved
    return noise


def _moved(session: Session, trial: Trial, ulps: int, seed: int) -> Outputs:
    """How far each reference output element moves when the inputs get `ulps` ulps of noise."""
    generator = torch.Generator(session.device).manual_seed(seed)

    def nudge(tensor: Tensor) -> Any:
        if is_discrete(tensor):
            return tensor
        step = torch.finfo(tensor.dtype).eps * (ulps if tensor.element_size() >= 4 else 1)
        shift = torch.empty_like(tensor).uniform_(-step, step, generator=generator)
        return shift.mul_(tensor.nan_to_num(0, 0, 0)).add_(tensor)

    with session.reference.tolerant():
        other = session.reference.run(trees.map_tensors(nudge, trial.inputs))
        if compare.same_shapes(other, trial.expected):
            return {path: compare.distance(t, other[path]) for path, t in trial.expected.items()}
    return {}


def _as_good_as_harness(session: Session, trial: Trial, wrong: Outputs) -> bool:
    """Whether the kernel errs at most a few times as much as the reference does under TF32."""
    if not session.gpu:
        return False
    with session.reference.tolerant():
        theirs = session.reference.run(trial.inputs, harness=True)
        for path in wrong:
            want = {path: trial.expected[path]}
            # Triton truncates to TF32 where cuDNN rounds, which doubles the error.
            for measure, factor in (
                (lambda a, b: compare.mean_error(a, b, trial.scales), 3),
                (compare.largest_error, 4),
            ):
                if measure(want, trial.got) > factor * measure(want, theirs):
                    return False
        return compare.non_finite_share(trial.got) == compare.non_finite_share(trial.expected)
    return False


def _order_of_equals(session: Session, trial: Trial, allowance: Allowance) -> bool:
    """Whether the outputs match once the reference's sort or topk breaks ties like the kernel."""
    only_values = all(map(compare.is_real, trial.expected.values()))
    if only_values and "topk" not in session.reference.spec.reference:
        return False
    with session.reference.tolerant():
        steered = session.reference.run(trial.inputs, within=TiesLike(trial.got))
        if not misses(steered, trial.got, allowance):
            session.note("It puts values in another order, where torch leaves the order open.")
            return True
    return False


def _ties(session: Session, trial: Trial, allowance: Allowance, wrong: Outputs) -> bool:
    """Whether noise in the inputs' last bits moves the reference enough to cover the errors.

    That happens at a tie or a threshold, where the reference could go either way.
    """
    for path, mask in wrong.items():
        few = int(mask.count_nonzero()) <= max(1, _MOST_TIES * mask.numel())
        if compare.is_real(trial.expected[path]) and not few:
            return False
    reach: Outputs = {}
    for draw in range(1, _TIE_DRAWS + 1):
        for path, moved in _moved(session, trial, _TIE_ULPS, draw).items():
            if compare.is_real(trial.expected[path]):
                moved.mul_(2).add_(allowance.slack.get(path, 0))
            else:
                moved.masked_fill_(moved > 0, float("inf"))
            reach[path] = torch.maximum(reach[path], moved) if path in reach else moved
        if not misses(trial.expected, trial.got, replace(allowance, slack=reach)):
            session.note("A few elements differ where the reference is at a tie or a threshold.")
            return True
    return False
