"""Watch memory during a call: poison what is allocated, fence it, and see who writes it."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from traceminer.worker.shared.problem import is_plain
from traceminer.worker.shared.timing import synchronize
from traceminer.worker.shared.trees import fingerprint, storage_bytes, tensors_in

POISON = 0xFF  # every byte: NaN as any float, -1 as any integer
_FENCE_BYTES, _FENCE = 1024, 0xA5
_MOST_FENCED = 12 << 30  # fenced tensors are kept alive until the call ends
_EMPTY = {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty"}
_EMPTY |= {"new_empty_strided"}
_FILLED = {"zeros", "zeros_like", "new_zeros", "full", "full_like"}


class Watch(TorchDispatchMode):
    """Sees the operators that Python and C++ code call alike."""

    def __init__(self, device: torch.device, known: list[Tensor], fill: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device, self._fill = device, fill
        self.foreign = False  # memory that was read had been written by something other than torch
        self._contents = {_address(t): _contents(t) for t in known if is_plain(t)}
        self._fenced: dict[int, tuple[Tensor, int, list[int]]] = {}
        self._fenced_bytes = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = op.overloadpacket.__name__
        self.foreign |= op.namespace != "aten"
        if name not in _EMPTY | _FILLED and not op.is_view:
            self.read(tensors_in([args, kwargs]))
        result = op(*args, **kwargs)
        if name in _EMPTY | _FILLED and isinstance(result, Tensor) and "out" not in kwargs:
            result = self._allocate(result, poisoned=name in _EMPTY)
        if not op.is_view:
            for tensor in filter(is_plain, tensors_in(result)):
                self._wrote(tensor)
        elif name == "lift_fresh":
            self._wrote(result)
        return result

    def read(self, tensors: list[Tensor]) -> None:
        """Set `foreign` if any of these tensors holds data that torch did not write."""
        if not self.foreign:
            synchronize(self._device)
            plain = filter(is_plain, tensors)
            self.foreign = any(self._contents.get(_address(t)) != _contents(t) for t in plain)

    def overrun(self) -> str | None:
        """Words for the first allocation that was written beyond its end."""
        with _disable_current_modes():
            for memory, size, shape in self._fenced.values():
                if memory.untyped_storage().nbytes() != size + _FENCE_BYTES:
                    continue  # it was resized, as by `out=`, and the fence is part of it now
                broken = (memory[size:] != _FENCE).nonzero()
                if len(broken):
                    reach = int(broken[-1]) + 1
                    amount = f"{reach} bytes" + " or more" * (reach == _FENCE_BYTES)
                    return f"{amount} past the end of a tensor of shape {tuple(shape)}"
        return None

    def _allocate(self, tensor: Tensor, poisoned: bool) -> Tensor:
        """Add guard bytes after a new tensor and, if `poisoned`, set it to the fill byte."""
        if not is_plain(tensor) or tensor.numel() == 0 or tensor.device.type != self._device.type:
            return tensor
        size = tensor.untyped_storage().nbytes()
        if self._fenced_bytes + size <= _MOST_FENCED:
            self._fenced_bytes += size
            memory = torch.empty(size + _FENCE_BYTES, dtype=torch.uint8, device=tensor.device)
            memory[:size] = storage_bytes(tensor)
            memory[size:] = _FENCE
            self._fenced[_address(memory)] = (memory, size, list(tensor.shape))
            tensor.set_(memory.untyped_storage(), 0, tensor.shape, tensor.stride())
        if poisoned:
            storage_bytes(tensor)[:size] = self._fill
        synchronize(self._device)  # a kernel on another stream would not wait for the fill
        return tensor

    def _wrote(self, tensor: Tensor) -> None:
        """Record the contents of a tensor that a torch operator has just written."""
        fenced = self._fenced.get(_address(tensor))
        if fenced and tensor.numel() * tensor.element_size() > fenced[1]:
            del self._fenced[_address(tensor)]  # it was resized into its fence
        if not self.foreign:
            self._contents[_address(tensor)] = _contents(tensor)


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _contents(tensor: Tensor) -> int:
    return fingerprint(storage_bytes(tensor))
