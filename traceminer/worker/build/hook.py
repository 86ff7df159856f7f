"""Put the cache and the fast path behind torch's `load_inline` and `load`."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from traceminer.worker.build import builder, planner, toolchain
from traceminer.worker.build.builder import BuildPath, Built
from traceminer.worker.build.recipe import Recipe, Versions

_versions = Versions()  # for the whole process, as are the names of loaded modules
_libraries: dict[Path, bytes] = {}  # what has been loaded from each path
Build = Callable[[Recipe, BuildPath, str | None], Built]


@dataclass(slots=True)
class BuildRecord:
    """One call of `load_inline` or `load`."""

    key: str = ""  # empty when the call did not reach the cache
    path: BuildPath = "stock"
    cached: bool = False
    seconds: float = 0.0
    error: str | None = None
    module: Any = None  # what the call returned
    fallback: str | None = None  # why the fast path was not taken, unless it was turned off
    method: str | None = None  # how the fast path did it


def install(
    stock: bool,
    arch: str | None,
    on_start: Callable[[], None],
    on_end: Callable[[BuildRecord], None],
    build: Build = builder.build,
) -> None:
    """Replace torch's loaders in this process. Calling it again replaces the settings.

    `arch` is a compute capability such as "9.0", or None for the GPU at hand. `on_end` follows
    every `on_start`, whether the build succeeds or raises.
    """
    module = planner.cpp_extension()
    inherited = os.environ.get("TORCH_CUDA_ARCH_LIST")

    def arch_list() -> str:
        current = os.environ.get("TORCH_CUDA_ARCH_LIST")
        if current and current not in (inherited, "native"):
            return current  # the kernel's own choice is one of its flags
        return toolchain.arch_list(arch)

    def wrap(loader: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(loader)
        def load(*args: Any, **kwargs: Any) -> Any:
            try:
                arguments = inspect.signature(loader).bind(*args, **kwargs).arguments
            except TypeError:
                return loader(*args, **kwargs)  # raises, in Python's own words
            record, started = BuildRecord(), time.perf_counter()
            on_start()
            try:
                archs = arch_list() if _needs_cuda(arguments) else None
                record.module = _load(loader, arguments, archs, stock, build, record)
                return record.module
            except Exception as error:
                record.error = str(error)
                raise
            finally:
                record.seconds = time.perf_counter() - started
                on_end(record)

        return load

    for name in ("load_inline", "load"):
        setattr(module, name, wrap(inspect.unwrap(getattr(module, name))))


def _load(
    loader: Callable[..., Any],
    arguments: dict[str, Any],
    archs: str | None,
    stock: bool,
    build: Build,
    record: BuildRecord,
) -> Any:
    """Build and import an extension, by the fast path or else stock, and fill in `record`."""
    if reason := _beyond_the_cache(arguments):
        record.fallback = reason
        return _load_uncached(loader, arguments, archs)
    recipe = _versions.rename(planner.plan(loader, arguments, archs))
    culprit = None
    if not stock:
        built = build(recipe, "fast", None)
        record.fallback, culprit = built.outcome.error, built.outcome.culprit
        if built.outcome.error is None:
            try:
                loaded = _import(recipe, built.library, arguments)
            except (ImportError, OSError) as error:
                record.fallback = f"the fast build did not load: {error}"
            else:
                record.key, record.path, record.cached = built.key, "fast", built.cached
                record.method = built.outcome.method
                return loaded
    built = build(recipe, "stock", culprit)
    record.key, record.cached = built.key, built.cached
    if built.outcome.error is not None:
        raise RuntimeError(built.outcome.error)
    return _import(recipe, built.library, arguments)


def _load_uncached(loader: Callable[..., Any], arguments: dict[str, Any], archs: str | None) -> Any:
    rocm = sys.modules["torch"].version.hip
    with planner.building_for(None if rocm else archs), tempfile.TemporaryDirectory() as folder:
        # torch's own folder is shared by name, and a lock left there by a kill blocks for ever.
        ours = not arguments.get("build_directory") and not arguments.get("is_standalone")
        try:
            return loader(**{**arguments, **({"build_directory": folder} if ours else {})})
        except RuntimeError as error:
            toolchain.raise_if_our_trouble(str(error))
            raise


def _beyond_the_cache(arguments: dict[str, Any]) -> str | None:
    """Why this call must go straight to torch's own loader, or None if it can be cached."""
    if not planner.can_plan():
        return "this build of torch is not known to the fast path"
    if arguments.get("is_standalone") or arguments.get("sycl_sources"):
        return "it is a standalone program or has SYCL sources"
    if not isinstance(arguments["name"], str) or "/" in arguments["name"]:
        return "its name is not a file's name"
    if folder := arguments.get("build_directory"):
        if not os.path.isdir(folder):
            return "its build_directory does not exist"
        if any(
            next(Path(folder).rglob(pattern), None) for pattern in ("*.h*", "*.cuh", "*.in[cl]")
        ):
            return "its build_directory has headers of its own"
    return None


def _needs_cuda(arguments: dict[str, Any]) -> bool:
    files = arguments.get("sources") or []
    files = files if isinstance(files, list | tuple) else [files]
    has_files = any(str(file).endswith((".cu", ".cuh")) for file in files)
    return bool(has_files or arguments.get("cuda_sources") or arguments.get("with_cuda"))


def _import(recipe: Recipe, content: bytes, arguments: dict[str, Any]) -> Any:
    """Leave the library where stock would, since a kernel may look for it there, and load it."""
    default = planner.cpp_extension()._get_build_directory
    folder = arguments.get("build_directory") or default(arguments["name"], False)
    library = Path(folder, f"{recipe.name}.so").absolute()
    if _libraries.get(library) != content or not library.exists():
        library.unlink(missing_ok=True)  # a process that has it loaded would crash on a rewrite
        library.write_bytes(content)
    if _libraries.setdefault(library, content) != content:  # Python loads each path only once
        library = Path(shutil.copy(library, tempfile.mkdtemp()))
    if not arguments.get("is_python_module", True):
        sys.modules["torch"].ops.load_library(str(library))
        return str(library)
    spec = importlib.util.spec_from_file_location(recipe.name, library)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
