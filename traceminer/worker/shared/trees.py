"""Nested inputs and outputs, and the bytes of the tensors in them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

CHUNK = 1 << 24  # elements handled at a time, so that scratch memory stays small


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Everything that is no container, with its path, such as `[0]['hidden']`."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        for key in sorted(value, key=repr):
            yield from leaves(value[key], f"{path}[{key!r}]")
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{path}[{index}]")
    else:
        yield path, value


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for _, leaf in leaves(value) if isinstance(leaf, Tensor)]


def tensors_in_order(value: Any) -> list[Tensor]:
    """The tensors that `map_tensors` reaches, in its order, by which both processes number them."""
    found: list[Tensor] = []
    map_tensors(found.append, value)
    return found


def has_objects(value: Any) -> bool:
    """Whether it holds something other than tensors and plain values, such as a cache object."""
    return any(
        hasattr(leaf, "__dict__") and not isinstance(leaf, Tensor) for _, leaf in leaves(value)
    )


def copied(value: Any) -> Any:
    return copy.deepcopy(value) if has_objects(value) else map_tensors(Tensor.clone, value)


def map_leaves(change: Callable[[Any], Any], value: Any, kind: type) -> Any:
    """Rebuild nested dicts, lists and tuples with `change` applied to each instance of `kind`."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {key: map_leaves(change, item, kind) for key, item in value.items()}
    if type(value) in (list, tuple) or hasattr(value, "_make"):
        make = getattr(value, "_make", type(value))
        return make(map_leaves(change, item, kind) for item in value)
    return value


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    return map_leaves(change, value, Tensor)


def outputs_of(value: Any) -> dict[str, Tensor]:
    """A model's result as dense tensors by path. Numbers become tensors, and None is left out."""
    found = {}
    for path, leaf in leaves(value):
        if isinstance(leaf, Tensor):
            found[path] = dense(leaf)
        elif isinstance(leaf, int | float | complex) or hasattr(leaf, "__array__"):
            found[path] = torch.as_tensor(leaf)
    return found


def shaped_like(result: Any, outputs: Mapping[str, Tensor], path: str = "") -> Any:
    """The inverse of `outputs_of`: the tensors by path, in the containers that `result` has."""
    if isinstance(result, Mapping):
        return {key: shaped_like(item, outputs, f"{path}[{key!r}]") for key, item in result.items()}
    if isinstance(result, list | tuple):
        items = [shaped_like(item, outputs, f"{path}[{i}]") for i, item in enumerate(result)]
        return items if isinstance(result, list) else tuple(items)
    return outputs.get(path)


def dense(tensor: Tensor) -> Tensor:
    tensor = tensor.detach()
    return tensor if tensor.layout == torch.strided else tensor.to_dense()


def raw_bytes(tensor: Tensor) -> Tensor:
    """Its elements as a row of bytes: a view, where it is contiguous."""
    flat = dense(tensor).resolve_conj().resolve_neg().contiguous()
    return flat.as_strided((flat.numel(),), (1,)).view(torch.uint8)


def storage_bytes(tensor: Tensor) -> Tensor:
    """A byte view of the tensor's whole storage, including any part outside the tensor."""
    empty = torch.empty(0, dtype=torch.uint8, device=tensor.device)
    return empty.set_(tensor.untyped_storage())


def fingerprint(tensor: Tensor) -> int:
    """A checksum that depends on every bit and on the order, and not on the shape or device."""
    data = raw_bytes(tensor)
    if data.numel() % 4 == 0:
        data = (data.clone() if data.storage_offset() % 4 else data).view(torch.int32)
    weights = torch.arange(1, 2 * min(data.numel(), CHUNK) + 2, 2, device=data.device)
    # One wait for the GPU, not one for each chunk: a wait costs a turn when the GPU is shared.
    sums = torch.stack(
        [(chunk * weights[: len(chunk)]).sum() for chunk in torch.split(data, CHUNK)]
    )
    total = data.numel()
    for part in sums.tolist():
        total = (total * 1_000_003 + part) % (1 << 61)
    return total


def size_of(value: Any) -> int:
    """The total bytes of the tensors in `value`."""
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors_in(value))


def sample_of(tensor: Tensor, count: int = 1 << 16) -> Tensor:
    """Up to about `count` elements from all over it."""
    flat = tensor.reshape(-1)
    return flat[:: (flat.numel() // count) | 1]


def glimpse(tensor: Tensor) -> tuple[int, list[float]]:
    """A tensor's element count and a sample of its values, to compare it across processes."""
    return tensor.numel(), sample_of(dense(tensor), 512).float().nan_to_num(0, 1e30, -1e30).tolist()


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
