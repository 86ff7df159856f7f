"""Right values with other weights: the usual ones and zeros hide a parameter that is ignored."""

from __future__ import annotations

import contextlib

import torch

from traceminer.worker.job import Decided
from traceminer.worker.judge.compare import Outputs, misses, non_finite_share, same_shapes
from traceminer.worker.judge.mismatch import fault_in
from traceminer.worker.judge.rounding import closeness
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.judge.weight_search import on_equal_terms
from traceminer.worker.judge.weights import is_constant
from traceminer.worker.shared.problem import named_state

_MOST_SINGLY = 8
_GAP = "The harness keeps the initial weights, such as ones and zeros, which hide the fault."


def other_parameters(session: Session) -> None:
    """Change the weights that start as a constant, on both sides, and compare again.

    Weights that are drawn at random were already tested by the earlier trials.
    """
    ours, theirs = _perturbed(session)
    if not ours or not session.comparable or "parameters" in session.skipped:
        return
    session.probing = "parameters"
    state = named_state(session.reference.model)
    initial = {name: state[name][1].clone() for name in ours}
    for name, value in ours.items():
        state[name][1].copy_(value)
    inputs, expected = session.reference.inputs(session.seeds[0]), None
    with session.reference.tolerant():
        expected = session.reference.run(inputs)
    if expected is None or non_finite_share(expected) > session.non_finite:
        session.note("Not checked, as the reference does not take them well: other weights.")
        return
    session.weights |= theirs
    with contextlib.suppress(Decided):
        session.rebuild(session.kernel, session.weights)
        if closeness(session, session.trial(inputs, expected), probe=True) != "far":
            return
    session.restart()  # it may copy its weights only once, to constant memory say
    trial = on_equal_terms(session, session.trial(inputs, expected))
    if fault := fault_in(session, trial, probe=True, gross=True):
        result = fault.result
        if result.category == "wrong_values" and (kept := _kept_initial(session, trial, initial)):
            result.category, result.cause = "ignored_parameter", "initial_value"
            result.reason = f"It matches the reference with {kept} left at the initial value."
        result.reason = f"It is right with the initial weights, not with others. {result.reason}"
        result.harness_gap = _GAP
        raise fault


def _perturbed(session: Session) -> tuple[Outputs, Outputs]:
    """Random values for the constant weights: by the reference's names, and by the kernel's."""
    pairing, model = session.pairing, session.reference.model
    assert pairing is not None
    state = named_state(model)
    groups = list(pairing.same)
    groups += [([pairing.different[name]], [name]) for name in session.weights]
    lone = [held.name for held in pairing.only_reference if held.kind == "parameter"]
    lone += [h.name for h in pairing.only_reference if ".running_" in f".{h.name}"]
    # A tensor of the kernel's that is paired with nothing may hold these in another form.
    if not pairing.only_kernel and session.weights.keys() == pairing.different.keys():
        groups += [([name], []) for name in lone]
    elif lone := [name for name in lone if is_constant(state[name][1])]:
        session.note(
            f"Not checked, for want of a counterpart: other values of {', '.join(lone[:6])}."
        )
    generator = torch.Generator(session.device).manual_seed(session.seeds[0])
    ours: Outputs = {}
    theirs: Outputs = {}
    for mine, others in groups:
        kind, tensor = state[mine[0]]
        unused = "running_" in mine[0] and model.get_submodule(mine[0].rpartition(".")[0]).training
        if kind != "attribute" and is_constant(tensor) and not unused:
            shift = torch.empty_like(tensor).uniform_(-0.5, 0.5, generator=generator)
            value = tensor * (1 + shift) if tensor.any() else shift
            ours |= {name: value.reshape(state[name][1].shape) for name in mine}
            theirs |= dict.fromkeys(others, value)
    return ours, theirs


def _kept_initial(session: Session, trial: Trial, initial: Outputs) -> str | None:
    """Which tensors the kernel takes at their initial value, whatever they hold."""
    state = named_state(session.reference.model)
    for names in [*([name] for name in list(initial)[:_MOST_SINGLY]), list(initial)]:
        now = {name: state[name][1].clone() for name in names}
        outputs: Outputs = {}
        for name in names:
            state[name][1].copy_(initial[name])
        with session.reference.tolerant():
            outputs = session.reference.run(trial.inputs)
        for name in names:
            state[name][1].copy_(now[name])
        if same_shapes(outputs, trial.got) and not misses(outputs, trial.got, trial.allowance()):
            return " and ".join(names[:4])
    return None
