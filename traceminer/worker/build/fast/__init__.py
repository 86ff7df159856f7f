"""The fast path: the stock compilers with the stock flags, kept from re-reading torch's headers."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from traceminer.worker.build import cache
from traceminer.worker.build.fast import cpp, cuda, doubts, nvcc, precompiled
from traceminer.worker.build.fast.steps import Declined, step
from traceminer.worker.build.recipe import CUDA, MAIN, Recipe

__all__ = ["Declined", "build", "prepare"]


def build(recipe: Recipe, work: Path) -> str:
    """Make NAME.so in `work`, which holds the sources, and say how. Raises `Declined`."""
    doubts.check(recipe)
    method, objects = "", []
    with ExitStack() as held, ThreadPoolExecutor(1) as pool:
        main = pool.submit(cpp.compile_main, recipe, work, held)
        try:
            if CUDA in recipe.sources:
                method, objects = cuda.compile_cuda(recipe, work, held), [nvcc.OBJECT]
        except Declined as failure:
            # Even if both fail: stock rejects cuda.cu in half the time that main.cpp takes.
            failure.culprit = CUDA if failure.diagnostic else None
            raise
        if isinstance(error := main.exception(), Declined) and error.diagnostic:
            error.culprit = MAIN
        objects = [cpp.OBJECT, *main.result().objects, *objects]
        link = [recipe.variable("cxx"), *objects, *recipe.words("ldflags")]
        step([*link, "-o", f"{recipe.name}.so"], work)
        ready = precompiled.is_precompiled(main.result().header)
    return method or ("precompiled header" if ready else "header not yet precompiled")


def prepare(recipe: Recipe) -> None:
    """Precompile the headers that a recipe like this one needs."""
    doubts.check(recipe)
    with ExitStack() as held, cache.scratch() as work:
        if CUDA in recipe.sources:
            cuda.prepare(recipe, work, held)
        else:
            cpp.prepare(recipe, held, eager=True)
