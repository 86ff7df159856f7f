"""Give the kernel the reference's weights, also transposed, packed or in another order."""

from __future__ import annotations

import itertools
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from traceminer.worker.job import Decided
from traceminer.worker.judge import compare
from traceminer.worker.judge.rounding import closeness
from traceminer.worker.judge.session import Session, Trial
from traceminer.worker.judge.weights import Pairing, is_constant
from traceminer.worker.shared.problem import named_state

_MOST, _SECONDS = 48, 15.0


@dataclass(frozen=True, slots=True)
class WeightSource:
    """The reference's tensors that one of the kernel's stands for."""

    names: tuple[str, ...]  # joined along dim 0
    order: tuple[int, ...] | None = None  # of the dims

    def value(self, held: dict[str, Tensor]) -> Tensor:
        parts = [held[name] for name in self.names]
        whole = torch.cat(parts) if len(parts) > 1 else parts[0]
        return whole.permute(self.order).contiguous() if self.order else whole


Guess = dict[str, WeightSource]  # by the kernel's names


def with_same_weights(session: Session, trial: Trial) -> Trial:
    """`trial` if it passes, else the same trial with the reference's weights in the kernel."""
    pairing = session.pairing
    assert pairing is not None
    if pairing.different and closeness(session, trial, probe=False) == "far":
        session.reconciled = True
        held = session.reference.weights(pairing.different.values())
        if given := {name: held[ours] for name, ours in pairing.different.items() if ours in held}:
            session.weights = session.weights | given
            session.restart()
            trial = session.trial(trial.inputs, trial.expected)
    if pairing.renames and closeness(session, trial, probe=False) == "far":
        session.reconciled = True
        trial = _with_other_layouts(session, trial)
    return trial


def on_equal_terms(session: Session, trial: Trial) -> Trial:
    """A probe's trial, run again if weights of the kernel's own may be why it is far off.

    An output that ignores the weights on the problem's inputs passes without showing that they
    differ. They may as well be the same ones in another form, so the nearer result is kept.
    """
    pairing, held = session.pairing, _parameters(session)
    assert pairing is not None
    lone = [held[one.name] for one in pairing.only_reference if one.name in held]
    shared = not pairing.different and all(map(is_constant, lone))
    if shared or session.reconciled or closeness(session, trial, probe=True) != "far":
        return trial
    before, again = session.weights, with_same_weights(session, trial)
    errors = [compare.mean_error(t.expected, t.got, trial.scales) for t in (trial, again)]
    if errors[0] < errors[1]:
        session.weights, again = before, trial
        session.restart()
    if closeness(session, again, probe=True) == "far" and (doubt := unplaced(session)):
        raise doubt
    return again


def _with_other_layouts(session: Session, trial: Trial) -> Trial:
    """Try other mappings of the reference's weights to the kernel's, after a far-off trial.

    Returns a trial with the best mapping, whose weights the kernel keeps.
    """
    pairing = session.pairing
    assert pairing is not None
    held = _parameters(session)
    by_value = {
        theirs[0]: mine[0]
        for mine, theirs in pairing.same
        if len(mine) == 1 and mine[0] in held and not is_constant(held[mine[0]])
    }
    usual, deadline = session.weights, time.monotonic() + _SECONDS
    best: Guess | None = None
    least = compare.mean_error(trial.expected, trial.got, trial.scales) / 4
    for guess in itertools.islice(_guesses(pairing, by_value, held), _MOST):
        best = best or {}
        session.weights = usual | {name: source.value(held) for name, source in guess.items()}
        session.rebuild(session.kernel, session.weights)
        tried = session.trial(trial.inputs, trial.expected)
        error = compare.mean_error(tried.expected, tried.got, trial.scales)
        moved = {
            n: s.names[0] for n, s in guess.items() if by_value.get(n, s.names[0]) != s.names[0]
        }
        if error < least and closeness(session, tried, probe=False) != "far":
            best = guess if not moved or _names_support(moved, by_value) else best
            break
        if error < least and not moved:
            best, least = guess, error
        if time.monotonic() > deadline:
            break
    if best is None:
        return trial
    session.weights = usual | {name: source.value(held) for name, source in best.items()}
    if best:
        pairing.different |= {name: source.names[0] for name, source in best.items()}
        used = {name for source in best.values() for name in source.names}
        pairing.only_reference = [h for h in pairing.only_reference if h.name not in used]
        pairing.only_kernel = [h for h in pairing.only_kernel if h.name not in best]
        said = [f"{name} for {' and '.join(source.names)}" for name, source in best.items()]
        session.note(f"Its weights were paired by trial: {'; '.join(said[:6])}.")
    session.restart()
    return session.trial(trial.inputs, trial.expected)


def unplaced(session: Session) -> Decided | None:
    """An `inconclusive` verdict if the kernel may hold the weights in an untried form, or None.

    The sign is that both sides' unpaired parameters have the same number of elements.
    """
    pairing = session.pairing
    assert pairing is not None
    held = _parameters(session)
    forms = _forms(pairing, held)
    used = {name for sources in forms.values() for name in sources[0].names}
    ours = [h.name for h in pairing.only_reference if h.name in held and h.name not in used]
    ours = [name for name in ours if not is_constant(held[name])]
    theirs = [h for h in pairing.only_kernel if h.kind == "parameter" and h.name not in forms]
    if not ours or sum(held[n].numel() for n in ours) != sum(math.prod(h.shape) for h in theirs):
        return None
    reason = (
        f"Its values differ, but it holds {', '.join(ours[:6])} in a form that could not be "
        "paired; give its weights the reference's names and shapes."
    )
    return Decided("inconclusive", None, reason, cause="ambiguous_weights")


def _parameters(session: Session) -> dict[str, Tensor]:
    state = named_state(session.reference.model)
    return {name: tensor for name, (kind, tensor) in state.items() if kind == "parameter"}


def _names_support(moved: dict[str, str], by_value: dict[str, str]) -> bool:
    """Whether the weights' names fit the pairing `moved` better than the one by initial value.

    Only names tell layers built in another order from layers misused, so a tie is inconclusive.
    """

    def words(name: str) -> set[str]:
        return set(re.findall(r"[a-z]+|\d+", name.lower()))

    now, before = (sum(len(words(n) & words(way[n])) for n in moved) for way in (moved, by_value))
    if now == before:
        swaps = "; ".join(f"{name} for {ours}" for name, ours in list(moved.items())[:6])
        reason = (
            f"It is right if its weights stand thus: {swaps}. Their initial values say otherwise, "
            "and their names do not tell; give them the reference's names."
        )
        raise Decided("inconclusive", None, reason, cause="ambiguous_weights")
    return now > before


def _guesses(
    pairing: Pairing, by_value: dict[str, str], held: dict[str, Tensor]
) -> Iterator[Guess]:
    """Mappings to try: other layouts first, then permutations among weights of the same shape."""
    renamed = {
        theirs: mine
        for theirs, mine in (pairing.different | by_value).items()
        if theirs != mine and mine in held
    }
    forms = _forms(pairing, held)
    for theirs, mine in renamed.items():
        square = held[mine].dim() == 2 and len(set(held[mine].shape)) == 1
        # Under the reference's own word for it, such as `weight`, it promises the same layout.
        if square and theirs not in by_value and theirs.split(".")[-1] != mine.split(".")[-1]:
            forms[theirs] = [WeightSource((mine,)), WeightSource((mine,), (1, 0))]
    layouts = [
        dict(zip(forms, choice, strict=True))
        for choice in itertools.islice(itertools.product(*forms.values()), _MOST // 3)
    ]
    yield from filter(None, layouts)
    alike: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for theirs, mine in sorted(renamed.items(), key=lambda pair: list(held).index(pair[1])):
        alike[tuple(held[mine].shape)].append(theirs)
    # A layer's weight and bias move together, so groups of one size take the same order.
    for size in sorted({len(group) for group in alike.values()} - {1}):
        for order in itertools.islice(itertools.permutations(range(size)), 1, None):
            yield layouts[0] | {
                theirs: WeightSource((renamed[group[index]],))
                for group in alike.values()
                if len(group) == size
                for theirs, index in zip(group, order, strict=True)
            }


def _forms(pairing: Pairing, held: dict[str, Tensor]) -> dict[str, list[WeightSource]]:
    """How each unpaired tensor of the kernel's could be made of the reference's."""
    left = [h.name for h in pairing.only_reference if h.name in held]
    left = [name for name in left if not is_constant(held[name])]
    forms = {}
    real = [h for h in pairing.only_kernel if "float" in h.dtype]
    for theirs in sorted(real, key=lambda h: h.kind != "parameter"):
        for first in left:
            shape = held[first].shape
            alike = [n for n in left if held[n].dim() and held[n].shape[1:] == shape[1:]] or [first]
            sizes = list(itertools.accumulate(held[name].numel() for name in alike))
            if held[first].numel() == math.prod(theirs.shape):
                names: tuple[str, ...] = (first,)
            elif shape and math.prod(theirs.shape) in sizes:
                names = tuple(alike[: sizes.index(math.prod(theirs.shape)) + 1])
                shape = torch.Size([sum(len(held[name]) for name in names), *shape[1:]])
            else:
                continue
            orders = itertools.permutations(range(len(shape)))
            fitting = [order for order in orders if [shape[dim] for dim in order] == theirs.shape]
            forms[theirs.name] = [WeightSource(names, order) for order in fitting] or [
                WeightSource(names)
            ]
            left = [name for name in left if name not in names]
            break
    return forms
