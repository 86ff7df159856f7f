"""Report what verification can and cannot do on this machine."""

from __future__ import annotations

import os
import subprocess
import sys

from traceminer.core.problems import kernelbench
from traceminer.worker import machine
from traceminer.worker.build import cache_summary
from traceminer.worker.contain import isolation
from traceminer.worker.contain.exposure import find_tool, readable_paths, scrubbed_environment
from traceminer.worker.job import Job, Settings
from traceminer.worker.runner import Runner

__all__ = ["examine", "prove"]

Row = tuple[str, bool, str]

_LIMITS = {
    isolation.NETWORK: ("kernels run without a network", "kernels can reach the network"),
    isolation.PROCESSES: (
        "kernels see no other process",
        "kernels can see and signal your processes",
    ),
    isolation.FILES: (
        "kernels see only the toolchain, Python and their problem",
        "kernels can read and write whatever you can",
    ),
}


_PROBLEM = f"""
import torch
class Model(torch.nn.Module):
    def forward(self, x):
        return x * 2
def {kernelbench.INPUT_FUNCTIONS[0]}():
    return [torch.randn(1000)]
"""
# With none of torch's headers it builds in a moment, and needs no warm-up.
_KERNEL = """
import ctypes, torch
from torch.utils.cpp_extension import load
open("twice.{suffix}", "w").write('''{source}''')
library = ctypes.CDLL(load("twice", ["twice.{suffix}"], is_python_module=False))
def run(x):
    y = torch.empty_like(x)
    library.twice(ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()))
    return y
"""
_FOR_CPU = (
    'extern "C" void twice(float* x, float* y) { for (int i = 0; i < 1000; i++) y[i] = 2 * x[i]; }'
)
_FOR_GPU = """__global__ void each(float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
extern "C" void twice(float* x, float* y) { each<<<1, 1000>>>(x, y); }"""


def prove() -> Row:
    """Build, run and judge one tiny kernel, on the GPU if there is one."""
    with Runner() as runner:
        device = "cuda" if runner.devices() else "cpu"
        suffix, source = ("cu", _FOR_GPU) if device == "cuda" else ("cpp", _FOR_CPU)
        code = _KERNEL.format(suffix=suffix, source=source)
        result = runner.check(
            Job(code, _PROBLEM, Settings(entry="run", sanitizer_seconds=0)), device
        )
    if result.verdict == "correct":
        return (
            "a test kernel",
            True,
            f"built, ran and matched on {result.device} in {result.seconds:.0f} s",
        )
    return "a test kernel", False, f"{result.verdict}: {result.reason}"


def examine() -> list[Row]:
    """What was looked for, whether it is in order, and what was found or what to install."""
    gpus = machine.find_gpus()
    found = ", ".join(f"{g.name} ({g.memory / 2**30:.0f} GiB, arch {g.arch})" for g in gpus)
    rows = [("GPU", bool(gpus), found or f"none; {machine.INSTALL['gpu']}"), _torch(bool(gpus))]
    for tool in ("nvcc", "c++", "ninja", "compute-sanitizer"):
        version = machine.tool_version(tool)
        detail = f"{version} at {find_tool(tool)}"
        rows.append((tool, bool(version), detail if version else f"none; {machine.INSTALL[tool]}"))
    triton = machine.package_version("triton")
    rows.append(
        ("triton", bool(triton), triton or "none; Triton kernels need `pip install triton`")
    )
    return [*rows, *_isolation(), _cache()]


def _torch(has_gpu: bool) -> Row:
    versions = machine.torch_versions()
    if versions is None:
        return "torch", False, f"none; {machine.INSTALL['torch']}"
    if versions[1] is None:
        return "torch", not has_gpu, f"{versions[0]}; for CUDA kernels, {machine.INSTALL['cuda']}"
    return "torch", True, f"{versions[0]} with CUDA {versions[1]}"


def _isolation() -> list[Row]:
    level = "none"
    limit = os.environ.get("TRACEMINER_ISOLATION") or "full"
    if sys.platform == "linux" and limit in isolation.LEVELS:
        arguments = f"{limit!r}, {readable_paths()}"
        script = f"from {isolation.__name__} import strongest; print(strongest({arguments}))"
        command = [sys.executable, "-P", "-c", script]
        done = subprocess.run(command, env=scrubbed_environment(), capture_output=True, text=True)
        level = done.stdout.strip() or level
    why = "allow user namespaces, or use a container or a virtual machine"
    why = why if level != limit else "TRACEMINER_ISOLATION asks for no more"
    return [
        (f"isolation: {part}", True, good)
        if part in isolation.LEVELS[level]
        else (f"isolation: {part}", False, f"{bad}; {why}")
        for part, (good, bad) in _LIMITS.items()
    ]


def _cache() -> Row:
    summary = cache_summary()
    nearest = next(folder for folder in (summary.root, *summary.root.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return "cache", False, f"{summary.root} cannot be written; set TRACEMINER_CACHE"
    sizes = f"{summary.bytes / 1e9:.1f} of {summary.limit / 1e9:.0f} GB"
    return "cache", True, f"{summary.root}: {summary.entries} builds, {sizes}"
