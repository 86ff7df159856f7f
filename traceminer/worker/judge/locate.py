"""Say where in an output the wrong elements lie."""

from __future__ import annotations

import torch
from torch import Tensor

from traceminer.worker.judge import compare
from traceminer.worker.judge.session import Trial
from traceminer.worker.shared.trees import CHUNK

_NEARLY_ALL = 0.9
_TELLING = 64  # elements that are not all right by chance


def describe(trial: Trial) -> tuple[str, str]:
    """Where the trial's wrong elements lie: a cause, such as `tail`, and a sentence."""
    wrong = compare.misses(trial.expected, trial.got, trial.allowance())
    if not wrong:
        error = compare.largest_error(trial.expected, trial.got)
        return "everywhere", f"The largest error is {error:.2g}."
    path, mask = next(iter(wrong.items()))
    expected, got = trial.expected[path], trial.got[path]
    if mask.numel() == 1:
        return "everywhere", f"The output{path} is {got.item():.7g}, not {expected.item():.7g}."
    cause, place = where(mask)
    index = [int(i) for i in _unravel(first_true(mask), mask.shape)]
    text = f"{int(mask.count_nonzero()):,} of {mask.numel():,} elements of the output{path} are "
    text += f"wrong, {place}. At {index} it gives {got[tuple(index)].item():.6g} "
    text += f"for {expected[tuple(index)].item():.6g}."
    if not got.any():
        text += " Every element is zero."
    elif (
        mask.dim() > 1 and mask[0].numel() >= _TELLING and _along(mask, 0) == [*range(1, len(mask))]
    ):
        text += " Only index 0 of dim 0 is right, as when a sum is not reset or a stride is wrong."
    return cause, text


def where(mask: Tensor) -> tuple[str, str]:
    """The pattern of the mask's true elements: a cause, such as `borders`, and a phrase."""
    count, total = int(mask.count_nonzero()), mask.numel()
    if count >= _NEARLY_ALL * total:
        return "everywhere", "everywhere" if count == total else "nearly everywhere"
    tail = total - first_true(mask)
    if count >= _NEARLY_ALL * tail:
        return "tail", f"all among the last {tail:,}"
    hit = [_along(mask, dim) for dim in range(mask.dim())]
    for dim, indices in enumerate(hit):
        size = mask.shape[dim]
        if 2 * len(indices) <= size and indices == list(range(size - len(indices), size)):
            return "tail", f"all in the last {len(indices)} of the {size} positions of dim {dim}"
    if width := _border_width(mask):
        return "borders", f"all within {width} of the borders"
    dim = min(range(mask.dim()), key=lambda d: len(hit[d]) / mask.shape[d])
    if len(hit[dim]) <= _NEARLY_ALL * mask.shape[dim] and count >= 4 * len(hit[dim]):
        listed = ", ".join(map(str, hit[dim][:5])) + ", ..." * (len(hit[dim]) > 5)
        size = mask.shape[dim]
        return "some_rows", f"in {len(hit[dim])} of the {size} positions of dim {dim} ({listed})"
    return ("everywhere", "all over it") if count > total / 2 else ("scattered", "scattered")


def first_true(mask: Tensor) -> int:
    """The flat index of the first true element; 0 if there is none."""
    for number, chunk in enumerate(torch.split(mask.reshape(-1), CHUNK)):
        if chunk.any():
            return number * CHUNK + int(chunk.to(torch.uint8).argmax())
    return 0


def _unravel(index: int, shape: torch.Size) -> list[int]:
    position = []
    for size in reversed(shape):
        index, rest = divmod(index, size)
        position.append(rest)
    return position[::-1]


def _along(mask: Tensor, dim: int) -> list[int]:
    """The indices along `dim` at which the mask has any true element."""
    others = [other for other in range(mask.dim()) if other != dim]
    return list((mask.any(dim=others) if others else mask).nonzero().flatten().tolist())


def _border_width(mask: Tensor) -> int:
    """The narrowest border, of the widths tried, that holds every true element; 0 if none does.

    The spatial dims are those after batch and channels, or the last one.
    """
    spatial = range(min(2, mask.dim() - 1), mask.dim())
    for width in (1, 2, 3, 4, 8, 16):
        if all(mask.shape[dim] > 4 * width for dim in spatial):
            inner = mask
            for dim in spatial:
                inner = inner.narrow(dim, width, mask.shape[dim] - 2 * width)
            if not inner.any():
                return width
    return 0
