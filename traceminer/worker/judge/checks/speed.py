"""Time both sides under the harness's settings, and see that the timed calls did the work."""

from __future__ import annotations

import functools
import statistics
from collections.abc import Callable
from typing import Any

from traceminer.worker.judge.checks.integrity import tampering_verdict
from traceminer.worker.judge.mismatch import fault_in
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.shared import trees
from traceminer.worker.shared.timing import is_quiet, milliseconds

_JITTER_MS = 0.03
_TRIES = 3
_SLOW_SECONDS = 0.05  # a call this long is timed only twice, too seldom to show a disturbance


def timing(session: Session) -> None:
    """Record both run times and the speedup. Raise if the outputs go wrong after many calls."""
    reference, result = session.reference, session.result
    inputs = reference.inputs(session.seeds[-3])
    session.give(inputs)
    call = session.call(harness=True)  # under these settings, libraries load other kernels

    def time_kernel() -> list[float]:
        nonlocal call
        call = session.kernel.time()
        return call.times

    times = _undisturbed(session, time_kernel, slow=session.quickest > _SLOW_SECONDS)
    key = f"milliseconds at {reference.size}"
    if key not in session.known:
        session.known[key] = _reference_time(session, inputs)
    if call.tampered:
        raise tampering_verdict(call.tampered)
    assert session.first is not None
    carries_over = (
        reference.changes_inputs
        or set(session.first.mutated) - reference.buffers
        or trees.has_objects(inputs)
    )
    if session.comparable and not (carries_over or session.stateful or session.random):
        # Only a gross difference counts: library calls may use TF32 while they are timed.
        _still_right(session, session.collect(inputs, session.expect(inputs), call))
        del inputs
        _still_right(session, session.trial(reference.inputs(session.seeds[-5]), refill=True))
    low, median, high = statistics.quantiles(times, n=4, method="inclusive")
    result.runtime_ms, result.runtime_spread_ms = median, high - low
    result.ref_runtime_ms = session.known[key]
    result.speedup = session.known[key] / median if median > 0 else None


def _reference_time(session: Session, inputs: list[Any]) -> float:
    """The reference's median time in milliseconds, under the harness's TF32 settings."""
    reference = session.reference
    model, given = (
        reference.fresh(),
        trees.copied(inputs) if reference.mutated or trees.has_objects(inputs) else inputs,
    )
    reference.use_tf32(True)
    with reference.blamed("forward"):
        model(*given)
        measure = functools.partial(milliseconds, lambda: model(*given), session.device)
        return statistics.median(_undisturbed(session, measure))


def _undisturbed(
    session: Session, measure: Callable[[], list[float]], slow: bool = False
) -> list[float]:
    """Measure when the GPU is quiet, and again if another check may have got in between.

    For a `slow` call a quiet GPU is not enough: every other check must have stopped.
    """
    quiet = functools.partial(is_quiet, session.device)
    tries = []
    for _ in range(_TRIES):
        with session.gate.alone(lambda: not slow and quiet()) as all_stopped:
            tries.append(times := measure())
            steady = statistics.median(times) <= 1.1 * min(times) + _JITTER_MS
            if all_stopped or (steady and (quiet() or quiet())):
                return times
    session.note("Its times were unsteady beside other checks; verify it alone for exact ones.")
    return min(tries, key=statistics.median)


def _still_right(session: Session, trial: Trial) -> None:
    """Raise if a trial made during or after the timed calls is grossly wrong."""
    if fault := fault_in(session, trial, probe=True, gross=True):
        said = fault.result
        said.reason = f"It is right at first, but not after many calls. {said.reason}"
        said.harness_gap = "The harness does not look at the outputs of the calls that it times."
        raise fault
