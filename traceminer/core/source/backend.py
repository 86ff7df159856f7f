"""Tell from its text what a kernel is written in."""

from __future__ import annotations

import re

_IMPORT = r"^[ \t]*+(?:import|from) "
# A back end, a word that rules it out cheaply when absent, and its pattern. The first match wins.
_LIBRARIES = (
    ("tilelang", "tilelang", rf"{_IMPORT}tilelang\b"),
    ("cutile", "cuda", rf"{_IMPORT}cuda(?:\.| import )tile\b"),
    ("cute", "cutlass", rf"{_IMPORT}cutlass\b"),
    ("cutlass", "cut", r"#[ \t]*+include *+[<\"](?:cutlass|cute)/"),
    ("hip", "hip", r"#[ \t]*+include *+[<\"]hip/|\bhipLaunchKernelGGL\("),
    ("cupy", "cupy", rf"{_IMPORT}cupy\b"),
)
PACKAGES = {"tilelang": "tilelang", "cutile": "cuda.tile", "cute": "cutlass", "cupy": "cupy"}
GPU_LIBRARIES = frozenset(name for name, _, _ in _LIBRARIES)
_CUDA_SOURCES = re.compile(r"cuda_sources *+= *+(?!None|\[\]|\"\"[^\"]|''[^'])")


def backend_of(code: str) -> str | None:
    """cuda, cpp, triton, tilelang, cute, cutile, cutlass, hip, cupy or torch."""
    for name, word, pattern in _LIBRARIES:
        if word in code and re.search(pattern, code, re.MULTILINE):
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
