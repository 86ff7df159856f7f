"""Intercept the reference's operators, and run some of them differently."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from traceminer.worker.shared.trees import map_tensors

Arguments = dict[str, Any]  # by the names in the operator's schema, defaults filled in
Run = Callable[[Arguments], Any]
Rewrite = Callable[[Run, Arguments], Any]


@dataclass(frozen=True, slots=True)
class Operand:
    """What is kept of a tensor in a recorded call."""

    shape: tuple[int, ...]
    floating: bool


@dataclass(frozen=True, slots=True)
class OperatorCall:
    name: str  # such as layer_norm; an in-place operator goes without its underscore
    arguments: Arguments

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the call's first tensor argument; empty if it has none."""
        return next((v.shape for v in self.arguments.values() if isinstance(v, Operand)), ())


@dataclass(frozen=True, slots=True)
class Variant:
    """A mistake. It reads: "It matches <kernel_does> to 3e-7; the problem <problem_does>"."""

    category: str
    cause: str
    kernel_does: str
    problem_does: str = ""
    rewrite: Rewrite | None = None  # for the one call that it was proposed for
    sites: dict[int, Rewrite] = field(default_factory=dict)  # by the call's number; filled in
    weights: dict[str, Callable[[Tensor], Tensor]] = field(default_factory=dict)


def setting(**changes: Any) -> Rewrite:
    """A rewrite that only changes arguments."""
    return lambda run, arguments: run(arguments | changes)


def operand(arguments: Arguments) -> Tensor:
    """The first tensor among the arguments."""
    return next(value for value in arguments.values() if isinstance(value, Tensor))


class Intercept(TorchDispatchMode):
    """Records every operator call in `calls`, and applies the variants' rewrites to theirs."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[OperatorCall] = []
        self._variants = variants

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch imports its compiler, which takes seconds

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        # In inference mode `layer_norm` or `conv2d` arrives whole, and the same on every device.
        with torch.inference_mode(), self:
            yield

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        rewrites = [v.sites[len(self.calls)] for v in self._variants if len(self.calls) in v.sites]
        schema = op._schema.arguments
        arguments = {a.name: a.default_value for a in schema if a.has_default_value()}
        arguments = dict(zip((a.name for a in schema), args, strict=False)) | {
            a.name: (kwargs or {}).get(a.name, arguments.get(a.name)) for a in schema[len(args) :]
        }
        recorded = map_tensors(lambda t: Operand(tuple(t.shape), t.is_floating_point()), arguments)
        self.calls.append(OperatorCall(op.overloadpacket.__name__.rstrip("_"), recorded))
        if not rewrites:
            return op(*args, **(kwargs or {}))

        def run(changed: Arguments) -> Any:
            if len(rewrites) > 0:
                return rewrites.pop()(run, changed)
            named = {a.name: changed[a.name] for a in schema if a.kwarg_only}
            return op(*(changed[a.name] for a in schema if not a.kwarg_only), **named)

        result = run(arguments)
        in_place = op.overloadpacket.__name__.endswith("_") and result is not args[0]
        return args[0].copy_(result) if in_place else result
