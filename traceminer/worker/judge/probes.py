"""Other values and other sizes for a problem's inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from traceminer.worker.judge.rounding import is_discrete
from traceminer.worker.shared import trees


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    words: str
    change: Callable[[Tensor], Tensor]
    binding: bool = True  # else a failure is only noted, but for a softmax that overflows


def _signed(tensor: Tensor) -> Tensor:
    """Centre the nonzero elements on their mean and double them, so that both signs occur."""
    middle = trees.sample_of(tensor).float()
    middle = middle[middle.isfinite() & (middle != 0)].mean()
    return tensor.sub(middle.to(tensor.dtype)).mul_(2).masked_fill_(tensor == 0, 0)


# Each acts on elements alone and keeps zeros, so triangular and symmetric inputs stay so.
PROBES = (
    Probe("signed", "inputs of both signs", _signed),
    Probe("larger", "inputs 10 times as large", lambda tensor: tensor * 10),
    Probe("negative", "negative inputs", lambda tensor: -tensor.abs()),
    Probe("smaller", "inputs 100 times as small", lambda tensor: tensor / 100),
    Probe("huge", "inputs 200 times as large", lambda tensor: tensor * 200, binding=False),
)


def changed(inputs: list[Any], probe: Probe, only_first: bool = False) -> list[Any] | None:
    """The inputs with `probe` applied to each tensor that may be changed, or only to the first.

    None if there is no such tensor, or if `only_first` would make no difference.
    """
    free = [tensor for tensor in trees.tensors_in(inputs) if _is_free(tensor)]
    if len(free) <= only_first:
        return None
    chosen = {id(tensor) for tensor in (free[:1] if only_first else free)}
    return list(trees.map_tensors(lambda t: probe.change(t) if id(t) in chosen else t, inputs))


def shortened(inputs: list[Any], dim: int, length: int, only_first: bool) -> list[Any]:
    """The inputs cut along `dim`: the first tensor, and perhaps the others that are as long."""
    first = next(tensor for tensor in trees.tensors_in_order(inputs) if tensor.dim())

    def cut(tensor: Tensor) -> Tensor:
        alike = not only_first and tensor.dim() and tensor.shape[dim] == first.shape[dim]
        if tensor is not first and not alike:
            return tensor
        return tensor.narrow(dim, 0, length).clone(memory_format=torch.contiguous_format)

    return list(trees.map_tensors(cut, inputs))


def _is_free(tensor: Tensor) -> bool:
    """Whether a probe may change this tensor: not labels, a mask, probabilities or a scalar."""
    if is_discrete(tensor) or tensor.numel() < 2:
        return False
    for dim in {tensor.dim() - 1, min(1, tensor.dim() - 1)}:
        sums = tensor.sum(dim, dtype=torch.float32)
        if ((sums - 1).abs() < 1e-2).all():
            return False
    return True
