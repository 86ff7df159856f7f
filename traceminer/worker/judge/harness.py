"""Why the benchmark's own check would reject a kernel whose values are right."""

from __future__ import annotations

from traceminer.worker.judge import compare
from traceminer.worker.judge.session import Session, Trial


def rejection(session: Session, trial: Trial) -> str | None:
    """A sentence on why the harness would fail this correct trial; None if it would pass."""
    reference, expected = session.reference, trial.expected
    if reference.harness.compares_one_tensor and not reference.plain_output:
        return "The harness can compare only a single tensor, and the reference returns more."
    if session.weights:
        return (
            "The harness matches weights only by seeding both constructors, and this kernel draws "
            "its weights differently; given the reference's, it is right."
        )
    if session.rules.rejection(trial.inputs, expected, expected):
        return "The reference's own output fails the harness's test, as one that holds NaN does."
    if reference.harness.shares_inputs and reference.changes_inputs and not reference.aliases_input:
        return "The reference changes its inputs, and the harness then hands those to the kernel."
    if session.gpu and (sentence := _tf32(session, trial)):
        return sentence
    if session.rules.rejection(trial.inputs, expected, trial.got):
        error = compare.largest_error(expected, trial.got)
        return (
            f"The harness's fixed tolerance of {trial.tolerance:g} is tighter than rounding allows "
            f"on these outputs: they differ by up to {error:.1e}."
        )
    return None


def _tf32(session: Session, trial: Trial) -> str | None:
    """A sentence if the harness fails the kernel because the reference runs in TF32, else None."""
    with session.reference.tolerant():
        theirs = session.reference.run(trial.inputs, harness=True)
        drift = compare.largest_error(trial.expected, theirs)
        if drift and session.rules.rejection(trial.inputs, theirs, trial.expected):
            under = session.trial(trial.inputs, theirs, harness=True)
            if session.rules.rejection(trial.inputs, theirs, under.got):
                error = compare.largest_error(trial.expected, trial.got)
                return (
                    f"The harness runs the reference in TF32, which moves it by {drift:.1e}; "
                    f"with TF32 off the kernel differs from it by {error:.1e}."
                )
    return None
