"""Read the figures in a tool's output: how far off the values were, and who held the memory."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from traceminer.core.model import Blame

_NUMBER = r"(?:\d+(?:\.\d+)?(?:e[-+]?\d+)?|nan|inf)\b"
_LARGEST = re.compile(
    r"(?i)\b(?:max(?:imum)?|greatest)[ _](?:abs(?:olute)?[ _])?(?:diff|err)\w*[\W]{1,6}"
    rf"({_NUMBER}(?:['\", ]{{1,4}}{_NUMBER})*)"
)
_SIZE = r"([\d.]+) (bytes|[KMGTP]iB)"
_BYTES = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}


@dataclass(frozen=True, slots=True)
class Difference:
    """The largest error that a comparison reported, and the line that did."""

    largest: float
    line: str


def largest_difference(lines: Iterable[str]) -> Difference | None:
    found = [
        Difference(float(number), line)
        for line in lines
        if (match := _LARGEST.search(line))
        for number in re.findall(_NUMBER, match[1].lower())
    ]
    return max(found, key=lambda d: math.inf if math.isnan(d.largest) else d.largest, default=None)


def explain_memory(message: str, frames: str) -> tuple[str | None, Blame]:
    """The cause and blame of a failed allocation on the GPU."""
    asked = _size(rf"Tried to allocate {_SIZE}", message)
    total = _size(rf"total capacit?y of {_SIZE}", message)
    free = _size(rf"of which {_SIZE} is free", message)
    own = _size(rf"this process has {_SIZE}", message)
    if own is None and (allocated := _size(rf"{_SIZE} is allocated by PyTorch", message)):
        own = allocated + (_size(rf"{_SIZE} is reserved by PyTorch", message) or 0)
    if asked and total and asked > total:
        return "oversized_allocation", "agent" if not _in_harness(frames) else "harness"
    if asked and total and free is not None and own is not None:
        others = total - free - own
        # The CUDA context takes some hundred MB that no figure accounts for.
        if others > 2**31 and own + asked < total:
            return "shared_gpu", "environment"
    if _in_harness(frames):
        return "harness_allocation", "harness"
    return None, "agent" if "model_new(" in frames else "unknown"


def _in_harness(frames: str) -> bool:
    return "run_and_check_correctness" in frames and "model_new(" not in frames


def _size(pattern: str, message: str) -> float | None:
    match = re.search(pattern, message)
    try:
        return float(match[1]) * _BYTES[match[2]] if match else None
    except ValueError:
        return None
