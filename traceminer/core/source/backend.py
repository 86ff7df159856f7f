"""Tell from its text what a kernel is written in."""

from __future__ import annotations

import re

from traceminer.core.source.syntax import starts_a_line

_IMPORT = r"[ \t]*+(?:import|from) "
_INCLUDE = r".*?#[ \t]*+include *+[<\"]"
# A back end, a word in the line that shows it, and that line's pattern. The first match wins.
_LIBRARIES = (
    ("tilelang", "tilelang", rf"{_IMPORT}tilelang\b"),
    ("cutile", "tile", rf"{_IMPORT}cuda(?:\.| import )tile\b"),
    ("cute", "cutlass", rf"{_IMPORT}cutlass\b"),
    ("cutlass", "cut", rf"{_INCLUDE}(?:cutlass|cute)/"),
    ("hip", "hip", rf"{_INCLUDE}hip/|.*?\bhipLaunchKernelGGL\("),
    ("cupy", "cupy", rf"{_IMPORT}cupy\b"),
)
PACKAGES = {"tilelang": "tilelang", "cutile": "cuda.tile", "cute": "cutlass", "cupy": "cupy"}
GPU_LIBRARIES = frozenset(name for name, _, _ in _LIBRARIES)
_CUDA_SOURCES = re.compile(r"cuda_sources *+= *+(?!None|\[\]|\"\"[^\"]|''[^'])")


def backend_of(code: str) -> str | None:
    """cuda, cpp, triton, tilelang, cute, cutile, cutlass, hip, cupy or torch."""
    for name, word, pattern in _LIBRARIES:
        if starts_a_line(pattern, code, word):
            return name
    if "__global__" in code:
        return "cuda"
    if "triton.jit" in code or "from triton import" in code:
        return "triton"
    if _CUDA_SOURCES.search(code) or "<<<" in code:
        return "cuda"
    if "#include" in code or "load_inline(" in code:
        return "cpp"
    return "torch" if "torch" in code else None
