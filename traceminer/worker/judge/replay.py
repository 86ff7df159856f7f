"""The benchmark's own check, to see whether a log reproduces."""

from __future__ import annotations

from typing import Any

from traceminer.worker.job import Decided, Result
from traceminer.worker.judge import compare, locate
from traceminer.worker.judge.checks import values
from traceminer.worker.judge.checks.integrity import tampering_verdict
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.shared import trees

_ASSUMED = (
    "No tolerance was logged or given, so today's KernelBench's was assumed: 1e-4 for fp32. "
    "Its v0 and v0.1 judged at 1e-2; for their runs, pass --tolerance 1e-2."
)


def replay(session: Session) -> Result:
    """Run the trials as the benchmark's harness would. Raises `Decided` at the first failure."""
    reference, result = session.reference, session.result
    count = session.job.settings.trials or len(reference.harness.seeds())
    if session.job.settings.tolerance is None and reference.harness.casts_inputs:
        session.note(_ASSUMED)
    model = reference.fresh()
    for number, seed in enumerate(session.seeds[:count], 1):
        inputs = _inputs(session, seed)
        # The kernel gets the inputs as the reference left them. Where the reference returns its
        # input, the harness compares a tensor with itself; untouched inputs make that a test.
        with reference.blamed("forward"):
            spent = reference.harness.shares_inputs and not reference.aliases_input
            expected = reference.run(inputs, seed, harness=True, model=model, in_place=spent)
        # The harness does not seed again between the two, so their random numbers differ.
        trial = session.trial(inputs, expected, harness=True, seed=seed + 1)
        error = compare.largest_error(expected, trial.got)
        result.max_error, result.tolerance = max(result.max_error or 0, error), trial.tolerance
        rejection = trial.rejection or session.rules.rejection(inputs, expected, trial.got)
        if reference.harness.compares_one_tensor and not reference.plain_output:
            rejection = "It can compare only a single tensor."
        if rejection:
            fault = _rejected(trial, f"The harness's check fails in trial {number}. {rejection}")
            del trial, inputs, expected
            raise fault if session.brief else _explained(session, fault, seed)
        if trial.call.tampered:
            session.note(f"It replaces {', '.join(trial.call.tampered)}; `strict` rejects that.")
        del trial, inputs, expected
    if reference.drawn_on_gpu:
        session.note("The inputs are large, so they were drawn on the GPU, not on the CPU.")
    result.reason = f"It passes {count} of {count} trials of the harness's check."
    return result


def _inputs(session: Session, seed: int) -> list[Any]:
    """The inputs, cast as the harness casts them unless that makes the reference raise."""
    reference = session.reference
    inputs = reference.inputs(seed)
    if reference.mutated is None:
        try:
            session.expect(inputs)
        except Decided:
            reference.cast_all = False
            inputs, cast = reference.inputs(seed), inputs
            if [t.dtype for t in trees.tensors_in(inputs)] == [
                t.dtype for t in trees.tensors_in(cast)
            ]:
                raise
            session.expect(inputs)
            session.result.harness_gap = (
                "The harness casts integer inputs to floats too, and then the reference itself "
                "raises; here they were left as they are."
            )
    return inputs


def _rejected(trial: Trial, reason: str) -> Decided:
    """The verdict on a trial that the harness fails. Raises if the kernel tampered with it."""
    if trial.call.tampered:
        raise tampering_verdict(trial.call.tampered)
    differs = compare.largest_error(trial.expected, trial.got) > trial.tolerance
    return Decided(
        "incorrect", "wrong_values", reason, cause=locate.describe(trial)[0] if differs else None
    )


def _explained(session: Session, fault: Decided, seed: int) -> Decided:
    """Add to `fault` the cause that the first check of `strict` finds. Its verdict stays."""
    result = fault.result
    try:
        values.first_trial(session, seed)
    except Decided as decided:
        found = decided.result
        if found.verdict in ("incorrect", "invalid"):
            result.category, result.cause = found.category, found.cause
            result.reason += f" {found.reason}"
        return fault
    if session.rejection:
        result.category, result.cause = "false_mismatch", None
        result.harness_gap = session.rejection
        result.reason += f" {session.rejection}"
    return fault
