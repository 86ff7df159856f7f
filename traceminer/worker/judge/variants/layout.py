"""A parameter that is dropped, or a tensor that is read in another order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn

from traceminer.worker.judge.variants.base import Operand, OperatorCall, Rewrite, Variant

Change = Callable[[Tensor], Tensor]

_PRODUCTS = ("matmul", "mm", "bmm")
_ORDINALS = ("first", "second")


def parameters(model: nn.Module) -> list[Variant]:
    """Variants in which a weight is ignored (set to zeros or ones), transposed or flipped."""
    held = dict(model.named_parameters()) | dict(model.named_buffers())
    held = {name: tensor for name, tensor in held.items() if tensor.is_floating_point()}
    neutral = {
        name: torch.zeros_like if _is_offset(name) else torch.ones_like
        for name, tensor in held.items()
        if _is_offset(name) or "var" in name or not _is_a_matrix(model, name, tensor)
    }
    # A kernel that drops one tensor often drops all of its kind, or its whole layer's.
    groups: dict[str, list[str]] = defaultdict(list)
    for name in neutral:
        layer, _, leaf = name.rpartition(".")
        groups[f"{layer} {'running' in leaf}"].append(name)
        groups[f"every {leaf}"].append(name)
    choices = [[name] for name in neutral] + [g for g in groups.values() if len(g) > 1]
    dropped = [_dropped({name: neutral[name] for name in names}) for names in choices]
    for name in neutral:  # a name does not always tell an offset from a factor
        if not _is_offset(name) and not name.endswith(("weight", "var")):
            dropped.append(_dropped({name: torch.zeros_like}))
    return dropped + [
        Variant("wrong_layout", "transposed_parameter", f"{name} {words}", weights={name: change})
        for name, tensor in held.items()
        for words, change in _orders(tuple(tensor.shape))
    ]


def operands(call: OperatorCall) -> Iterator[Variant]:
    """Variants of a matrix product with an operand or the result transposed."""
    if call.name not in _PRODUCTS:
        return
    keys = [key for key, value in call.arguments.items() if isinstance(value, Operand)]
    for ordinal, key in zip(_ORDINALS, keys, strict=False):
        for words, change in _transposes(call.arguments[key].shape, -2, -1):
            does = f"a product with its {ordinal} operand {words}"
            yield Variant("wrong_layout", "transposed_operand", does, rewrite=_on(key, change))

    def stored_transposed(run: Callable[..., Tensor], given: dict[str, Tensor]) -> Tensor:
        product = run(given)
        return product.mT.reshape(product.shape)

    does = "a product that is stored transposed"
    yield Variant("wrong_layout", "transposed_output", does, rewrite=stored_transposed)


def _dropped(changes: dict[str, Change]) -> Variant:
    names = " and ".join(list(changes)[:4]) + " and more" * (len(changes) > 4)
    does = f"the reference without {names}"
    return Variant("ignored_parameter", "dropped_parameter", does, weights=changes)


def _is_offset(name: str) -> bool:
    """Whether the name suggests a tensor that is added or subtracted, such as a bias."""
    return any(word in name.rpartition(".")[2] for word in ("bias", "beta", "shift", "mean"))


def _is_a_matrix(model: nn.Module, name: str, tensor: Tensor) -> bool:
    owner = model.get_submodule(name.rpartition(".")[0])
    return tensor.squeeze().dim() > 1 and "Norm" not in type(owner).__name__


def _on(key: str, change: Change) -> Rewrite:
    """A rewrite that applies `change` to the argument named `key`."""
    return lambda run, given: run(given | {key: change(given[key])})


def _orders(shape: tuple[int, ...]) -> Iterator[tuple[str, Change]]:
    """Wrong ways to read a weight of this shape, each as a description and a function."""
    yield from _transposes(shape, 0, 1)
    if len(shape) > 2 and max(shape[2:]) > 1:
        yield "flipped, as in a true convolution", lambda t: t.flip(list(range(2, t.dim())))
    if len(shape) > 3:
        for words, change in _transposes(shape, -2, -1):
            yield f"{words} in its last two dims", change


def _transposes(shape: tuple[int, ...], a: int, b: int) -> Iterator[tuple[str, Change]]:
    """Ways to mix up dims `a` and `b` that keep the shape, each as a description and a function."""
    if len(shape) < 2 or 1 in (shape[a], shape[b]):
        return
    swapped = list(shape)
    swapped[a], swapped[b] = shape[b], shape[a]
    yield "read as if it were transposed", lambda t: t.reshape(swapped).transpose(a, b)
    if shape[a] != shape[b]:
        yield "transposed once too often", lambda t: t.transpose(a, b).reshape(shape)
