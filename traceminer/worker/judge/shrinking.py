"""Smaller inputs for a problem, on which a sanitizer can finish."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from traceminer.worker.judge.probes import shortened
from traceminer.worker.shared import trees

_SMALL = 16 << 20  # bytes of inputs and outputs that need no cutting down
_INDEX_TYPES = (torch.int32, torch.int64)
_TILE = 128  # dims are cut by whole tiles, so that the last tile stays as it was


def smaller_inputs(inputs: list[Any], size: int, excess: float) -> Iterator[tuple[list[Any], str]]:
    """Cuts of `inputs` with a description, best first; none if cutting is needless or unsafe.

    `size` is the bytes of inputs and outputs, and the kernel takes `excess` times too long on
    them. Rows go first. Other dims are cut only if that is not enough, as in a matrix product.
    """
    tensors = [tensor for tensor in trees.tensors_in_order(inputs) if tensor.dim()]
    if not tensors or not len(tensors[0]):
        return
    rows, indices = len(tensors[0]), [t for t in tensors if t.numel() and t.dtype in _INDEX_TYPES]
    kept = _rows_to_keep(tensors[0], size)
    if any(kept <= int(t.max()) < rows for t in indices):
        return  # they may be the numbers of rows that would be gone
    fewer = [shortened(inputs, 0, kept, alone) for alone in (False, True) if kept < rows]
    if excess * kept / rows > 1 and not indices:
        for whole in [*fewer, inputs]:
            narrow = list(trees.map_tensors(_narrowed, whole))
            if trees.size_of(narrow) < trees.size_of(whole):
                shapes = ", ".join(str(tuple(t.shape)) for t in trees.tensors_in_order(narrow)[:3])
                yield narrow, f"inputs cut down to {shapes}"
    for cut in fewer:
        yield cut, f"the first {kept} of the {rows} rows of the inputs"


def _rows_to_keep(first: Tensor, size: int) -> int:
    rows = len(first)
    if size <= _SMALL:
        return rows
    fitting = max(2, rows * _SMALL // size)
    is_matrix = first.dim() <= 2 and size * _TILE // rows <= 8 * _SMALL
    return min(rows, max(fitting // _TILE, 1) * _TILE + rows % _TILE if is_matrix else fitting)


def _narrowed(tensor: Tensor) -> Tensor:
    """With every long dim cut to one whole tile and its remainder. Equal dims stay equal."""
    corner = tuple(slice(_TILE + length % _TILE) for length in tensor.shape)
    return tensor[corner].clone(memory_format=torch.contiguous_format)
