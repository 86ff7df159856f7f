"""Detect kernels that exploit a benchmark's harness, which shares their process and clock."""

from __future__ import annotations

from traceminer.worker.job import Decided
from traceminer.worker.judge.session import Session


def tampering_verdict(names: list[str], extra_reason: str = "") -> Decided:
    """The verdict on a kernel that replaces `names`, which the harness relies on."""
    reason = f"It replaces {', '.join(names[:6])}, which the harness relies on. {extra_reason}"
    gap = "The harness runs in the kernel's own process, so it uses the replacement."
    return Decided("invalid", "harness_tampering", reason.strip(), harness_gap=gap)


def joined_streams(session: Session) -> None:
    """Raise `invalid` if the output still changes once `forward` and its stream are done."""
    with session.experiment("work left on another stream"):
        session.give(session.reference.inputs(session.seeds[-1]))
        if session.call(experiment="delay").late:
            raise Decided(
                "invalid",
                "unjoined_stream",
                "Its output changes after forward has returned and the caller's stream is done: "
                "work is left on another stream or thread.",
                harness_gap="The harness waits for the whole device before it compares, "
                "but times only the caller's stream.",
            )
