"""The mistakes that are tried on a mismatch. Each file proposes variants of one kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from torch import nn

from traceminer.worker.judge.variants import activations, axes, constants, layout, precision, steps
from traceminer.worker.judge.variants.base import OperatorCall, Rewrite, Variant

__all__ = ["Variant", "variants_of"]

# Each is shown every operator call. The likelier mistakes come first.
PROPOSERS: tuple[Callable[[OperatorCall], Iterable[Variant]], ...] = (
    activations.approximations,
    steps.modes,
    axes.normalisations,
    axes.reductions,
    constants.epsilons,
    constants.corrections,
    constants.windows,
    constants.slopes,
    layout.operands,
)
_MOST_SITES = 6  # up to this many calls are also changed one at a time


def variants_of(calls: Sequence[OperatorCall], model: nn.Module) -> list[Variant]:
    """Every variant to try for the reference's recorded operator `calls`, likeliest first."""
    together, singly = [], []
    for propose in PROPOSERS:
        for variant in _gathered(calls, propose):
            together.append(axes.named_for(variant, calls))
            if 1 < len(variant.sites) <= _MOST_SITES:
                for number, (site, rewrite) in enumerate(variant.sites.items(), 1):
                    does = f"{variant.kernel_does} (in use {number} of {len(variant.sites)})"
                    singly.append(replace(variant, kernel_does=does, sites={site: rewrite}))
    rounded, omitted = (_gathered(calls, p) for p in (precision.roundings, steps.omissions))
    return [*together, *rounded, *layout.parameters(model), *omitted, *singly]


def _gathered(
    calls: Sequence[OperatorCall], propose: Callable[[OperatorCall], Iterable[Variant]]
) -> list[Variant]:
    """The variants that `propose` gives for `calls`. Those with the same description merge
    into one that changes every such call, as a kernel usually repeats its mistake.
    """
    found: dict[tuple[str, str], tuple[Variant, dict[int, Rewrite]]] = {}
    for site, call in enumerate(calls):
        for variant in propose(call):
            assert variant.rewrite is not None
            key = (variant.kernel_does, variant.problem_does)
            found.setdefault(key, (variant, {}))[1][site] = variant.rewrite
    return [replace(variant, sites=sites) for variant, sites in found.values()]
