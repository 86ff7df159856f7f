"""Time a call: warmed up, with a cold cache, and by CUDA events on a GPU."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from time import perf_counter
from typing import Any

import torch

_WARM_UPS, _WARM_UP_SECONDS = 3, 0.02
_FEWEST, _ENOUGH, _MOST = 3, 7, 50
_SECONDS = 0.25
_STABLE = 0.03  # the interquartile range, as a share of the median


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch._C._cuda_synchronize()


def milliseconds(call: Callable[[], Any], device: torch.device) -> list[float]:
    started = perf_counter()
    for _ in range(_WARM_UPS):
        call()
        synchronize(device)
        if perf_counter() - started > _WARM_UP_SECONDS:
            break
    measure = _gpu_clock(device) if device.type == "cuda" else _cpu_clock
    times: list[float] = []
    started = perf_counter()
    while len(times) < _FEWEST or (len(times) < _MOST and perf_counter() - started < _SECONDS):
        times.append(measure(call))
        if len(times) >= _ENOUGH:
            low, median, high = statistics.quantiles(times, n=4)
            if high - low <= _STABLE * median:
                break
    return times


def _cpu_clock(call: Callable[[], Any]) -> float:
    started = perf_counter()
    call()
    return (perf_counter() - started) * 1e3


def _gpu_clock(device: torch.device) -> Callable[[Callable[[], Any]], float]:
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
