"""Reasons to leave a recipe to the stock build without trying."""

from __future__ import annotations

import os
import re
import sys

from traceminer.worker.build.fast import cpp, overlay, precompiled
from traceminer.worker.build.fast.steps import Declined
from traceminer.worker.build.recipe import MAIN, Recipe

_SHELL = re.compile(r"[$`;&|<>()*?\[\]{}#~]")
# Flags that turn warnings about torch's headers into errors, or that change what is read or made.
_UNSAFE_FLAG = re.compile(
    r"-{1,2}(?:Werror|pedantic-errors|include$|include=|imacros|pre-include|options-file|optf)"
    r"|-(?:x|E$|S$|M|o$|Wp,|flto|fsyntax-only|fpreprocessed|fplugin|fsanitize|fprofile|fkeep-)"
    r"|-(?:fpermissive|fmodules|nostdinc)|@|--coverage"
)
_TORCH_FOLDERS = ("torch", "ATen", "c10", "pybind11")


def check(recipe: Recipe) -> None:
    """Raise `Declined` if the fast path might build this recipe differently from stock."""
    if sys.platform != "linux":
        raise Declined("the fast path needs Linux")
    if MAIN not in recipe.sources:
        raise Declined("it is built with `load`, not `load_inline`")
    if not recipe.sources[MAIN].lstrip().startswith(cpp.FIRST_LINE):
        raise Declined("its C++ source does not start with torch/extension.h")
    if any(overlay.NOTICES.search(source) for source in recipe.sources.values()):
        raise Declined("it opens the namespaces of torch's C++ training API")
    if not (recipe.name.isascii() and recipe.name.isidentifier()):
        raise Declined("its name is not an identifier")
    if len(recipe.words("cxx")) != 1:
        raise Declined("CXX is more than a program's name")
    if not all(line.startswith("  ") or _is_ninja(line) for line in recipe.ninja.splitlines()):
        raise Declined("a flag holds a line break")
    for name in ("cflags", "cuda_cflags", "ldflags"):
        text = recipe.variable(name)
        if _SHELL.search(text) or text.count('"') % 2 or text.count("'") % 2:
            raise Declined("its flags need a shell")
    check_flags(recipe.words("cflags"))
    check_flags(recipe.words("cuda_cflags"))


def check_flags(words: list[str]) -> None:
    for flag in precompiled.joined(words):
        if _UNSAFE_FLAG.match(flag):
            raise Declined(f"the flag {flag} is beyond the fast path")
        folder = flag.removeprefix("-I")
        if folder != flag and any(os.path.isdir(f"{folder}/{name}") for name in _TORCH_FOLDERS):
            raise Declined(f"{folder} has torch headers of its own")


def _is_ninja(line: str) -> bool:
    return not line or bool(re.match(r"\w+ = |rule |build |default ", line))
