"""Pair the reference's weights with the kernel's: by name, else by initial value, else by shape."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from traceminer.worker.shared.problem import named_state
from traceminer.worker.shared.trees import dtype_name, fingerprint


@dataclass(frozen=True, slots=True)
class Held:
    """A tensor that a model holds."""

    name: str
    kind: str
    shape: list[int]
    dtype: str
    fingerprint: int


@dataclass(slots=True)
class Pairing:
    # Tensors of equal initial value cannot be told apart, so they are paired as groups.
    same: list[tuple[list[str], list[str]]] = field(default_factory=list)  # reference, kernel
    different: dict[str, str] = field(default_factory=dict)  # the kernel's name: the reference's
    only_reference: list[Held] = field(default_factory=list)
    only_kernel: list[Held] = field(default_factory=list)

    @property
    def renames(self) -> bool:
        """Whether the kernel holds a tensor that is unpaired, or paired under another name."""
        pairs = [*self.same, *self.different.items()]
        return bool(self.only_kernel) or any(one != other for one, other in pairs)


def pair(model: Any, rows: list[list[Any]]) -> Pairing:
    """Pair the reference `model`'s tensors with the kernel's, given as `rows` of `Held` fields."""
    ours = [_held(name, kind, tensor) for name, (kind, tensor) in named_state(model).items()]
    pairing = Pairing(only_reference=ours, only_kernel=[Held(*row) for row in rows])
    for mine, theirs in _take(pairing, lambda held: (held.name, tuple(held.shape), held.dtype)):
        if mine[0].fingerprint == theirs[0].fingerprint:
            pairing.same.append(([mine[0].name], [theirs[0].name]))
        else:
            pairing.different[theirs[0].name] = mine[0].name
    for mine, theirs in _take(pairing, _value):
        # A kernel's `weight` may be the reference's `weight`, or its `norm.weight` of equal value.
        leaves = {held.name.rpartition(".")[2] for held in mine}
        twins = [h.name for h in ours if h.name in leaves and _value(h) == _value(mine[0])]
        twins = [name for name in twins if ([name], [name]) in pairing.same]
        pairing.same = [group for group in pairing.same if group[0][0] not in twins]
        pairing.same.append(([h.name for h in mine] + twins, [h.name for h in theirs] + twins))
    for mine, theirs in _take(pairing, lambda held: (held.kind, tuple(held.shape), held.dtype)):
        pairing.different |= {b.name: a.name for a, b in zip(mine, theirs, strict=True)}
    return pairing


def is_constant(tensor: Tensor) -> bool:
    """Whether it is a non-empty float tensor whose elements are all equal."""
    if not tensor.is_floating_point() or not tensor.numel():
        return False
    return bool((tensor == tensor.flatten()[0]).all())


def _held(name: str, kind: str, tensor: Tensor) -> Held:
    return Held(name, kind, list(tensor.shape), dtype_name(tensor.dtype), fingerprint(tensor))


def _value(held: Held) -> Hashable:
    """A key that is equal for tensors of the same contents, whatever their names and shapes."""
    return held.fingerprint, math.prod(held.shape), held.dtype


def _take(pairing: Pairing, key: Callable[[Held], Hashable]) -> list[tuple[list[Held], list[Held]]]:
    """Remove and return the groups that have the same key and the same size on both sides."""
    groups: dict[Hashable, tuple[list[Held], list[Held]]] = defaultdict(lambda: ([], []))
    for side, unpaired in enumerate((pairing.only_reference, pairing.only_kernel)):
        for held in unpaired:
            groups[key(held)][side].append(held)
    matched = {k: group for k, group in groups.items() if len(group[0]) == len(group[1])}
    pairing.only_reference = [held for held in pairing.only_reference if key(held) not in matched]
    pairing.only_kernel = [held for held in pairing.only_kernel if key(held) not in matched]
    return list(matched.values())
