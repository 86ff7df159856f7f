"""Note how a right kernel does beyond its problem: other sizes, NaN, infinity and peak memory.

The problem asks for none of this, so nothing here changes a verdict.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from traceminer.worker.job import Decided
from traceminer.worker.judge.probes import Probe, changed, shortened
from traceminer.worker.judge.rounding import closeness
from traceminer.worker.judge.session import Session
from traceminer.worker.shared import trees

_NAME = "robustness"


def remark(session: Session) -> None:
    """Note the kernel's peak memory, and how it does on other sizes, NaN and infinity."""
    if not session.comparable:
        session.note("Robustness was not tried, as the kernel draws its own random numbers.")
        return
    if _NAME in session.skipped:
        session.note("Robustness was not tried, as other inputs make the reference fail an assert.")
        return
    session.probing = _NAME
    outcomes: dict[str, str] = session.result.details.setdefault("robustness", {})
    with contextlib.suppress(Decided):  # from a restart; the outcomes so far stand
        session.restart()
        inputs = session.reference.inputs(session.seeds[0])
        session.give(inputs)
        if (peak := session.call(experiment="peak").peak_bytes) is not None:
            session.result.details["peak_bytes"] = peak
            session.note(
                f"A call's tensors take {peak / 2**20:,.0f} MiB at their peak, inputs aside."
            )
        for words, other in _variations(inputs):
            if words not in outcomes and (outcome := _outcome(session, other)):
                outcomes[words] = outcome
    session.spoiled, session.probing = True, None
    if outcomes:
        session.note(f"Robustness: {'; '.join(f'{o} with {w}' for w, o in outcomes.items())}.")


def _variations(inputs: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    """Yield a description and inputs: smaller batches, an odd last dim, a NaN, an infinity."""
    first = next((tensor for tensor in trees.tensors_in_order(inputs) if tensor.dim()), None)
    if first is not None:
        rows, last = len(first), first.shape[-1]
        cuts = [(f"a batch of {n}", 0, n) for n in dict.fromkeys((1, rows - 1)) if 0 < n < rows]
        if first.dim() > 1 and last > 3:
            cuts.append((f"a last dim of {(last - 2) | 1}", -1, (last - 2) | 1))
        for words, dim, length in cuts:
            yield from ((words, shortened(inputs, dim, length, alone)) for alone in (False, True))
    for words, value in (
        ("a NaN in the input", float("nan")),
        ("an infinity in the input", float("inf")),
    ):
        if other := changed(inputs, Probe(words, words, _planting(value)), only_first=False):
            yield words, other


def _planting(value: float) -> Any:
    """A function that copies a tensor and sets the copy's first element to `value`."""

    def plant(tensor: Any) -> Any:
        planted = tensor.clone()
        planted[(0,) * planted.dim()] = value
        return planted

    return plant


def _outcome(session: Session, inputs: list[Any]) -> str | None:
    """How the kernel does: "right", "wrong" or "fails". None if the reference raises."""
    expected = None
    with session.reference.tolerant():
        expected = session.reference.run(inputs)
    if expected is None:
        return None
    try:
        if closeness(session, session.trial(inputs, expected), probe=True) != "far":
            return "right"
        outcome = "wrong"
    except Decided as decided:
        outcome = "wrong" if decided.result.verdict == "incorrect" else "fails"
    session.restart()  # it may have written out of bounds
    return outcome
