"""Time a call: warmed up, with a cold cache, and by CUDA events on a GPU."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch

_WARM_UPS = 2
_FEWEST, _ENOUGH, _MOST = 2, 7, 50
_SECONDS = 0.1
_STABLE = 0.03  # the interquartile range, as a share of the median
_QUIET_SECONDS, _PROMPT_SECONDS = 0.01, 0.0005


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch._C._cuda_synchronize()


def milliseconds(call: Callable[[], Any], device: torch.device) -> list[float]:
    """The times of repeated calls, less warm-ups, until they are stable or a limit is reached.

    The caller has made the first, slow, call already.
    """
    measure = _gpu_clock(device) if device.type == "cuda" else _cpu_clock
    times: list[float] = []
    started = perf_counter()
    while len(times) < _FEWEST or (len(times) < _MOST and perf_counter() - started < _SECONDS):
        times.append(measure(call))
        if len(times) >= _WARM_UPS + _ENOUGH:
            low, median, high = statistics.quantiles(times[_WARM_UPS:], n=4)
            if high - low <= _STABLE * median:
                break
    return times[min(_WARM_UPS, len(times) - _FEWEST) :]


def is_quiet(device: torch.device) -> bool:
    """Whether no other process seems to be using the GPU: tiny launches come straight back."""
    counter = torch.empty(1, device=device)
    started = last = perf_counter()
    while last - started < _QUIET_SECONDS:
        counter.zero_()
        synchronize(device)
        before, last = last, perf_counter()
        if last - before > _PROMPT_SECONDS:
            return False
    return True


def _cpu_clock(call: Callable[[], Any]) -> float:
    started = perf_counter()
    call()
    return (perf_counter() - started) * 1e3


def _gpu_clock(device: torch.device) -> Callable[[Callable[[], Any]], float]:
    """A function that flushes the L2 cache and times one call by CUDA events, in milliseconds."""
    cache = torch.cuda.get_device_properties(device).L2_cache_size
    flush = torch.empty(max(4 * cache, 1 << 24), dtype=torch.uint8, device=device)
    event: Any = torch.cuda.Event

    def measure(call: Callable[[], Any]) -> float:
        start, end = event(enable_timing=True), event(enable_timing=True)
        flush.zero_()
        start.record()
        call()
        end.record()
        synchronize(device)
        return float(start.elapsed_time(end))

    return measure
