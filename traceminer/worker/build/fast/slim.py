"""Small headers that stand in for torch's while nvcc's front ends read a source."""

from __future__ import annotations

import re
from dataclasses import dataclass

from traceminer.worker.build import toolchain
from traceminer.worker.build.fast import regions
from traceminer.worker.build.fast.base import Base
from traceminer.worker.build.fast.steps import resource
from traceminer.worker.build.recipe import CUDA, INCLUDE

_WORD = re.compile(r"[A-Za-z_]\w*")
_DEFINE = re.compile(r"^[ \t]*#[ \t]*(?:define|undef)\b", re.MULTILINE)
_OPENS_A_NAMESPACE = re.compile(r"\bnamespace\s+(?:::\s*)?(?:std|at|c10|torch)\s*[;{]")
_UMBRELLAS = re.compile(r"torch/\w+\.h|ATen/(?:ATen|Functions|NativeFunctions)\.h|pybind11/.*")
# Headers that offer device code nothing, so that the sketch can speak for them.
_HOST_ONLY = re.compile(
    r"ATen/cuda/(?:CUDAContext|CUDAContextLight|Exceptions)\.h"
    r"|c10/cuda/CUDA(?:Stream|Guard|Exception|Functions)\.h"
)
_SKETCHED_TYPES = frozenset(
    [
        "Tensor",
        "IntArrayRef",
        "OptionalIntArrayRef",
        "Scalar",
        "ScalarType",
        "TensorOptions",
        "Device",
        "Layout",
        "MemoryFormat",
        "TensorList",
        "ITensorListRef",
        "ArrayRef",
    ]
)
_HALF_TYPES = ("c10/util/Half.h", "c10/util/BFloat16.h", "c10/util/BFloat16-math.h")
_BINDING_NAMES = frozenset(["pybind11", "PyObject", "TorchLibraryInit"])
_HALF_NAMES = frozenset(["Half", "kHalf", "kFloat16", "kF16", "BFloat16", "kBFloat16"])
_INDEXING_NAMES = frozenset(["indexing", "index", "index_put_"])
_CORE = ("ATen/core/Tensor.h", "ATen/TensorOperators.h", "ATen/Dispatch.h", "ATen/DeviceGuard.h")
_STANDARD = ("cstdint", "initializer_list", "type_traits", "optional", "limits", "utility")
# Headers that a source gets through torch's, and the words that show it relies on them.
_IMPLIED = {
    "algorithm": r"std::(?:min|max|clamp|sort|swap|fill|copy|reverse|find)\w*",
    "array": r"std::array",
    "functional": r"std::(?:function|multiplies|plus)",
    "iostream": r"std::(?:cout|cerr|endl)",
    "memory": r"std::(?:\w+_ptr|make_unique|make_shared)",
    "numeric": r"std::(?:accumulate|iota|gcd|lcm)",
    "sstream": r"std::o?stringstream",
    "stdexcept": r"std::(?:\w+_error|invalid_argument|out_of_range)",
    "string": r"std::(?:string|to_string)",
    "tuple": r"std::(?:tuple|make_tuple|tie|get)",
    "unordered_map": r"std::unordered_map",
    "vector": r"std::vector",
    "cstdio": r"\w*printf|stderr|stdout",
    "cstring": r"mem(?:cpy|set|cmp)",
    "cassert": r"__assert_fail",
    "cuda.h": r"cu[A-Z]\w+|CU[a-z_]\w+",
    "cuda_fp16.h": r"\w*half\w*",
    "cuda_bf16.h": r"\w*bfloat16\w*",
    "cublas_v2.h": r"cublas\w+",
}


@dataclass(frozen=True)
class CudaSource:
    """A CUDA source, as the host pass sees it."""

    text: str
    base: Base
    rest: list[regions.Region]
    words: frozenset[str]  # of its own code in every pass, with macros expanded
    code: str

    @property
    def files(self) -> frozenset[str]:
        return self.base.files | regions.headers(self.rest)

    def needs_all_headers(self) -> bool:
        """Whether moving or leaving out headers could change what the source means."""
        own = [region.file == CUDA for region in self.rest if not region.is_blank]
        added = regions.headers(self.rest) - self.base.files
        ends = [found.end() for found in INCLUDE.finditer(self.text) if _has(added, found[1])]
        return bool(
            own != sorted(own)  # a header follows some of its code
            or _DEFINE.search(self.text, 0, max(ends, default=0))
            or _OPENS_A_NAMESPACE.search(self.code)
            or self.words & _BINDING_NAMES
        )

    def can_be_sketched(self) -> bool:
        """Whether sketch.h can stand in for every torch header that the source adds."""
        added = [name for name in self._includes(torch=True) if not _has(self.base.files, name)]
        return all(_HOST_ONLY.fullmatch(name) or _UMBRELLAS.fullmatch(name) for name in added)

    def sketch(self) -> str:
        """A few hundred lines that only declare torch's host API."""
        text = resource("sketch.h")
        lines = [(line, line.partition("// @if ")[2]) for line in text.splitlines()]
        text = "\n".join(line for line, word in lines if not word or word in self.words)
        text = text.replace("// @torch namespace", self._torch_namespace(sketched=True))
        for scope in ("enum", "c10", "Tensor", "at"):
            text = text.replace(f"// @{scope}\n", self._declared(scope, sketched=True) + "\n")
        halves = _HALF_TYPES if self.words & _HALF_NAMES else ()
        return self._include_lines([*_STANDARD, *halves], text) + text

    def core(self) -> str:
        """The real Tensor class, and only those other headers of torch that the source needs."""
        named = [name for name in self._includes(torch=True) if not _UMBRELLAS.fullmatch(name)]
        extras = ["ATen/AccumulateType.h"] if "acc_type" in self.words else []
        extras += ["ATen/OpMathType.h"] if "opmath_type" in self.words else []
        extras += ["ATen/TensorIndexing.h"] if self.words & _INDEXING_NAMES else []
        extras += [f"ATen/ops/{word}.h" for word in sorted(self.words)]
        text = f"namespace torch {{\n{self._torch_namespace(sketched=False)}\n}}\n"
        return self._include_lines([*_CORE, *_HALF_TYPES, *extras, *named], text) + text

    def _include_lines(self, wanted: list[str], text: str) -> str:
        """`#include` lines for `wanted` and the other headers that the source or `text` needs."""
        used = set(re.findall(r"std::\w+", re.sub(r"\s*::\s*", "::", self.code + text)))
        used |= self.words | set(_WORD.findall(text))
        implied = [
            name for name, sign in _IMPLIED.items() if any(map(re.compile(sign).fullmatch, used))
        ]
        names = dict.fromkeys([*wanted, *implied, *self._includes(torch=False)])
        listing = "\n".join(self.files) + "\n"
        # Only headers that stock reads too, or the source could use what stock does not have.
        lines = [f"#include <{name}>\n" for name in names if f"/{name}\n" in listing]
        return '#include "cuda_runtime.h"\n' + "".join(lines)

    def _includes(self, torch: bool) -> list[str]:
        """The source's included headers that are torch's, or with `torch=False` the others."""
        folder = toolchain.torch_folder() / "include"
        return [
            name
            for name in INCLUDE.findall(self.text)
            if torch == bool(_UMBRELLAS.fullmatch(name) or (folder / name).is_file())
        ]

    def _torch_namespace(self, sketched: bool) -> str:
        opening = "using namespace at;\nusing Dtype = at::ScalarType;"
        declared = [self._declared(scope, sketched) for scope in ("torch constants", "torch")]
        return "\n".join([opening, *declared])

    def _declared(self, scope: str, sketched: bool) -> str:
        """torch's real declarations in `scope`: all constants, and the functions used."""
        always = scope in ("enum", "c10", "torch constants")
        return "\n".join(
            declaration
            for name, found in self.base.declarations.items()
            if always or name in self.words
            for where, declaration in found
            if where == scope and (always or not sketched or _fits_the_sketch(declaration))
            if "(detail::" not in declaration  # torch::detail, which no slim header has
        )


def _fits_the_sketch(declaration: str) -> bool:
    """Whether the declaration uses only torch types that sketch.h declares."""
    return set(re.findall(r"\b(?:at|c10)::(?!k[A-Z])(\w+)", declaration)) <= _SKETCHED_TYPES


def _has(files: frozenset[str], name: str) -> bool:
    return any(file.endswith(f"/{name.removeprefix('/')}") for file in files)


def source(text: str, base: Base, passes: list[list[regions.Region]]) -> CudaSource:
    """`passes` holds what follows the base in each pass, the host's first."""
    code = "".join(region.text for rest in passes for region in rest if region.file == CUDA)
    return CudaSource(text, base, passes[0], frozenset(_WORD.findall(code)), code)
