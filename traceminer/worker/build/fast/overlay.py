"""Stand-ins for the few torch headers that make every compilation slow, even when precompiled."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from traceminer.worker.build import cache, toolchain
from traceminer.worker.build.fast.steps import read, write

# Code that could notice that the training API is left out, other than by failing to compile.
NOTICES = re.compile(
    r"namespace\s+(?:torch\s*\{|(?:::)?(?:torch\s*::\s*)?(?:nn|optim|data)\b(?!\s*::\s*functional))"
)

# The C++ training API, whose virtual methods GCC instantiates anew in every file.
_LEFT_OUT = ("nn/modules", "nn/options/transformer", "nn/options/transformercoder", "optim", "data")
# GCC 13 takes this for a key method, and so compiles most of pybind11 into every file.
_WHAT = "const char *what() const noexcept override;"
_STANDARD_INCLUDE = re.compile(r"^#include <[a-z_]+>$", re.MULTILINE)
_STATIC_TEMPLATE = re.compile(r"^(template <[^\n]*>\n)static (?!inline|constexpr)", re.MULTILINE)


def include_flag(held: ExitStack) -> str:
    """A flag to put before torch's own include paths, good for as long as `held`."""
    key = cache.digest(toolchain.torch_identity(), _LEFT_OUT, "types") + "-overlay"
    return f"-isystem{held.enter_context(cache.entry(cache.HEADERS, key, _make))}"


def pybind11_flag(held: ExitStack) -> str:
    """As `include_flag`, for a pybind11 that costs nothing in a file that does not use it."""

    def make(folder: Path) -> None:
        copy_pybind11(folder, lambda header: header.replace(_WHAT, f"inline {_WHAT}"))

    key = cache.digest(toolchain.torch_identity(), _WHAT) + "-overlay"
    return f"-isystem{held.enter_context(cache.entry(cache.HEADERS, key, make))}"


def copy_pybind11(folder: Path, edit: Callable[[str], str]) -> None:
    """Write torch's pybind11 headers into `folder`, edited, with their static templates inline."""
    include = toolchain.torch_folder() / "include"
    for header in (include / "pybind11").rglob("*.h"):
        copy = folder / header.relative_to(include)
        copy.parent.mkdir(parents=True, exist_ok=True)
        write(copy, inline_static_templates(edit(read(header))))


def inline_static_templates(header: str) -> str:
    """Mark static templates `inline`, so that unoptimised GCC does not emit unused ones."""
    return _STATIC_TEMPLATE.sub(r"\1static inline ", header)


def _make(folder: Path) -> None:
    """Write the stand-in headers, including stubs for torch's C++ training API."""
    include = toolchain.torch_folder() / "include"
    files = {}
    for name in _LEFT_OUT:
        namespace = name.partition("/")[0]
        real = (include / "torch/csrc/api/include/torch" / name).rglob("*.h")
        standard = sorted({line for path in real for line in _STANDARD_INCLUDE.findall(read(path))})
        # Later headers, such as torch/fft.h in torch 2.4, count on these for torch/types.h.
        lines = [
            "#pragma once",
            *standard,
            "#include <torch/types.h>",
            f"namespace torch::{namespace} {{}}\n",
        ]
        files[f"torch/{name}.h"] = "\n".join(lines)
    if (lists := include / "ATen/core/ivalue_inl.h").exists():
        files["ATen/core/ivalue_inl.h"] = inline_static_templates(read(lists))
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder / name, text)
