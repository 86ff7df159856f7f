"""Give a model other weights while its constructor runs.

A kernel may derive tensors from its weights in `__init__`: a transposed copy, a folded BatchNorm.
Loading weights afterwards would leave those stale and make a right kernel look wrong. So each
weight is replaced on the line where it gets its usual value, before anything can be derived, and
again whenever the constructor resets it, as a closing loop of `nn.init` calls does.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules import module as hooks

from traceminer.worker.shared.problem import is_plain, named_state
from traceminer.worker.shared.trees import fingerprint

_REGISTERING = ("__setattr__", "register_parameter", "register_buffer", "add_module")


class Constructor:
    def __init__(self, make: Callable[[dict[str, Tensor]], Any], file: str) -> None:
        self._make, self._file = make, file
        self._usual: dict[
            str, tuple[int, int, torch.dtype]
        ] = {}  # name: order made, checksum, type

    def first(self) -> Any:
        """Construct the model as usual, and note when and with what value each weight is made."""
        registered: list[tuple[nn.Module, str]] = []
        model = self._recording(registered, {})
        order = {(id(owner), leaf): index for index, (owner, leaf) in enumerate(registered)}
        for name, (_, tensor) in named_state(model).items():
            path, _, leaf = name.rpartition(".")
            index = order.get((id(model.get_submodule(path)), leaf))
            if index is not None:
                self._usual[name] = (index, _glance(tensor), tensor.dtype)
        return model

    def again(self, values: dict[str, Tensor]) -> Any:
        """Construct the model anew, with these weights."""
        registered: list[tuple[nn.Module, str]] = []
        watched = [name for name in values if name in self._usual]
        left_at: dict[str, Any] = {}  # the first element of each weight that has been replaced

        def replace_ready(arriving: Any = None) -> None:
            for name in watched:
                index, usual, dtype = self._usual[name]
                tensor = getattr(*registered[index], None) if index < len(registered) else None
                if tensor is None and index == len(registered) - 1:
                    tensor = arriving  # hooks run before the attribute is set
                if (
                    isinstance(tensor, Tensor)
                    and is_plain(tensor)
                    and left_at.get(name) != _first(tensor)
                    and _glance(tensor, dtype) == usual
                ):
                    overwrite(tensor, values[name])
                    left_at[name] = _first(tensor)

        def on_line(frame: Any, event: str, argument: Any) -> Any:
            if frame.f_code.co_filename != self._file:
                return None
            replace_ready()
            return on_line

        def on_assignment(value: Any) -> None:
            """A line may hold several statements, the next of which reads this value."""
            frame: Any = sys._getframe(2)
            while frame.f_code.co_name in _REGISTERING:
                frame = frame.f_back
            if frame.f_code.co_filename == self._file:
                replace_ready(value)

        sys.settrace(on_line)
        try:
            model = self._recording(registered, values, on_assignment)
        finally:
            sys.settrace(None)
        for name, (_, tensor) in named_state(model).items():
            if name in values:
                overwrite(tensor, values[name])
        return model

    def _recording(
        self,
        registered: list[tuple[nn.Module, str]],
        values: dict[str, Tensor],
        then: Callable[[Any], None] = lambda _: None,
    ) -> Any:
        """Construct the model, listing in `registered` each parameter and buffer it adds."""

        def note(owner: nn.Module, name: str, tensor: Any) -> None:
            if (owner, name) not in registered[-8:]:
                registered.append((owner, name))
            then(tensor)

        with (
            hooks.register_module_parameter_registration_hook(note),
            hooks.register_module_buffer_registration_hook(note),
            hooks.register_module_module_registration_hook(lambda *given: then(given[-1])),
        ):
            return self._make(values)


def overwrite(tensor: Tensor, value: Tensor) -> None:
    tensor.detach().copy_(value.reshape(tensor.shape))


def _first(tensor: Tensor) -> Any:
    return tensor.detach().reshape(-1)[:1].tolist()


def _glance(tensor: Tensor, dtype: torch.dtype | None = None) -> int:
    """A checksum of a tensor's first and last 4096 values, with floats cast to `dtype`."""
    flat = tensor.detach().reshape(-1)
    ends = torch.cat([flat[:4096], flat[-4096:]])
    return fingerprint(ends.to(dtype) if dtype and ends.is_floating_point() else ends)
