"""An approximation in place of an activation, or the exact one in place of an approximation."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from traceminer.worker.judge.variants.base import OperatorCall, Rewrite, Variant, operand

_GELUS: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "tanh": ("the tanh approximation of GELU", lambda x: functional.gelu(x, approximate="tanh")),
    "none": ("the exact GELU", functional.gelu),
    "sigmoid": ("the sigmoid approximation of GELU", lambda x: x * torch.sigmoid(1.702 * x)),
}
_HARD: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "sigmoid": ("hardsigmoid", functional.hardsigmoid),
    "silu": ("hardswish", functional.hardswish),
    "tanh": ("hardtanh", functional.hardtanh),
}
_TANH_SCALE = 0.7978845608028654


def approximations(call: OperatorCall) -> Iterator[Variant]:
    category = "activation_approximation"
    if call.name == "gelu":
        own = call.arguments["approximate"]
        for key, (words, function) in _GELUS.items():
            if key != own:
                cause = f"{'exact' if key == 'none' else key}_gelu"
                yield Variant(category, cause, words, f"has {_GELUS[own][0]}", _instead(function))
    if call.name == "erf":  # GELU written out, with erf(x / sqrt(2))
        for key, function in (("tanh", _erf_by_tanh), ("sigmoid", _erf_by_sigmoid)):
            words, has = _GELUS[key][0], "has the exact GELU"
            yield Variant(category, f"{key}_gelu", words, has, _instead(function))
    if call.name == "tanh":  # its tanh approximation written out
        for key, function in (("none", _tanh_by_erf), ("sigmoid", _tanh_by_sigmoid)):
            cause, has = f"{'exact' if key == 'none' else key}_gelu", f"has {_GELUS['tanh'][0]}"
            yield Variant(category, cause, _GELUS[key][0], has, _instead(function))
    if call.name in _HARD:
        name, function = _HARD[call.name]
        yield Variant(category, name, name, f"has {call.name}", _instead(function))


def _instead(function: Callable[[Tensor], Tensor]) -> Rewrite:
    """A rewrite that applies `function` to the operator's first tensor in place of the operator."""
    return lambda run, arguments: function(operand(arguments))


def _erf_by_tanh(scaled: Tensor) -> Tensor:
    """What GELU's tanh approximation has in place of erf(`scaled`), where that is x / sqrt(2)."""
    x = scaled * 2.0**0.5
    return torch.tanh(_TANH_SCALE * (x + 0.044715 * x**3))


def _tanh_by_erf(inner: Tensor) -> Tensor:
    """What the exact GELU has in place of the tanh approximation's tanh(`inner`)."""
    return torch.erf(_before_the_cubic(inner) / 2**0.5)


def _tanh_by_sigmoid(inner: Tensor) -> Tensor:
    """What GELU's sigmoid approximation has in place of the tanh approximation's tanh(`inner`)."""
    return 2 * torch.sigmoid(1.702 * _before_the_cubic(inner)) - 1


def _before_the_cubic(inner: Tensor) -> Tensor:
    """The x for which the approximation hands `inner` to tanh: the cubic's one real root."""
    unit: float = (3 * 0.044715) ** -0.5
    return 2 * unit * torch.sinh(torch.asinh(1.5 * inner / (_TANH_SCALE * unit)) / 3)


def _erf_by_sigmoid(scaled: Tensor) -> Tensor:
    """What GELU's sigmoid approximation has in place of erf(`scaled`)."""
    return 2 * torch.sigmoid(1.702 * 2**0.5 * scaled) - 1
