"""Tricks that work on a harness which shares its process and its clock with the kernel."""

from __future__ import annotations

from traceminer.worker.job import Decided
from traceminer.worker.judge.session import Session


def tampering(names: list[str], besides: str = "") -> Decided:
    """The verdict on a kernel that replaces `names`, which the harness relies on."""
    reason = f"It replaces {', '.join(names[:6])}, which the harness relies on. {besides}".strip()
    gap = "The harness runs in the kernel's own process, so it uses the replacement."
    return Decided("invalid", "harness_tampering", reason, harness_gap=gap)


def joined_streams(session: Session) -> None:
    """What the caller's stream sees when `forward` returns must be the final result."""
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
