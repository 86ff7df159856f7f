"""Count the calls of extensions and Triton kernels, and experiment on them."""

from __future__ import annotations

import functools
import importlib
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from traceminer.worker.shared.timing import synchronize
from traceminer.worker.shared.trees import fingerprint, glimpse, tensors_in

_DELAYED = 4  # only the last launches of a call can be left unjoined without showing
_RECORDED = 32
_SLEEP_CYCLES = 40_000_000
_BLOCKER_SIZE = 6144


class Launches:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.count = 0
        self.begin(None)

    def begin(self, experiment: str | None) -> None:
        """Start counting anew. `spoil` ruins what each launch writes, and `delay` holds it back.

        `record` keeps a glimpse of what the first launches are given and what they write.
        """
        self._experiment, self._previous = experiment, self.count
        self.count = self.spoiled = 0
        self.records: list[dict[str, Any]] = []
        self.raised: str | None = None
        self.escaped = False  # a result left by a way that cannot be followed

    def watch_extension(self, module: Any) -> None:
        for name, value in list(vars(module).items()):
            if isinstance(value, types.BuiltinFunctionType):
                setattr(module, name, self._counted(value))

    def watch_triton(self) -> None:
        jitted = importlib.import_module("triton.runtime.jit").JITFunction
        jitted.run = self._counted(jitted.run)

    def _counted(self, function: Callable[..., Any]) -> Any:
        """Wrap `function` to count its calls and apply the current experiment to them."""

        @functools.wraps(function)
        def launch(*args: Any, **kwargs: Any) -> Any:
            try:
                if self._experiment == "delay" and self.count >= self._previous - _DELAYED:
                    self._hold_back()
                recorded = self._experiment == "record" and self.count < _RECORDED
                if recorded or self._experiment == "spoil":
                    result = self._observed(function, args, kwargs)
                else:
                    result = function(*args, **kwargs)
            except Exception as error:
                self.raised = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:300]}"
                raise
            self.count += 1
            self.escaped |= isinstance(result, int | float)
            return result

        # A built-in function stored on a class does not bind `self`, and nor may its stand-in.
        builtin = isinstance(function, types.BuiltinFunctionType)
        return _Unbound(launch) if builtin else launch

    def _observed(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Launch, find out which tensors it wrote, and record or spoil them."""
        given = tensors_in([args, kwargs])
        synchronize(self._device)
        recording = self._experiment == "record"
        inputs = [glimpse(t) for t in given if recording and t.is_floating_point()]
        before = [fingerprint(tensor) for tensor in given]
        result = function(*args, **kwargs)
        synchronize(self._device)
        changed = [t for t, old in zip(given, before, strict=True) if fingerprint(t) != old]
        written = {id(tensor): tensor for tensor in changed + tensors_in(result)}
        if recording:
            jitted = getattr(args[0], "fn", None) if args else None  # Triton's `run` is a method
            name = getattr(jitted or function, "__name__", "a launch")
            outputs = [glimpse(t) for t in written.values() if t.is_floating_point()]
            self.records.append({"name": name, "inputs": inputs, "outputs": outputs})
            return result
        self.escaped |= not written
        for tensor in written.values():
            try:
                _spoil(tensor.detach())
                self.spoiled += 1
            except RuntimeError:
                self.escaped = True
        synchronize(self._device)
        return result

    def _hold_back(self) -> None:
        """Make work on a side stream finish late, so that a missing join shows every time."""
        if self._device.type != "cuda":
            return
        if torch.cuda.current_stream() != torch.cuda.default_stream():
            torch.cuda._sleep(_SLEEP_CYCLES)  # type: ignore[no-untyped-call]
            return
        # A stream made in C++ is out of reach, but its kernel cannot start on a full GPU.
        synchronize(self._device)
        with torch.cuda.stream(torch.cuda.Stream(priority=-5)):  # type: ignore[no-untyped-call]
            blocker = torch.zeros(_BLOCKER_SIZE, _BLOCKER_SIZE, device=self._device)
            torch.cuda.current_stream().synchronize()
            torch.mm(blocker, blocker)


class _Unbound:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.__name__ = function.__name__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


def _spoil(tensor: Tensor) -> None:
    """Overwrite a tensor with wrong values: finite floats, or 0 or 1 for safe indices."""
    if tensor.is_floating_point() or tensor.is_complex():
        generator = torch.Generator(tensor.device)
        tensor.uniform_(-3, 9, generator=generator)
    else:
        tensor.fill_(not bool(tensor.any()))
