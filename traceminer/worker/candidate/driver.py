"""See a kernel's own launches at the GPU's driver, whatever library makes them.

CUPTI, which torch has loaded, reports every launch. Those made inside one of torch's own operators
are torch's; the rest are the kernel's.
"""

from __future__ import annotations

import contextlib
import ctypes
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_DRIVER_API, _ON_ENTRY, _MOST_FUNCTIONS = 1, 0, 1024
_LAUNCHES = re.compile(rb"cuLaunch(?:Cooperative)?Kernel|cuGraphLaunch")


class _CallbackData(ctypes.Structure):
    """The start of `CUpti_CallbackData`."""

    _fields_ = (
        ("site", ctypes.c_int),
        ("function", ctypes.c_char_p),
        ("parameters", ctypes.c_void_p),
        ("returned", ctypes.c_void_p),
        ("symbol", ctypes.c_char_p),
    )


_Callback = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint, ctypes.POINTER(_CallbackData)
)


class LaunchTrace(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.names: list[str] | None = None  # None when launches can't be seen here
        self._in_operator = False

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._in_operator = op.namespace == "aten"
        try:
            return op(*args, **(kwargs or {}))
        finally:
            self._in_operator = False

    def on_driver_call(self, _user: Any, _domain: int, _function: int, pointer: Any) -> None:
        data = pointer.contents
        if data.site != _ON_ENTRY:
            return
        self.names = self.names or []
        if not self._in_operator:
            name = b"a CUDA graph" if b"Graph" in data.function else data.symbol or b"unnamed"
            self.names.append(name.decode(errors="replace")[:200])


@contextlib.contextmanager
def trace_launches() -> Iterator[LaunchTrace]:
    trace, subscriber = LaunchTrace(), ctypes.c_void_p()
    callback = _Callback(trace.on_driver_call)
    loaded = re.search(r"/\S*libcupti\.so\S*", Path("/proc/self/maps").read_text())
    cupti = ctypes.CDLL(loaded[0]) if loaded else None
    if cupti is None or cupti.cuptiSubscribe(ctypes.byref(subscriber), callback, None):
        yield trace
        return
    try:
        name = ctypes.c_char_p()
        for function in range(1, _MOST_FUNCTIONS):
            known = not cupti.cuptiGetCallbackName(_DRIVER_API, function, ctypes.byref(name))
            if known and _LAUNCHES.match(name.value or b""):
                cupti.cuptiEnableCallback(1, subscriber, _DRIVER_API, function)
        with trace:
            torch.ones(9, device="cuda")  # unless this launch is seen, `names` stays None
            yield trace
    finally:
        cupti.cuptiUnsubscribe(subscriber)
