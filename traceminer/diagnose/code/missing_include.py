"""A CUDA name that is used where no included header declares it."""

from __future__ import annotations

import re

from traceminer.diagnose.code.native import Native, native_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

# Names that torch/extension.h does not declare, with a header that does.
_TORCH_NAMES = {
    "getCurrentCUDAStream": "ATen/cuda/CUDAContext.h",
    "getDefaultCUDAStream": "ATen/cuda/CUDAContext.h",
    "getCurrentCUDABlasHandle": "ATen/cuda/CUDAContext.h",
    "getCurrentDeviceProperties": "ATen/cuda/CUDAContext.h",
    "CUDAGuard": "c10/cuda/CUDAGuard.h",
    "OptionalCUDAGuard": "c10/cuda/CUDAGuard.h",
    "C10_CUDA_KERNEL_LAUNCH_CHECK": "c10/cuda/CUDAException.h",
    "C10_CUDA_CHECK": "c10/cuda/CUDAException.h",
}
# nvcc knows these by itself; the host compiler does not.
_TOOLKIT_NAMES = {
    "cudaStream_t": "cuda_runtime.h",
    "cudaError_t": "cuda_runtime.h",
    "dim3": "cuda_runtime.h",
    "__half": "cuda_fp16.h",
    "__nv_bfloat16": "cuda_bf16.h",
}
_TOOLKIT_HEADERS = re.compile(
    r"(?:cuda\w*+|cublas\w*+|cudnn|curand\w*+|mma|cooperative_groups|device_launch_parameters"
    r"|math_constants)\.h|cub/[\w/]++\.cuh|cuda/\w++"
)
_STREAMLESS_HEADERS = re.compile(rf"{_TOOLKIT_HEADERS.pattern}|c10/cuda/CUDAException\.h")


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions:
        for unit, where in ((extension.cpp, "cpp_sources"), (extension.cuda, "cuda_sources")):
            if unit is None or '"-include' in kernel.code or "'-include" in kernel.code:
                continue
            on_host = where == "cpp_sources" and not kernel.picks_compiler
            if missing := _missing(native_of(unit.text), on_host=on_host):
                offset, name, header = min(missing)
                evidence = f"`{name}` is used in {where} without <{header}>."
                line = kernel.line_of(unit, offset)
                return Suspicion("compile_error", "missing_include", evidence, line)
    return None


def _missing(native: Native, *, on_host: bool) -> list[tuple[int, str, str]]:
    """The offset, name and needed header of each CUDA name that is used undeclared."""
    names = _TORCH_NAMES | _TOOLKIT_NAMES if on_host else _TORCH_NAMES
    return [
        (offset, name, header)
        for name, header in names.items()
        if (offset := native.compiled_use(name)) is not None
        and _is_undeclared(native, name, offset)
    ]


def _is_undeclared(native: Native, name: str, offset: int) -> bool:
    statement = native.code[max(0, offset - 80) : offset].rpartition(";")[2]
    if name in _TORCH_NAMES:
        is_torch = name.startswith("C10_") or statement.endswith("cuda::")
        harmless = _TOOLKIT_HEADERS if name.startswith("C10_") else _STREAMLESS_HEADERS
        return is_torch and native.includes_only(harmless)
    declares = any(word in statement for word in ("typedef", "struct", "using"))
    return native.has_only_host_headers and not declares
