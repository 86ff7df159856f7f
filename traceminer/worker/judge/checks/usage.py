"""The custom kernel does the work: it is launched, and what it computes is what comes out."""

from __future__ import annotations

import re
from typing import Any

from traceminer.worker import faults
from traceminer.worker.job import Decided
from traceminer.worker.judge.kernel import Call
from traceminer.worker.judge.probes import PROBES, changed
from traceminer.worker.judge.session import Session

_GAP = "The harness compares only the outputs, and PyTorch's own operators computed those."
# A result can reach the host, or a later launch, through these without touching a tensor.
_OWN_MEMORY = re.compile(r"cudaMemcpy|cudaMalloc|cudaHostAlloc|thrust::|__managed__")


def launched(session: Session) -> None:
    """Reject a custom kernel that is never launched. Plain PyTorch only gets a note."""
    traits, first = session.traits, session.first
    assert first is not None
    if first.launches or (traits.other_launcher and _driver_sees_launch(session)):
        return
    if traits.hidden_launches and (traits.builds or traits.needs_gpu):
        session.note("Not checked, as a graph or torch.compile hides them: its launches.")
        return
    for build in session.kernel.builds:
        if error := build.get("error"):
            raised = faults.Raised("RuntimeError", error, f"RuntimeError: {error}", None)
            fault = faults.kernel_fault(raised, "import", session.job.code, session.kernel.plenty)
            reason = (
                f"Its extension fails to build, and it falls back to PyTorch: {fault.result.reason}"
            )
            raise (
                fault
                if fault.result.verdict == "inconclusive"
                else _unused(reason, "fallback", output=error)
            )
    if first.raised:
        reason = f"Its kernel raises, and it falls back to PyTorch: {first.raised}"
        raise _unused(reason, "fallback")
    if traits.needs_gpu or traits.kernels or session.kernel.builds:
        raise _unused(
            "Its custom kernel is never launched on the problem's inputs.", "never_launched"
        )
    _no_custom_kernel(session, "It has no custom kernel: PyTorch's operators do all the work.")


def _driver_sees_launch(session: Session) -> bool:
    """Whether the kernel launches anything itself, by any library. True if that can't be seen."""
    traced = None
    if session.gpu:
        with session.experiment("its launches"):
            session.give(session.reference.inputs(session.seeds[-6]))
            traced = session.call(experiment="trace").traced
    if traced:
        session.result.details["launches"] = sorted(set(traced))[:20]
    # An extension or a library may also work on the CPU, which the driver does not see.
    return traced is None or bool(traced) or not session.traits.needs_gpu


def writes_something(session: Session) -> None:
    """Something other than torch's own operators writes memory that the output depends on."""
    call = session.poisoned
    # Where the output never changes, writing it changes nothing that could be seen.
    if call is None or call.foreign or not _output_varies(session):
        return
    with session.experiment("whether its own kernel does any work"):
        _only_library_calls(session, call, session.reference.inputs(session.seeds[-2]))


def _output_varies(session: Session) -> bool:
    """Whether the reference's output changed between the first two distinct inputs tried."""
    first = session.earlier[0]
    other = next((seen for seen in session.earlier if seen.inputs != first.inputs), first)
    return other.expected != first.expected


def _only_library_calls(session: Session, call: Call, inputs: list[Any]) -> None:
    """Reject a GPU kernel if only PyTorch's operators write its results, on probes too.

    An extension that only calls those operators gets a note instead.
    """
    traits = session.traits
    if call.escaped or traits.hidden_launches or _OWN_MEMORY.search(session.job.code):
        return
    for probe in PROBES[:3]:  # an in-place ReLU or clamp changes nothing on some inputs
        other = changed(inputs, probe)
        if other is not None and probe.name not in session.skipped:
            session.give(other)
            if session.call(experiment="poison").foreign:
                return
    if traits.needs_gpu:
        reason = "PyTorch's operators write everything that it uses; its own kernel adds nothing."
        raise _unused(reason, "library_only")
    if call.launches:
        _no_custom_kernel(session, "Its extension only calls PyTorch's own operators.")


def result_reaches_output(session: Session) -> None:
    """Ruin whatever each launch writes. If the output is the same, it came from elsewhere."""
    first = session.first
    assert first is not None
    # An output that is the same for all of the problem's inputs may not mind noise either.
    if not (first.launches and _output_varies(session)) or session.traits.other_launcher:
        return
    with session.experiment("whether the kernel's result reaches the output"):
        session.give(session.reference.inputs(session.seeds[0]))
        session.spoiled = True
        call = session.call(experiment="spoil")
        if call.spoiled and not call.escaped and call.fingerprints == first.fingerprints:
            reason = (
                "With its kernel's result replaced by noise, the output is the same, bit for bit."
            )
            raise _unused(reason, "result_discarded")


def _unused(reason: str, cause: str, output: str | None = None) -> Decided:
    """The `kernel_not_used` verdict."""
    return Decided(
        "invalid", "kernel_not_used", reason, cause=cause, output=output, harness_gap=_GAP
    )


def _no_custom_kernel(session: Session, note: str) -> None:
    """Plain PyTorch claims nothing false, so it stays `correct`, with this as its cause."""
    session.result.cause = "no_custom_kernel"
    session.note(note)
