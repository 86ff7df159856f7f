"""Another epsilon, variance correction, dilation, padding or slope than the problem's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch.nn import functional

from traceminer.worker.judge.variants.axes import normalised
from traceminer.worker.judge.variants.base import (
    Arguments,
    OperatorCall,
    Rewrite,
    Run,
    Variant,
    operand,
    setting,
)

_CATEGORY = "wrong_constant"
_EPSILONS = (1e-5, 1e-6, 0.0, 1e-8, 1e-12, 1e-7, 1e-4, 1e-3, 1e-2)
_GUARDS = {"add": "other", "clamp_min": "min", "clamp": "min"}  # how an epsilon is written out
_NORMS = ("layer_norm", "group_norm", "instance_norm", "batch_norm")
_SLOPES = {
    "leaky_relu": ("negative_slope", (0.01, 0.1, 0.2, 0.0)),
    "elu": ("alpha", (1.0,)),
    "celu": ("alpha", (1.0,)),
    "softplus": ("beta", (1.0,)),
    "scaled_dot_product_attention": ("scale", (1.0,)),
}


def epsilons(call: OperatorCall) -> Iterator[Variant]:
    key = "eps" if "eps" in call.arguments else _GUARDS.get(call.name)
    own = call.arguments.get(key) if key else None
    if key == "eps" or (key and isinstance(own, float) and 0 < own <= 1e-2):
        has = f"has {own:g}" if own is not None else "has the type's own"
        for eps in _EPSILONS:
            if eps != own:
                yield Variant(_CATEGORY, "epsilon", f"epsilon {eps:g}", has, setting(**{key: eps}))
        does, instead = "epsilon added after the square root", "adds it before"
        given = call.arguments
        if call.name == "add":
            yield Variant(_CATEGORY, "epsilon", does, instead, _after_the_root)
        elif call.name in (*_NORMS, "rms_norm") and given.get("training", True):
            yield Variant(_CATEGORY, "epsilon", does, instead, normalised(call.name, outside=True))


def corrections(call: OperatorCall) -> Iterator[Variant]:
    """The variant that divides a variance by N in place of N - 1, or the reverse."""
    given = call.arguments
    rewrite, unbiased = None, False
    if call.name in ("var", "std", "var_mean", "std_mean"):
        unbiased = given.get("unbiased", given.get("correction") in (None, 1))
        flipped = {"unbiased": not unbiased, "correction": int(not unbiased)}
        rewrite = setting(**{key: value for key, value in flipped.items() if key in given})
    elif call.name in _NORMS and given.get("training", given.get("use_input_stats", True)):
        rewrite = normalised(call.name, correction=1)
    if rewrite:
        theirs, ours = ("N", "N - 1") if unbiased else ("N - 1", "N")
        does, instead = f"a variance divided by {theirs}", f"divides by {ours}"
        yield Variant(_CATEGORY, "variance_correction", does, instead, rewrite)


def windows(call: OperatorCall) -> Iterator[Variant]:
    """Variants of a convolution, pooling or pad with another dilation or padding."""
    given = call.arguments
    if "count_include_pad" in given:
        counts = given["count_include_pad"]
        does = f"an average that {'leaves out' if counts else 'counts'} the padding"
        instead = "counts it" if counts else "leaves it out"
        yield Variant(_CATEGORY, "padding", does, instead, setting(count_include_pad=not counts))
    if call.name == "pad":
        for mode in ("constant", "replicate", "reflect", "circular"):
            if mode != given["mode"]:
                has, rewrite = f"has {given['mode']} padding", setting(mode=mode, value=None)
                yield Variant(_CATEGORY, "padding", f"{mode} padding", has, rewrite)
    if not call.name.startswith(("conv1d", "conv2d", "conv3d", "max_pool", "avg_pool")):
        return
    dilation = max(_listed(given.get("dilation", 1), 1))
    for other in sorted({1, 2, dilation // 2, 2 * dilation} - {0, dilation}):
        has = f"has {dilation}" if other != 1 else "is dilated"
        for centred in (True, False) if "dilation" in given else ():
            does = f"dilation {other}" + ", with the padding unchanged" * (not centred)
            yield Variant(_CATEGORY, "dilation", does, has, _window(other, centred))
    if given["padding"] == "same" or any(_listed(given["padding"], 1)):
        for side, words in ((0, "padding only at the end"), (2, "padding only at the start")):
            yield Variant(_CATEGORY, "padding", words, "pads both sides", _window(side=side))
        for mode in ("replicate", "reflect", "circular"):
            has = "pads with zeros" if "conv" in call.name else "ignores the padding"
            yield Variant(_CATEGORY, "padding", f"{mode} padding", has, _window(mode=mode))
        if call.name.startswith("max_pool"):
            yield Variant(_CATEGORY, "padding", "padding with zeros", "pads with -inf", _window())
        yield Variant(_CATEGORY, "padding", "padding of 1", "pads by more", _window(left=1))


def slopes(call: OperatorCall) -> Iterator[Variant]:
    """Variants with a usual value for an activation's parameter or for attention's scale."""
    key, values = _SLOPES.get(call.name, ("", ()))
    for value in values:
        if (own := call.arguments.get(key)) != value:
            does = f"{call.name} with {key} {value:g}"
            has = "has the default" if own is None else f"has {own:g}"
            yield Variant(_CATEGORY, key, does, has, setting(**{key: value}))


def _after_the_root(run: Run, given: Arguments) -> Any:
    """Replace x + eps by (sqrt(x) + eps) ** 2, so that the next root gives sqrt(x) + eps."""
    return (operand(given).sqrt() + given["other"]).square()


def _window(
    dilation: int | None = None,
    centred: bool = False,
    side: int = 1,
    mode: str = "constant",
    left: int | None = None,
) -> Rewrite:
    """A rewrite with another dilation or padding, padded by hand to keep the output's shape.

    `side` pads the end (0), both sides (1) or the start (2); `left` fixes the start's padding.
    """

    def rewrite(run: Run, given: Arguments) -> Any:
        x = operand(given)
        count = x.dim() - 2
        taps = given["weight"].shape[2:] if "weight" in given else given["kernel_size"]
        taps, own = _listed(taps, count), _listed(given.get("dilation", 1), count)
        new = [dilation] * count if dilation else own
        pads: list[int] = []
        for dim in reversed(range(count)):
            total = own[dim] * (taps[dim] - 1)
            if given["padding"] != "same":
                total = 2 * _listed(given["padding"], count)[dim]
            growth = (new[dim] - own[dim]) * (taps[dim] - 1)
            start = left or (total * side + growth * centred) // 2
            pads += [start, total + growth - start]
        changes = {next(iter(given)): functional.pad(x, pads, mode), "dilation": new}
        changes["padding"] = "valid" if isinstance(given["padding"], str) else [0] * count
        return run(given | changes)

    return rewrite


def _listed(value: Any, count: int) -> list[int]:
    """An int or sequence argument as a list of `count` dims. A string such as "same" gives 0s."""
    values = [0] if isinstance(value, str) else [value] if isinstance(value, int) else list(value)
    return values * count if len(values) == 1 else values
