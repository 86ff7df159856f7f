"""Turn a recipe into a cached library or a cached failure, by the fast path or the stock one."""

from __future__ import annotations

import json
import os
import re
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from traceminer.worker.build import cache, fast, toolchain
from traceminer.worker.build.recipe import CUDA, MAIN, Recipe
from traceminer.worker.build.toolchain import ToolchainMissing

BuildPath = Literal["fast", "stock"]
OUTCOME = "outcome.json"
LIBRARY = "extension.so"

# A missing header or library may be installed later, so that failure is soon tried again.
_MISSING_FILE = re.compile(r"No such file or directory|cannot find -l|cannot open source file")
_RETRY_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Outcome:
    error: str | None = None  # stock: what torch would raise; fast: why it stood aside
    method: str | None = None  # how the fast path did it
    expires: float | None = None
    culprit: str | None = None  # a source that the fast path could not compile


@dataclass(frozen=True, slots=True)
class Built:
    key: str
    library: bytes  # empty if there is an error
    outcome: Outcome
    cached: bool


def build(recipe: Recipe, path: BuildPath, culprit: str | None = None) -> Built:
    """The result of one path, from the cache if it is there."""
    if "/" in recipe.name or not {*recipe.sources, culprit or MAIN} <= {MAIN, CUDA}:
        raise ToolchainMissing("Cannot build: the recipe names files outside its own folder")
    try:
        return _through_cache(recipe, path, culprit)
    except OSError as error:
        raise ToolchainMissing(
            f"Cannot write to the build cache {cache.cache_root()}: {error.strerror}; "
            "free some space, or set TRACEMINER_CACHE to another folder"
        ) from error


def _through_cache(recipe: Recipe, path: BuildPath, culprit: str | None) -> Built:
    key = recipe.key()
    name = f"{key}-{path}"
    made = []

    def make(folder: Path) -> None:
        with cache.scratch() as work:
            recipe.write(work)
            outcome = _fast(recipe, work) if path == "fast" else _stock(recipe, work, culprit)
            if outcome.error is None:
                (work / f"{recipe.name}.so").rename(folder / LIBRARY)
        (folder / OUTCOME).write_text(json.dumps(asdict(outcome)))
        made.append(folder)

    with cache.existing(cache.BUILDS, name) as found:
        expires = _read(found).expires if found else None
    if expires is not None and expires < time.time():
        cache.discard(cache.BUILDS, name)
    with cache.entry(cache.BUILDS, name, make) as folder:
        outcome = _read(folder)
        library = b"" if outcome.error is not None else (folder / LIBRARY).read_bytes()
        return Built(key, library, outcome, cached=not made)


def _read(folder: Path) -> Outcome:
    return Outcome(**json.loads((folder / OUTCOME).read_text()))


def _fast(recipe: Recipe, work: Path) -> Outcome:
    try:
        return Outcome(method=fast.build(recipe, work))
    except fast.Declined as reason:
        return Outcome(str(reason), expires=_expiry(reason.output), culprit=reason.culprit)
    except ToolchainMissing as trouble:  # stock needs less disk, and may yet manage
        return Outcome(error=str(trouble), expires=time.time())


def _stock(recipe: Recipe, work: Path, culprit: str | None) -> Outcome:
    jobs = os.environ.get("MAX_JOBS", "")
    ninja = ["ninja", "-v", *(["-j", jobs] if jobs.isdigit() else [])]
    # ninja would report the error only once the other, sound source had taken its minute.
    for targets in ([f"{work / culprit}^"], []) if culprit else ([],):
        finished = toolchain.run([*ninja, *targets], work)
        if finished.status:
            break
    else:
        return Outcome()
    expires = _expiry(finished.output)
    return Outcome(f"Error building extension '{recipe.name}': {finished.output}", None, expires)


def _expiry(output: str) -> float | None:
    """When to retry a build that failed on a missing file; None for any other failure."""
    return time.time() + _RETRY_SECONDS if _MISSING_FILE.search(output) else None
