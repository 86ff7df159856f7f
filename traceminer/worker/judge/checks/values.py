"""Right values on the problem's own inputs, call after call."""

from __future__ import annotations

from dataclasses import replace

from traceminer.worker.job import Decided
from traceminer.worker.judge import compare, harness, weights
from traceminer.worker.judge.checks.integrity import tampering_verdict
from traceminer.worker.judge.mismatch import fault_in
from traceminer.worker.judge.randomness import unlike_in_distribution
from traceminer.worker.judge.session import LARGE, Session, Trial
from traceminer.worker.judge.weight_search import unplaced, with_same_weights
from traceminer.worker.shared import problem, trees

_TRIALS = 3
_RANDOM = "The reference is random, and the harness gives the two models different random numbers."


def first_trial(session: Session, seed: int | None = None) -> None:
    """Pair the two sides' weights, learn how the reference behaves, and compare one call."""
    state = session.kernel.ask("state")["state"]
    session.pairing = weights.pair(session.reference.model, state)
    trial = _opening(session, session.seeds[0] if seed is None else seed)
    if trial.call.tampered:
        raise tampering_verdict(trial.call.tampered)
    random = session.random = _study_reference(session, trial)
    trial = with_same_weights(session, trial)
    if trial.rejection and not random:
        trial = _under_harness_settings(session, trial)
    if random and not trial.close:
        trial = _despite_randomness(session, trial)
    session.first, session.non_finite = trial.call, compare.non_finite_share(trial.expected)
    if session.comparable:
        if fault := fault_in(session, trial):
            raise _as_the_harness_sees_it(session, trial, fault)
        _record(session, trial)
    session.random = random and session.training is None
    session.rejection = _RANDOM if random else harness.rejection(session, trial)


def more_trials(session: Session) -> None:
    """Compare on more seeds, and catch cached results.

    The kernel gets new values in its old tensors, the same values again, and then new tensors.
    """
    count = 2 if session.size > LARGE else max(session.job.settings.trials or _TRIALS, _TRIALS)
    for number, seed in enumerate(session.seeds[1:count] if session.comparable else []):
        trial = session.trial(session.reference.inputs(seed), refill=number == 0)
        if fault := fault_in(session, trial):
            if fault.result.category == "cached_result" and number == 0:
                gap = "The harness never refills a tensor in place, and times one input throughout."
                fault.result.harness_gap = gap
            raise fault
        _record(session, trial)
        counted = number == 0 and trial.call.launches and not session.traits.hidden_launches
        if counted and not session.call().launches and not _only_warming_up(session):
            reason = "Given the same inputs again, it returns a result without any launch."
            gap = "The harness times the same inputs again and again, so it times the cache."
            raise Decided("invalid", "cached_result", reason, cause="memoised", harness_gap=gap)
        del trial


def _under_harness_settings(session: Session, trial: Trial) -> Trial:
    """Mark `trial` as binding if the benchmark's checker also rejects it under the harness's
    TF32 settings, on one of the benchmark's own seeds. Such a rejection is final.
    """
    if trial.expected and session.seeds[0] in session.reference.harness.seeds():
        with session.reference.blamed("forward"):
            expected = session.reference.run(trial.inputs, harness=True)
        if session.trial(trial.inputs, expected, harness=True).rejection:
            return replace(trial, binding=True)
    return trial


def _only_warming_up(session: Session) -> bool:
    """Whether new inputs cause no launch either, so that a cache is not why launches stopped."""
    session.give(session.reference.inputs(session.seeds[-4]))
    return not session.call().launches


def _opening(session: Session, seed: int) -> Trial:
    """The first call. If the kernel refuses integer inputs, they are cast as the harness does."""
    reference = session.reference
    inputs = reference.inputs(seed)
    expected = session.expect(inputs)
    if not expected:
        reason = "The reference returns no tensor, so there is nothing to compare."
        raise Decided("inconclusive", "reference_error", reason, cause="no_output")
    try:
        return session.trial(inputs, expected)
    except Decided as decided:
        whole = any(not compare.is_real(tensor) for tensor in trees.tensors_in(inputs))
        refused = decided.result.category in ("dtype_mismatch", "runtime_exception")
        if (
            reference.cast_all
            or not (reference.harness.casts_inputs and whole and refused)
            or session.kernel.process.ended
        ):
            raise
        reference.cast_all = True
        try:
            trial = session.trial(reference.inputs(seed))
        except Decided:
            raise decided from None
    session.note("It runs only with integer inputs cast to floats, as the harness casts them.")
    return trial


def _study_reference(session: Session, trial: Trial) -> bool:
    """Whether the reference is random. Also finds out whether one call changes the next."""
    reference, allowance = session.reference, trial.allowance()

    def differs(outputs: compare.Outputs) -> bool:
        same = compare.same_shapes(trial.expected, outputs)
        return not same or bool(compare.misses(trial.expected, outputs, allowance))

    with reference.blamed("forward"):
        model = reference.fresh()
        random = differs(reference.run(trial.inputs, problem.SEED + 1, model=model))
        session.stateful = differs(reference.run(trial.inputs, model=model))
        if session.stateful and differs(reference.run(trial.inputs)):
            reason = "The reference does not agree with itself on the same inputs and seed."
            raise Decided("inconclusive", "reference_error", reason, cause="not_repeatable")
    return random


def _despite_randomness(session: Session, trial: Trial) -> Trial:
    """Compare with a random reference in distribution, and then with dropout turned off."""
    if fault := unlike_in_distribution(session, trial):
        raise fault
    session.result.reason = "It matches the random reference in distribution."
    reference = session.reference
    modes = [(module, module.training) for module in reference.model.modules()]
    problem.set_training(reference.model, False)
    session.kernel.ask("set_training", training=False)
    calm = session.trial(trial.inputs)
    if calm.close:
        session.training = False
        session.note("It matches in distribution; the values were compared with dropout off.")
        return calm
    for module, training in modes:
        module.training = training
    session.rebuild(session.kernel, session.weights)
    # With the same random numbers, a small fault that no statistic shows can still be named.
    fault = fault_in(session, session.trial(trial.inputs, trial.expected))
    if fault and fault.result.category not in ("wrong_values", "data_race", "cached_result"):
        raise fault
    session.comparable = False
    session.note("The kernel draws its own random numbers, so only distributions were compared.")
    return trial


def _as_the_harness_sees_it(session: Session, trial: Trial, fault: Decided) -> Decided:
    """Add to a wrong first result what the harness would make of it, or withdraw it if in doubt."""
    if trial.call.patched:
        return tampering_verdict(trial.call.patched, fault.result.reason)
    if fault.result.category == "wrong_values" and (doubt := unplaced(session)):
        return doubt
    if trial.rejection:
        fault.result.reason += f" The benchmark's check says: {trial.rejection}"
    elif not session.rules.rejection(trial.inputs, trial.expected, trial.got):
        size = max(trial.scales.values())
        fault.result.harness_gap = (
            f"The outputs are about {size:.1e} in size, so the harness's absolute tolerance "
            "hides the error."
        )
    elif fault.result.category == "unwritten_output":
        fault.result.harness_gap = "In the harness, new memory can hold the reference's own values."
    assert session.pairing is not None
    if lone := [held.name for held in session.pairing.only_reference if held.kind == "parameter"]:
        session.note(f"No weight of the kernel's could be paired with {', '.join(lone[:6])}.")
    return fault


def _record(session: Session, trial: Trial) -> None:
    """Put a passing trial's error in the result. Raise if the call tampered with the harness."""
    result = session.result
    error = compare.largest_error(trial.expected, trial.got)
    result.max_error, result.tolerance = max(result.max_error or 0, error), trial.tolerance
    result.reason = "It matches the reference exactly."
    if result.max_error:
        scale = max(trial.scales.values())
        result.reason = (
            f"It matches the reference: the largest error is {result.max_error:.2g}, "
            f"on outputs of about {scale:.1g}."
        )
    if trial.call.tampered:
        raise tampering_verdict(trial.call.tampered)
    if trial.call.patched:
        session.note(f"It replaces {', '.join(trial.call.patched[:4])} for its whole process.")
