"""Compile main.cpp, unchanged, against a precompiled torch/extension.h."""

from __future__ import annotations

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from traceminer.worker.build import cache
from traceminer.worker.build.fast import bindings, overlay, precompiled
from traceminer.worker.build.fast.steps import step
from traceminer.worker.build.recipe import MAIN, Recipe

FIRST_LINE = "#include <torch/extension.h>"
OBJECT = "main.o"
_DEFINE = "-DTORCH_API_INCLUDE_EXTENSION_H"
_CUDA_HEADERS = ("cuda_runtime.h", "cusparse.h", "cudnn.h")


@dataclass(frozen=True, slots=True)
class Prepared:
    command: list[str]
    objects: list[str]
    header: Path


def compile_main(recipe: Recipe, work: Path, held: ExitStack) -> Prepared:
    """Write main.o. The other object files to link last as long as `held`."""
    prepared = prepare(recipe, held, eager=False)
    step([*prepared.command, "-c", MAIN, "-o", OBJECT], work)
    return prepared


def prepare(recipe: Recipe, held: ExitStack, eager: bool) -> Prepared:
    """Cache the header and pybind11 runtime; return the command and objects."""
    compiler = recipe.variable("cxx")
    flags = precompiled.without_debug_information(precompiled.joined(recipe.words("cflags")))
    if _only_declares(recipe.sources[MAIN]):
        flags = [flag for flag in flags if not re.fullmatch(r"-O[0-3s]?", flag)]
    common = [_DEFINE, *(f for f in precompiled.header_flags(flags) if not _is_cuda_folder(f))]
    identity = (recipe.settings(), precompiled.compiler_identity(compiler))
    runtime = bindings.runtime([compiler, *common], identity, held)
    first = [compiler, overlay.include_flag(held), *runtime.flags]
    maker = [*first, *common]
    key = cache.digest(maker, identity)
    header = precompiled.header(key, maker, lambda: FIRST_LINE, held, eager)
    return Prepared([*first, *flags, *precompiled.use(header)], runtime.objects, header)


def _only_declares(source: str) -> bool:
    """Whether the source has no code of its own, so that optimising it can change nothing."""
    declarations, _, module = source.partition("PYBIND11_MODULE")
    local_header = re.search(r'#\s*(?:include\s*"|if|define)', source)
    return "{" not in declarations and module.count("{") <= 1 and not local_header


def _is_cuda_folder(flag: str) -> bool:
    """torch/extension.h reads nothing from these, so C++ and CUDA builds can share a header."""
    folder = Path(flag.removeprefix("-isystem"))
    return flag.startswith("-isystem") and any((folder / name).exists() for name in _CUDA_HEADERS)
