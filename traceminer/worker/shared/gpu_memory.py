"""GPU memory that two processes share through a file descriptor, and so across sandboxes.

It lasts as long as the processes do.
"""

from __future__ import annotations

import ctypes
import struct
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

_PINNED = _AS_DESCRIPTOR = _ON_DEVICE = 1
_READ_WRITE = 3


def create(size: int) -> tuple[Tensor, int]:
    """`size` bytes, a multiple of 2 MB, and the descriptor by which another process attaches."""
    handle, descriptor = ctypes.c_ulonglong(), ctypes.c_int()
    properties = struct.pack("iiiiQQ", _PINNED, _AS_DESCRIPTOR, _ON_DEVICE, 0, 0, 0)
    _driver("cuMemCreate", ctypes.byref(handle), size, properties, 0)
    _driver("cuMemExportToShareableHandle", ctypes.byref(descriptor), handle, _AS_DESCRIPTOR, 0)
    return _mapped(handle, size), descriptor.value


def attach(descriptor: int, size: int) -> Tensor:
    """Map the memory that another process made with `create`, as a tensor of bytes."""
    handle = ctypes.c_ulonglong()
    _driver("cuMemImportFromShareableHandle", ctypes.byref(handle), descriptor, _AS_DESCRIPTOR)
    return _mapped(handle, size)


def _mapped(handle: ctypes.c_ulonglong, size: int) -> Tensor:
    """Map a CUDA allocation for reading and writing, and wrap it as a tensor of bytes."""
    address = ctypes.c_ulonglong()
    _driver("cuMemAddressReserve", ctypes.byref(address), size, 0, 0, 0)
    _driver("cuMemMap", address, size, 0, handle, 0)
    _driver("cuMemSetAccess", address, size, struct.pack("iii", _ON_DEVICE, 0, _READ_WRITE), 1)
    layout = {"shape": (size,), "typestr": "|u1", "data": (address.value, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout), device="cuda")


def _driver(name: str, *arguments: Any) -> None:
    """Call the CUDA driver's function `name`. Raises `OSError` if it fails."""
    given = [ctypes.c_ulonglong(value) if isinstance(value, int) else value for value in arguments]
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*given):
        raise OSError(f"{name} failed with status {status}")
