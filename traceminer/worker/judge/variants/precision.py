"""Arithmetic in a narrower type than the problem's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from traceminer.worker.judge.variants.base import Arguments, OperatorCall, Rewrite, Run, Variant
from traceminer.worker.shared.trees import map_tensors

Rounding = Callable[[Tensor], Tensor]

_PRODUCTS = ("matmul", "mm", "bmm", "addmm", "baddbmm", "linear", "einsum", "conv", "scaled_dot")
_TF32_MASK = -(1 << 13)
_FORMATS: tuple[tuple[str, str, Rounding], ...] = (
    ("tf32", "TF32", lambda t: ((t.view(torch.int32) + (1 << 12)) & _TF32_MASK).view(t.dtype)),
    ("tf32", "truncated TF32", lambda t: (t.view(torch.int32) & _TF32_MASK).view(t.dtype)),
    ("fp16", "float16", lambda t: t.half().float()),
    ("bf16", "bfloat16", lambda t: t.bfloat16().float()),
)


def roundings(call: OperatorCall) -> Iterator[Variant]:
    product = call.name.startswith(_PRODUCTS)
    for cause, name, rounding in _FORMATS:
        ways = [("matrix products from {} operands", _rounded(rounding, "factors"))] * product
        if cause != "tf32":
            ways += [("matrix products wholly in {}", _rounded(rounding, "all"))] * product
            ways += [("every operator in {}", _rounded(rounding, "all"))]
            ways += [("every operand rounded to {}", _rounded(rounding, "operands"))]
            ways += [("every result rounded to {}", _rounded(rounding, "result"))]
        for words, rewrite in ways:
            which = f"{cause}_operands" if "operand" in words else cause
            yield Variant("reduced_precision", which, words.format(name), "is in float32", rewrite)


def _rounded(rounding: Rounding, what: str) -> Rewrite:
    """A rewrite that rounds float32 tensors. `what` says which ones:
    "operands", "factors" (the operands but for the bias), "result" or "all".
    """

    def narrow(value: Any) -> Any:
        return map_tensors(lambda t: rounding(t) if t.dtype == torch.float32 else t, value)

    def rewrite(run: Run, given: Arguments) -> Any:
        if what != "result":
            kept = ("bias",) if what == "factors" else ()
            given = {key: value if key in kept else narrow(value) for key, value in given.items()}
        return narrow(run(given)) if what in ("all", "result") else run(given)

    return rewrite
