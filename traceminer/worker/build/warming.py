"""Pay once for what every later build reuses."""

from __future__ import annotations

import inspect
import time
from concurrent.futures import ThreadPoolExecutor

from traceminer.support.cores import usable_cores
from traceminer.worker.build import fast, planner, toolchain

_EXTENSION = "#include <torch/extension.h>"
_USUAL_CUDA: list[tuple[str | None, list[str]]] = [
    (_EXTENSION, ["-O3"]),
    (_EXTENSION, []),
    ("// the implicit headers alone", ["-O3"]),
]


def warm_up(cuda: bool) -> float:
    """Prepare the usual headers for C++ extensions, and CUDA ones if asked. Returns the seconds.

    A build prepares whatever it finds missing, so this only moves that cost to a better moment.
    """
    started = time.perf_counter()
    if planner.can_plan():
        loader = inspect.unwrap(planner.cpp_extension().load_inline)
        recipes = []
        for archs in [toolchain.arch_list(None), None] if cuda else [None]:
            for source, flags in _USUAL_CUDA if archs else [(None, [])]:
                arguments = {
                    "name": "warm_up",
                    "cpp_sources": "",
                    "cuda_sources": source,
                    "functions": [],
                    "extra_cuda_cflags": flags,
                }
                recipes.append(planner.plan(loader, arguments, archs))
        with ThreadPoolExecutor(usable_cores()) as pool:
            try:
                list(pool.map(fast.prepare, recipes))
            except fast.Declined as reason:
                message = f"The fast path cannot be used here, so builds will be stock: {reason}"
                raise toolchain.ToolchainMissing(message) from reason
    return time.perf_counter() - started
