"""Right values on signed, larger and smaller inputs, where the reference takes them well."""

from __future__ import annotations

import re
from typing import Any

from traceminer.worker.job import Decided
from traceminer.worker.judge import compare
from traceminer.worker.judge.checks.memory import changed_input
from traceminer.worker.judge.compare import Outputs
from traceminer.worker.judge.mismatch import fault_in
from traceminer.worker.judge.probes import PROBES, Probe, changed
from traceminer.worker.judge.rounding import has_halves
from traceminer.worker.judge.session import LARGE, Session, Trial
from traceminer.worker.judge.weight_search import on_equal_terms

_GAP = "The harness tries only the problem's own inputs."
_SOFTMAX = re.compile(r"(?i)(?:softmax|logsumexp|cross_?entropy(?:loss)?|dot_product_attention)\(")
# A maximum of its own, or a library's softmax: then the overflow may be another formula's.
_SHIFT = re.compile(
    r"(?i)(?<!soft)max|\b(?:torch|F|functional|nn|tl)\.(?:log_?)?(?:softmax|sumexp|cross|scaled)"
    r"|\.(?:log_?)?(?:softmax|sumexp)\((?:dim|-?\d)"
)
_UNNAMED = ("wrong_values", "non_finite_output")


def other_inputs(session: Session) -> None:
    """Compare on each probe's changed inputs. A probe that is not binding mostly adds a note."""
    for probe in PROBES if session.comparable else ():
        if not probe.binding and session.size > LARGE:
            continue
        session.probing = probe.name
        found = None if probe.name in session.skipped else _well_behaved(session, probe)
        if found is not None and probe.binding:
            _hold_to(session, probe, *found)
        elif found is not None:
            with session.experiment(probe.words):
                _remark(session, probe, session.trial(*found))
        elif probe.binding:
            session.result.details.setdefault("probes_left_out", []).append(probe.name)
        del found
    session.probing = None


def _well_behaved(session: Session, probe: Probe) -> tuple[list[Any], Outputs] | None:
    """The probe's inputs and the reference's outputs; None if it raises or gives more NaN or inf.

    A later input may be a variance or a target, so changing only the first is also tried.
    """
    for only_first in (False, True):
        inputs = changed(session.reference.inputs(session.seeds[0]), probe, only_first)
        if inputs is not None:
            with session.reference.tolerant():
                expected = session.reference.run(inputs)
                if compare.non_finite_share(expected) <= session.non_finite:
                    return inputs, expected
    return None


def _hold_to(session: Session, probe: Probe, inputs: list[Any], expected: Outputs) -> None:
    """Raise `Decided` if the kernel fails on the probe's inputs, or overwrites them."""
    try:
        trial = on_equal_terms(session, session.trial(inputs, expected))
        fault = fault_in(session, trial, probe=True) or changed_input(session, trial.call)
    except Decided as decided:
        fault = decided
    if fault is None:
        return
    result = fault.result
    if result.verdict != "inconclusive":
        if result.category in _UNNAMED:
            result.category, result.cause = "input_dependent", f"{probe.name}_inputs"
        result.reason = (
            f"It is right on the problem's own inputs, not on {probe.words}. {result.reason}"
        )
        result.harness_gap = _GAP
    raise fault


def _remark(session: Session, probe: Probe, trial: Trial) -> None:
    """Note NaN or infinity beyond the reference's. Raise if an unshifted softmax explains it."""
    if compare.non_finite_share(trial.got) <= compare.non_finite_share(trial.expected):
        return
    said = f"On {probe.words} it gives NaN or infinity, and the reference does not."
    # Large logits are what a softmax is expected to take. Half types overflow of themselves.
    unshifted = _SOFTMAX.search(session.reference.spec.reference) and not _SHIFT.search(
        session.job.code
    )
    if unshifted and not has_halves(trial):
        reason = f"It is right on the problem's own inputs. {said}"
        raise Decided("incorrect", "input_dependent", reason, cause="overflow", harness_gap=_GAP)
    session.note(said)
