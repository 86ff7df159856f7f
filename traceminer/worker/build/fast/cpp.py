"""Compile main.cpp, unchanged, against a precompiled torch/extension.h."""

from __future__ import annotations

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from traceminer.worker.build import cache
from traceminer.worker.build.fast import bindings, overlay, precompiled
from traceminer.worker.build.fast.steps import shared, step
from traceminer.worker.build.recipe import MAIN, Recipe

FIRST_LINE = "#include <torch/extension.h>"
_DEFINE = "-DTORCH_API_INCLUDE_EXTENSION_H"
_CUDA_HEADERS = ("cuda_runtime.h", "cusparse.h", "cudnn.h")


@dataclass(frozen=True, slots=True)
class Prepared:
    command: list[str]
    objects: list[str]


def compile_main(recipe: Recipe, work: Path, held: ExitStack) -> list[str]:
    """The object files to link, which last as long as `held`."""
    prepared = prepare(recipe, held)
    step([*prepared.command, "-c", MAIN, "-o", "main.o"], work)
    return ["main.o", *prepared.objects]


def prepare(recipe: Recipe, held: ExitStack) -> Prepared:
    """Cache the precompiled header and pybind11 runtime; return the command and objects."""
    compiler = recipe.variable("cxx")
    flags = precompiled.without_debug_information(precompiled.joined(recipe.words("cflags")))
    if _only_declares(recipe.sources[MAIN]):
        flags = [flag for flag in flags if not re.fullmatch(r"-O[0-3s]?", flag)]
    common = [_DEFINE, *(f for f in precompiled.header_flags(flags) if not _is_cuda_folder(f))]
    identity = (recipe.settings(), precompiled.compiler_identity(compiler))
    runtime = bindings.runtime([compiler, *common], identity, held)
    first = [compiler, overlay.include_flag(held), *runtime.flags]
    maker = [*first, *common]

    def make(folder: Path) -> None:
        precompiled.precompile(maker, FIRST_LINE, folder)

    key = cache.digest(maker, identity) + "-main"
    header = shared(key, make, held) / precompiled.HEADER
    return Prepared([*first, *flags, *precompiled.use(header)], runtime.objects)


def _only_declares(source: str) -> bool:
    """Whether the source has no code of its own, so that optimising it can change nothing."""
    declarations, _, module = source.partition("PYBIND11_MODULE")
    local_header = re.search(r'#\s*(?:include\s*"|if|define)', source)
    return "{" not in declarations and module.count("{") <= 1 and not local_header


def _is_cuda_folder(flag: str) -> bool:
    """torch/extension.h reads nothing from these, so C++ and CUDA builds can share a header."""
    folder = Path(flag.removeprefix("-isystem"))
    return flag.startswith("-isystem") and any((folder / name).exists() for name in _CUDA_HEADERS)
