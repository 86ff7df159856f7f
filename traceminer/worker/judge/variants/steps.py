"""A step of the reference that is left out, done twice, or done as in the other mode."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from traceminer.worker.judge.variants.base import (
    Arguments,
    OperatorCall,
    Run,
    Variant,
    operand,
    setting,
)

# Operators whose result has the shape of their first tensor, so that leaving one out still runs.
_SAME_SHAPE = re.compile(
    r"(?:leaky_)?relu|gelu|silu|mish|(?:hard)?(?:tanh|sigmoid|swish)|(?:log_)?softmax"
    r"|clamp(?:_min|_max)?|add|sub|mul|div|(?:layer|group|instance|batch)_norm"
)


def modes(call: OperatorCall) -> Iterator[Variant]:
    """The variant of BatchNorm that swaps batch statistics and running statistics."""
    given = call.arguments
    if call.name == "batch_norm" and given["running_mean"] is not None:
        words = ["its running statistics", "the batch's statistics"]
        theirs, ours = words if given["training"] else words[::-1]
        mode = "is in training mode, and uses" if given["training"] else "is in eval mode, and uses"
        rewrite = setting(training=not given["training"])
        yield Variant(
            "wrong_constant",
            "batch_norm_mode",
            f"BatchNorm with {theirs}",
            f"{mode} {ours}",
            rewrite,
        )


def omissions(call: OperatorCall) -> Iterator[Variant]:
    """Variants that skip this operator, or add its bias twice."""
    if _SAME_SHAPE.fullmatch(call.name):
        yield Variant(
            "wrong_values",
            "missing_step",
            f"the reference without its {call.name}",
            rewrite=_left_out,
        )
    if call.arguments.get("bias") is not None and call.name.startswith(("conv", "linear")):
        yield Variant(
            "wrong_values",
            "repeated_step",
            f"{call.name} with its bias added twice",
            rewrite=_bias_twice,
        )


def _left_out(run: Run, arguments: Arguments) -> Any:
    return operand(arguments).clone()


def _bias_twice(run: Run, arguments: Arguments) -> Any:
    return run(arguments | {"bias": 2 * arguments["bias"]})
