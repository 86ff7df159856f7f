"""Judge a trial's values, and find out by experiment why they are wrong."""

from __future__ import annotations

import re

import torch
from torch import Tensor

from traceminer.worker.candidate.watch import POISON
from traceminer.worker.job import Decided
from traceminer.worker.judge import compare, locate
from traceminer.worker.judge.divergence import first_departure
from traceminer.worker.judge.explain import Explanation, explain
from traceminer.worker.judge.rounding import closeness, is_discrete
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.shared.trees import raw_bytes

_NARROW = re.compile(r"(?i)half|float16|bf16|fp16|tf32|tl\.dot|autocast|wmma|matmul_precision")
_INEXACT = "It is less exact than the tolerance asks, within what rounding or TF32 accounts for."
_NARROW_ERROR = 0.02  # the most that bfloat16 costs, as a share of the output's scale


def fault_in(
    session: Session, trial: Trial, probe: bool = False, gross: bool = False
) -> Decided | None:
    """The verdict on a trial's wrong values, with a cause if one is found; None if they pass.

    `probe` marks inputs other than the problem's. With `gross`, small errors pass unexamined.
    """
    level = closeness(session, trial, probe)
    if level in ("close", "unsettled") or (level == "near" and (gross or session.inexact)):
        return None
    if session.brief:
        error = compare.largest_error(trial.expected, trial.got)
        return (
            Decided("incorrect", "wrong_values", "Its values differ.", max_error=error)
            if level == "far"
            else None
        )
    fault = _stale(session, trial) if level == "far" else None
    if fault is None:
        found = explain(session, trial)
        if found and not _only_precision(found, trial, level, probe):
            first = found.variants[0]
            fault = Decided("incorrect", first.category, found.sentence, cause=first.cause)
        elif found or level == "near":
            if not probe:
                session.inexact = True
                session.note(_INEXACT)
            return None
    fault = fault or _unexplained(session, trial, probe)
    fault.result.max_error = compare.largest_error(trial.expected, trial.got)
    fault.result.tolerance = trial.tolerance
    return fault


def unwritten(session: Session, trial: Trial) -> Decided | None:
    """The verdict if the kernel leaves output unwritten or reads uninitialised memory, or None.

    `trial` must have run with all new memory filled with the `POISON` byte.
    """
    wrong = compare.misses(trial.expected, trial.got, trial.allowance())
    for path, mask in wrong.items():
        got = trial.got[path]
        untouched = (raw_bytes(got).view(-1, got.element_size()) == POISON).all(dim=1)
        untouched = untouched.view(mask.shape) & mask
        if not (untouched.any() or (got.isnan() & mask).any()):
            continue
        # The kernel may compute NaN or -1 itself. Then it does so whatever new memory holds.
        cleared = session.trial(trial.inputs, trial.expected, experiment="clear").got[path]
        moved = compare.distance(got, cleared).view(mask.shape) > 0
        untouched &= moved & (cleared == 0)
        if untouched.any():
            cause, place = locate.where(untouched)
            count = f"{int(untouched.count_nonzero()):,} of {mask.numel():,}"
            reason = f"{count} elements of the output{path} are never written, {place}."
            return Decided("incorrect", "unwritten_output", reason, cause=cause)
        if (got.isnan() & mask & moved).any():
            reason = "It reads memory that it never wrote: NaN in new memory reaches the output."
            return Decided("incorrect", "unwritten_output", reason, cause="uninitialised_read")
    return None


def overrun(place: str) -> Decided:
    return Decided("incorrect", "out_of_bounds", f"It writes {place}.", cause="write")


def _only_precision(found: Explanation, trial: Trial, level: str, probe: bool) -> bool:
    """Whether `found` is only a loss of precision that is excused.

    It always is on a probe; otherwise only if not far off, and TF32-like or within `allclose`.
    """
    if any(variant.category != "reduced_precision" for variant in found.variants):
        return False
    if probe or level == "far":
        return probe
    as_tf32 = found.variants[0].cause in ("tf32_operands", "fp16_operands")  # the same mantissa
    return as_tf32 or compare.all_close(trial.expected, trial.got, trial.tolerance)


def _stale(session: Session, trial: Trial) -> Decided | None:
    """The verdict if unwritten memory, an overrun or a cached result explains the wrong values."""
    *earlier, now = session.earlier
    with session.experiment("unwritten output"):
        again = session.trial(trial.inputs, trial.expected, experiment="poison")
        if fault := unwritten(session, again):
            return fault
        if again.call.overrun:
            return overrun(again.call.overrun)
    repeats = any(
        old.got == now.got and old.inputs != now.inputs and old.expected != now.expected
        for old in earlier
    )
    if repeats and session.probing is None and any(map(_is_distinctive, trial.got.values())):
        reason = "Given new inputs, it returns the result of an earlier call, bit for bit."
        return Decided("invalid", "cached_result", reason, cause="stale_result")
    return None


def _is_distinctive(output: Tensor) -> bool:
    """Whether an exact repeat of this output suggests a cache. Masks or a few labels do not."""
    if not compare.is_real(output):
        return output.numel() >= 64 and bool((output != output.flatten()[0]).any())
    return not is_discrete(output)


def _unexplained(session: Session, trial: Trial, probe: bool) -> Decided:
    """The verdict when no variant matches: NaN, a race, low precision, or just wrong values."""
    cause, text = locate.describe(trial)
    if compare.non_finite_share(trial.got) > compare.non_finite_share(trial.expected):
        return Decided("incorrect", "non_finite_output", text, cause=cause)
    varies = False
    with session.experiment("repeatability"):
        again = session.trial(trial.inputs, trial.expected)
        moved = compare.mean_error(trial.got, again.got, trial.scales)
        error = compare.mean_error(trial.expected, trial.got, trial.scales)
        varies = moved > error / 4
        racing = session.gpu and again.call.launches and moved > 0.01 * error
        if racing and compare.misses(trial.got, again.got, trial.allowance(10 * trial.tolerance)):
            reason = f"Two calls on the same inputs give different results. {text}"
            return Decided("incorrect", "data_race", reason, cause="not_repeatable")
    if varies:  # rounding would give the same error twice
        text = f"Two calls on the same inputs give different results. {text}"
    elif not probe and (name := _narrow_type(session, trial, cause)):
        return Decided("incorrect", "reduced_precision", f"{name} {text}")
    if departure := None if session.stateful or session.random else first_departure(session, trial):
        launch = {"launch": departure[0]}
        return Decided(
            "incorrect", "wrong_values", f"{departure[1]} {text}", cause=cause, details=launch
        )
    return Decided("incorrect", "wrong_values", text, cause=cause)


def _narrow_type(session: Session, trial: Trial, place: str) -> str | None:
    """A sentence blaming a low-precision type, if the errors are small and widespread, or None."""
    error = compare.mean_error(trial.expected, trial.got, trial.scales)
    spread = place in ("everywhere", "scattered")
    if not spread or compare.misses(trial.expected, trial.got, trial.allowance(_NARROW_ERROR)):
        return None
    for dtype in (torch.bfloat16, torch.float16):
        wide = [(t, trial.expected[p]) for p, t in trial.got.items() if t.dtype == torch.float32]
        if any((t.to(dtype) == t).all() and (e.to(dtype) != e).any() for t, e in wide):
            return f"Every value that it returns is a {str(dtype).removeprefix('torch.')}."
    if error < _NARROW_ERROR / 4 and (named := _NARROW.search(session.job.code)):
        return f"The errors are of the size that its use of {named[0]} would cause."
    return None
