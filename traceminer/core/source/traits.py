"""What a kernel's source says about how it builds and launches."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from traceminer.core.source.backend import GPU_LIBRARIES, backend_of
from traceminer.core.source.entry import kernel_files
from traceminer.core.source.outline import Outline, outline_of, walk
from traceminer.core.source.syntax import dotted, last_name

_KERNEL_NAME = re.compile(
    r"__global__\s[\w\s]{0,80}?(?:__launch_bounds__\s*\([^)]{0,80}\)[\w\s]{0,40}?)?"
    r"\b(?!__launch_bounds__)(\w+)\s*\("
)
_OTHER_LAUNCHERS = re.compile(
    r"\b(?:cupy|numba|ctypes|cffi|pycuda|tilelang|cutlass|helion|taichi|jax|nvrtc|_compile_kernel"
    r"|load_library|TORCH_LIBRARY\w*|TVM_FFI\w*|is_python_module|class_|importlib|warmup"
    r"|def_submodule|cuda\.tile)\b"
)
_GRAPHS = re.compile(r"CUDAGraph|cuda\.graph|make_graphed_callables|reduce-overhead|max-autotune")
_BUILDERS = ("torch.utils.cpp_extension.load_inline", "torch.utils.cpp_extension.load")


@dataclass(frozen=True, slots=True)
class Traits:
    backend: str | None
    builds: bool  # it builds a C++ or CUDA extension
    builds_late: bool  # ... inside a function
    cuda: bool  # it holds CUDA source
    triton: bool  # it imports Triton
    kernels: tuple[str, ...]  # the names of its CUDA and Triton kernels
    other_launcher: bool  # it may launch other than through an extension's functions or Triton
    hidden_launches: bool  # graphs or torch.compile may launch without running its Python

    @property
    def needs_gpu(self) -> bool:
        return self.cuda or (self.triton and bool(self.kernels)) or self.backend in GPU_LIBRARIES


@lru_cache(maxsize=64)
def traits_of(code: str) -> Traits:
    """Read a kernel's traits from its source, ignoring Python's comments and docstrings."""
    files = kernel_files(code)
    python = [outline_of(text) for name, text in files.items() if name.endswith(".py")]
    outlines = [outline for outline in python if outline]
    native = [text for name, text in files.items() if not name.endswith((".py", ".json"))]
    strings = "\n".join(
        [*native, *(text for outline in outlines for text in _used_strings(outline))]
    )
    imports = {module for outline in outlines for module in outline.imports.values()}
    calls = [(outline, call) for outline in outlines for call in outline.calls]
    names = {attribute.attr for outline in outlines for attribute in outline.attributes}
    names |= {keyword.arg or "" for _, call in calls for keyword in call.keywords}
    words = "\n".join([strings, *imports, *names, *(dotted(call.func) for _, call in calls)])
    builds = {
        call
        for outline, call in calls
        if last_name(call.func) == "load_inline" or outline.full_name(call.func) in _BUILDERS
    }
    functions = [function for outline in outlines for function in outline.functions]
    triton = any(module.partition(".")[0] == "triton" for module in imports)
    jitted = [function.name for function in functions if triton and _is_jitted(function)]
    return Traits(
        backend=backend_of(code),
        builds=bool(builds) or not next(iter(files)).endswith(".py"),
        builds_late=bool(builds) and any(not builds.isdisjoint(walk(f)) for f in functions),
        cuda="__global__" in strings,
        triton=triton,
        kernels=tuple(dict.fromkeys(_KERNEL_NAME.findall(strings) + jitted)),
        other_launcher=bool(_OTHER_LAUNCHERS.search(words)),
        hidden_launches=bool(_GRAPHS.search(words))
        or (triton and bool(names & {"compile", "wrap_triton", "trace"})),
    )


def _used_strings(outline: Outline) -> list[str]:
    """The module's string literals, except docstrings and other bare strings."""
    docstrings = {node.value for node in walk(outline.tree) if isinstance(node, ast.Expr)}
    return [str(string.value) for string in outline.strings if string not in docstrings]


def _is_jitted(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    decorators = (getattr(decorator, "func", decorator) for decorator in function.decorator_list)
    return any(dotted(decorator) in ("triton.jit", "jit") for decorator in decorators)
