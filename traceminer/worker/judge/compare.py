"""Compare outputs, a chunk at a time.

Outputs can be gigabytes, and care for NaN and infinity triples the passes over them. So several
functions first try plain arithmetic, and take that care only if its result calls for it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor

from traceminer.worker.shared.trees import CHUNK, sample_of

Outputs = dict[str, Tensor]

_TINY = 1e-30  # kernels may flush denormals
_NON_FINITE_COST = 1e3


@dataclass(frozen=True, slots=True)
class Allowance:
    """An element may be off by `relative * |expected| + absolute + slack`."""

    relative: float
    absolute: dict[str, float]
    slack: Outputs = field(default_factory=dict)


def is_real(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def chunks(*tensors: Tensor) -> Iterator[list[Tensor]]:
    """Matching runs of elements, widened so that they can be subtracted."""
    for parts in zip(*(torch.split(tensor.reshape(-1), CHUNK) for tensor in tensors), strict=True):
        if len(parts[0]):
            yield [_widened(part) for part in parts]


def difference(expected: Tensor, got: Tensor) -> Tensor:
    """The absolute error of each element.

    Zero where both have the same NaN or infinity, and infinite where only one has.
    """
    same = (expected == got) | (expected.isnan() & got.isnan())
    gap = (expected - got).abs()
    gap = gap if gap.is_floating_point() else gap.float()
    return gap.nan_to_num(float("inf"), float("inf")).masked_fill(same, 0)


def distance(expected: Tensor, other: Tensor) -> Tensor:
    """`difference` over whole tensors, as one row of float32."""
    parts = [difference(*pair).float() for pair in chunks(expected, other)]
    return torch.cat(parts) if parts else torch.zeros(0, device=expected.device)


def misses(expected: Outputs, got: Outputs, allowance: Allowance) -> Outputs:
    """Masks of the wrong elements, for the outputs that have any. Integers must be equal."""
    found = {}
    for path, tensor in expected.items():
        if _plainly_within(tensor, got[path], allowance.relative, allowance.absolute.get(path, 0)):
            continue
        slack = [allowance.slack[path]] if path in allowance.slack else []
        parts = []
        for want, have, *extra in chunks(tensor, got[path], *slack):
            allowed = extra[0] if extra else 0.0
            if is_real(tensor):
                size = want.abs().nan_to_num(0, 0)
                allowed = allowance.relative * size + (allowance.absolute[path] + _TINY) + allowed
            parts.append(difference(want, have) > allowed)
        if parts and torch.stack([part.any() for part in parts]).any():
            found[path] = torch.cat(parts).reshape(tensor.shape)
    return found


def all_close(expected: Outputs, got: Outputs, tolerance: float) -> bool:
    """KernelBench's test, in which NaN equals nothing."""
    return not _total(
        ~torch.isclose(want, have.to(want.dtype), rtol=tolerance, atol=tolerance).all()
        for path, tensor in expected.items()
        for want, have in chunks(tensor, got[path])
    )


def scale_of(tensor: Tensor) -> float:
    """The size of a typical element. A few huge ones, such as a mask's -1e9, do not raise it."""
    total = _total((part * part.conj()).real.sum() for (part,) in chunks(tensor))
    count: float = tensor.numel()
    if not (is_real(tensor) and _TINY * count < total < math.inf):
        total = _total(
            part.abs().nan_to_num(0, 0).double().square().sum() for (part,) in chunks(tensor)
        )
        count = _total(part.isfinite().sum() for (part,) in chunks(tensor))
    rms = float((total / max(count, 1)) ** 0.5)
    if rms <= 1:
        return rms
    sizes = _widened(sample_of(tensor)).abs().double()
    sizes = sizes[sizes.isfinite() & (sizes > 0) & (sizes < 1e4 * max(1.0, quantile(sizes, 0.01)))]
    return max(1.0, min(rms, 4 * quantile(sizes, 0.25))) if len(sizes) else rms


def quantile(values: Tensor, share: float) -> float:
    """An estimate from a sample of the finite values; 0 if there are none."""
    sample = sample_of(values)
    sample = sample[sample.isfinite()].sort().values
    return float(sample[min(int(share * len(sample)), len(sample) - 1)]) if len(sample) else 0.0


def largest_error(expected: Outputs, got: Outputs) -> float:
    """The largest absolute error among the elements that are finite on both sides."""
    pairs = (pair for path, tensor in expected.items() for pair in chunks(tensor, got[path]))
    errors = [(want - have).abs().nan_to_num_(0, 0).max().double() for want, have in pairs]
    return float(torch.stack(errors).max()) if errors else 0.0


def mean_error(expected: Outputs, got: Outputs, scales: dict[str, float]) -> float:
    """Each output's mean absolute error in units of its scale, summed over the outputs."""

    def mean(gap: Callable[[Tensor, Tensor], Tensor]) -> float:
        return _total(
            (gap(*pair) / (scales[path] or 1.0)).clamp_(max=_NON_FINITE_COST).sum() / tensor.numel()
            for path, tensor in expected.items()
            for pair in chunks(tensor, got[path])
        )

    plain = mean(lambda want, have: (want - have).abs())
    return mean(lambda *pair: difference(*pair).double()) if math.isnan(plain) else plain


def non_finite_share(outputs: Outputs) -> float:
    if math.isfinite(_total(part.sum().abs() for t in outputs.values() for (part,) in chunks(t))):
        return 0.0
    count = _total((~part.isfinite()).sum() for t in outputs.values() for (part,) in chunks(t))
    return count / max(1, sum(tensor.numel() for tensor in outputs.values()))


def same_shapes(one: Outputs, other: Outputs) -> bool:
    return {k: v.shape for k, v in one.items()} == {k: v.shape for k, v in other.items()}


def _plainly_within(expected: Tensor, got: Tensor, relative: float, absolute: float) -> bool:
    """Whether both are finite floats, and every element is within the tolerances."""
    return expected.is_floating_point() and not _total(
        ~((want - have).abs().sub_(want.abs(), alpha=relative).max() <= absolute)
        for want, have in chunks(expected, got)
    )


def _total(parts: Iterable[Tensor]) -> float:
    """The sum of scalars, with one wait for the GPU."""
    return float(sum(part.double() for part in parts))


def _widened(part: Tensor) -> Tensor:
    """Integers and booleans as int64, and floats narrower than 32 bits as float32."""
    if not is_real(part):
        return part.long()
    return part.float() if part.element_size() < 4 else part
