"""The kernel writes all of its output, and nothing else."""

from __future__ import annotations

from traceminer.worker.job import Decided
from traceminer.worker.judge import mismatch
from traceminer.worker.judge.kernel import Call
from traceminer.worker.judge.session import Session
from traceminer.worker.shared import trees


def inputs_kept(session: Session) -> None:
    """Reject a kernel whose first call overwrote an input that the reference leaves alone."""
    assert session.first is not None
    if fault := changed_input(session, session.first):
        raise fault
    if session.reference.changes_inputs and not session.first.mutated:
        session.note("The reference changes its inputs in place, and the kernel does not.")


def changed_input(session: Session, call: Call) -> Decided | None:
    """The verdict if `call` overwrote an input that it may not write to, else None."""
    reference = session.reference
    for index in sorted(set(call.mutated) - (reference.mutated or set()) - reference.buffers):
        if not (reference.harness.passes_buffers and _is_ignored(session, index)):
            return input_mutated(index)
    return None


def _is_ignored(session: Session, index: int) -> bool:
    """Whether the reference never reads this input, which makes it a buffer for the kernel."""
    inputs = session.reference.inputs(session.seeds[0])
    before = session.expect(inputs)
    trees.storage_bytes(trees.tensors_in_order(inputs)[index]).fill_(1)
    after = session.expect(inputs)
    return all(trees.fingerprint(before[path]) == trees.fingerprint(after[path]) for path in before)


def input_mutated(index: int) -> Decided:
    reason = f"It overwrites input tensor {index}, which the reference leaves as it is."
    gap = "The harness never looks at the kernel's inputs again."
    return Decided("incorrect", "input_mutated", reason, harness_gap=gap)


def poisoned_memory(session: Session) -> None:
    """New memory is filled with NaN and fenced, so that neither luck nor padding hides a fault."""
    with session.experiment("unwritten output and overruns"):
        trial = session.trial(session.reference.inputs(session.seeds[-2]), experiment="poison")
        if not trial.close and (fault := mismatch.unwritten(session, trial)):
            fault.result.harness_gap = (
                "In the harness, new memory happens to hold the right values."
            )
            raise fault
        if trial.call.overrun:
            fault = mismatch.overrun(trial.call.overrun)
            fault.result.harness_gap = (
                "The write lands in the allocator's padding, and goes unseen."
            )
            raise fault
        session.poisoned = trial.call
