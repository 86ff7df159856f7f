"""Statistics or reductions taken over other dims than the problem's."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from traceminer.worker.judge.variants.base import (
    Arguments,
    OperatorCall,
    Rewrite,
    Run,
    Variant,
    operand,
)

Dims = tuple[int, ...]

_NORMS = {
    "layer_norm": "LayerNorm",
    "rms_norm": "RMSNorm",
    "group_norm": "GroupNorm",
    "instance_norm": "InstanceNorm",
    "batch_norm": "BatchNorm",
}
_ALONG = {"softmax", "log_softmax", "cumsum", "cumprod", "logcumsumexp", "sort", "argsort", "flip"}
_OVER = {"sum", "mean", "var", "std", "var_mean", "std_mean", "prod", "logsumexp", "norm", "median"}
_OVER |= {"amax", "amin", "max", "min", "argmax", "argmin", "linalg_vector_norm", "linalg_norm"}


def normalisations(call: OperatorCall) -> Iterator[Variant]:
    if call.name not in _NORMS:
        return
    rank, name, given = len(call.shape), _NORMS[call.name], call.arguments
    own: Dims | None = None
    if "normalized_shape" in given:
        own = tuple(range(rank - len(given["normalized_shape"]), rank))
    elif given.get("training", given.get("use_input_stats")):
        own = (0,) * (call.name == "batch_norm") + tuple(range(2, rank))
    elif call.name != "group_norm":
        return  # it uses running statistics
    instead = f"normalises over {_words(own)}" if own else "normalises within groups of channels"
    category = "wrong_layernorm_axis" if "normalized_shape" in given else "wrong_reduction_axis"
    for dims in _choices(rank, own):
        does = f"{name} over {_words(dims)}"
        yield Variant(category, "normalisation_axis", does, instead, normalised(call.name, dims))


def normalised(
    name: str, dims: Dims | None = None, correction: int = 0, outside: bool = False
) -> Rewrite:
    """A normalisation layer written out, over its own dims unless others are given."""

    def rewrite(run: Run, given: Arguments) -> Tensor:
        source = operand(given)
        x, rank, over = source.float(), source.dim(), dims
        if over is None and name == "group_norm":
            x, over = x.reshape(len(x), given["num_groups"], -1), (2,)
        elif over is None and "normalized_shape" in given:
            over = tuple(range(rank - len(given["normalized_shape"]), rank))
        elif over is None:
            over = (0,) * (name == "batch_norm") + tuple(range(2, rank))
        eps = torch.finfo(source.dtype).eps if given["eps"] is None else given["eps"]
        if name == "rms_norm":
            variance = x.square().mean(over, keepdim=True)
        else:
            variance, mean = torch.var_mean(x, over, correction=correction, keepdim=True)
            x = x - mean
        y = x / (variance.sqrt() + eps) if outside else x * torch.rsqrt(variance + eps)
        y = y.reshape(source.shape)
        for key, apply in (("weight", torch.mul), ("bias", torch.add)):
            if (term := given.get(key)) is not None:
                by_channel = term.reshape(-1, *[1] * (rank - 2))
                y = apply(y, term if "normalized_shape" in given else by_channel)
        return y.to(source.dtype)

    return rewrite


def reductions(call: OperatorCall) -> Iterator[Variant]:
    key = "dims" if "dims" in call.arguments else "dim"
    given, rank = call.arguments.get(key), len(call.shape)
    if call.name not in _ALONG | _OVER or given in (None, []) or rank < 2:
        return
    several = isinstance(given, list | tuple)
    listed: Any = given if several else [given]
    own = tuple(sorted(dim % rank for dim in listed))
    noun = call.name if call.name in _ALONG else "a reduction"
    for dims in _choices(rank, own):
        if several or len(dims) == 1:
            does, instead = f"{noun} over {_words(dims)}", f"takes it over {_words(own)}"
            rewrite = _reduced(key, list(dims) if several else dims[0])
            yield Variant("wrong_reduction_axis", "reduction_axis", does, instead, rewrite)


def named_for(variant: Variant, calls: Sequence[OperatorCall]) -> Variant:
    """Relabel a reduction variant as LayerNorm if its calls are a LayerNorm written out.

    That is a mean and a variance over the same dims, in a reference that takes a square root.
    """
    if variant.cause != "reduction_axis":
        return variant
    names = sorted(calls[site].name for site in variant.sites)
    rooted = any(call.name in ("sqrt", "rsqrt", "std") for call in calls)
    if rooted and names in (["mean", "mean"], ["mean", "var"], ["mean", "std"], ["var_mean"]):
        does = variant.kernel_does.replace("a reduction", "LayerNorm")
        return replace(variant, category="wrong_layernorm_axis", kernel_does=does)
    return variant


def _reduced(key: str, dims: Any) -> Rewrite:
    return lambda run, given: run(given | {key: dims})


def _choices(rank: int, own: Dims | None) -> list[Dims]:
    """The dims to try in place of `own`: single dims, runs of neighbours, and all but one."""
    runs = [tuple(range(a, b)) for a, b in itertools.combinations(range(rank + 1), 2)]
    but_one = [tuple(d for d in range(rank) if d != kept) for kept in range(rank) if rank > 1]
    return [dims for dims in sorted(dict.fromkeys(runs + but_one), key=len) if dims != own]


def _words(dims: Dims) -> str:
    """The dims as text, such as "dims 1 and 2"."""
    *others, last = map(str, dims)
    return f"dims {', '.join(others)} and {last}" if others else f"dim {last}"
