"""Tensors between two processes, as raw bytes through a small window of shared memory."""

from __future__ import annotations

import base64
import mmap
import pickle
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from traceminer.worker.contain import linux
from traceminer.worker.contain.channel import Channel
from traceminer.worker.shared.timing import synchronize
from traceminer.worker.shared.trees import map_leaves, map_tensors, raw_bytes

_SLOT = 32 << 20
_SLOTS = 2  # several, so that one side fills while the other drains
_PATIENCE = 120.0


def new_window() -> int:
    """Anonymous memory, which no small /dev/shm limits and which the other side cannot shrink."""
    return linux.sealed_memory(_SLOT * _SLOTS)


class Wire:
    def __init__(self, channel: Channel, window: int) -> None:
        self._channel = channel
        memory = mmap.mmap(window, _SLOT * _SLOTS)
        self.use(torch.frombuffer(memory, dtype=torch.uint8))

    def use(self, memory: Tensor) -> None:
        """Send through this memory, on the host or the GPU, which the other side also has."""
        self._slots = torch.chunk(memory, _SLOTS)

    def write(self, tensor: Tensor) -> None:
        """Send the tensor's bytes a slot at a time, and wait until the other side has read them."""
        chunks = torch.split(raw_bytes(tensor), len(self._slots[0]))
        for index, chunk in enumerate(chunks):
            if index >= _SLOTS:
                self._channel.receive(_PATIENCE)
            self._slots[index % _SLOTS][: len(chunk)].copy_(chunk)
            self._signal_done()
        for _ in chunks[:_SLOTS]:
            self._channel.receive(_PATIENCE)

    def read(self, target: Tensor) -> Tensor:
        """Fill `target`, which is contiguous. The reader alone decides how much is read."""
        for index, chunk in enumerate(torch.split(raw_bytes(target.data), len(self._slots[0]))):
            self._channel.receive(_PATIENCE)
            chunk.copy_(self._slots[index % _SLOTS][: len(chunk)])
            self._signal_done()
        return target

    def _signal_done(self) -> None:
        synchronize(self._slots[0].device)
        self._channel.send({}, _PATIENCE)


@dataclass(frozen=True, slots=True)
class Placeholder:
    """Stands for a tensor whose bytes follow, in the order in which they lie in memory."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    order: tuple[int, ...]

    def allocate(self, device: torch.device) -> Tensor:
        stored = torch.empty([self.shape[d] for d in self.order], dtype=self.dtype, device=device)
        return stored.permute([self.order.index(d) for d in range(len(self.shape))])


def pack(value: Any) -> tuple[str, list[Tensor]]:
    """For the judge: the value without its tensors, and the tensors to write after it."""
    tensors = []

    def take_out(tensor: Tensor) -> Placeholder | Tensor:
        if tensor.layout != torch.strided:
            return tensor
        order = list(range(tensor.dim()))
        if not tensor.is_contiguous() and 0 not in tensor.stride():
            order.sort(key=lambda dim: -tensor.stride()[dim])
        tensors.append(tensor.permute(order))
        return Placeholder(tuple(tensor.shape), tensor.dtype, tuple(order))

    return base64.b64encode(pickle.dumps(map_tensors(take_out, value))).decode(), tensors


def unpack(
    text: str, device: torch.device, reuse: list[Tensor]
) -> tuple[Any, list[tuple[Tensor, Placeholder]]]:
    """Undo `pack`: the value, and its tensors to read into, taken from `reuse` where they fit.

    It unpickles, so the judge never calls it.
    """
    targets: list[tuple[Tensor, Placeholder]] = []
    spare = iter(reuse)

    def put_back(place: Placeholder) -> Tensor:
        tensor = next(spare, None)
        fits = tensor is not None and (tensor.shape, tensor.dtype) == (place.shape, place.dtype)
        if tensor is None or not fits or not tensor.permute(place.order).is_contiguous():
            tensor = place.allocate(device)
        targets.append((tensor, place))
        return tensor

    return map_leaves(put_back, pickle.loads(base64.b64decode(text)), Placeholder), targets
