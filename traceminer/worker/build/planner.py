"""Have torch write its sources and ninja file, and stop it just before it builds."""

from __future__ import annotations

import importlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from traceminer.worker.build import toolchain
from traceminer.worker.build.recipe import CUDA, FOLDER, MAIN, NAME, Recipe
from traceminer.worker.build.toolchain import ToolchainMissing

_PRIVATE_NAMES = ("_run_ninja_build", "_import_module_from_library", "JIT_EXTENSION_VERSIONER")
_planning = threading.Lock()


class _Planned(Exception):
    pass


def cpp_extension() -> Any:
    """`torch.utils.cpp_extension`, whose import would otherwise start the CUDA driver."""
    toolchain.torch_folder()
    torch = importlib.import_module("torch")
    with _swapped(torch.cuda, "is_available", lambda: True):
        return importlib.import_module("torch.utils.cpp_extension")


def can_plan() -> bool:
    """Whether this torch builds in the way that `plan` relies on."""
    module = cpp_extension()
    known = all(hasattr(module, name) for name in _PRIVATE_NAMES)
    return known and os.name == "posix" and not sys.modules["torch"].version.hip


def plan(loader: Callable[..., Any], arguments: dict[str, Any], arch_list: str | None) -> Recipe:
    """What `loader(**arguments)` would build. Bad arguments raise what they raise in stock."""
    module = cpp_extension()

    def stop(*_args: object, **_kwargs: object) -> None:
        raise _Planned

    with _planning, ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fresh = type(module.JIT_EXTENSION_VERSIONER)()
        stack.enter_context(_swapped(module, "JIT_EXTENSION_VERSIONER", fresh))
        stack.enter_context(_swapped(module, "_run_ninja_build", stop))
        stack.enter_context(building_for(arch_list))
        ours = {"name": NAME, "build_directory": str(folder), "verbose": False}
        if "use_pch" in arguments:  # it would write into torch's own folder
            ours["use_pch"] = False
        try:
            loader(**{**arguments, **ours})
        except _Planned:
            written = [path for path in (folder / MAIN, folder / CUDA) if path.exists()]
            sources = {path.name: path.read_bytes().decode() for path in written}
            ninja = (folder / "build.ninja").read_text()
            ninja = ninja.replace(str(folder).replace(" ", "$ "), FOLDER)
            return Recipe(arguments["name"], sources, ninja)
    raise ToolchainMissing("This version of torch does not build with ninja; install torch 2.x")


@contextmanager
def building_for(arch_list: str | None) -> Iterator[None]:
    """Set up a CUDA build for these architectures, or a C++ build for None."""
    toolchain.require_tools()
    settings = {}
    if arch_list is not None:
        settings = {"TORCH_CUDA_ARCH_LIST": arch_list, **_library_headers(_find_toolkit())}
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def _find_toolkit() -> Path:
    module = cpp_extension()
    version = sys.modules["torch"].version
    if version.cuda is None:
        raise ToolchainMissing(
            "This kernel has CUDA source, but the installed torch is built without CUDA; "
            "install a CUDA build of torch (see pytorch.org/get-started) and the CUDA toolkit"
        )
    nvcc = shutil.which(f"{module.CUDA_HOME}/bin/nvcc") if module.CUDA_HOME else None
    if nvcc is None:
        raise ToolchainMissing(
            f"nvcc is missing; install the CUDA toolkit {version.cuda}, or set CUDA_HOME to it"
        )
    if not Path(module.CUDA_HOME, "include", "cuda_runtime.h").exists():
        # torch takes the folder above nvcc, which is wrong when that is a link or a wrapper.
        with tempfile.TemporaryDirectory() as folder:
            module.CUDA_HOME = toolchain.toolkit_behind(nvcc, Path(folder)) or module.CUDA_HOME
    return Path(module.CUDA_HOME)


def _library_headers(toolkit: Path) -> dict[str, str]:
    """A bare toolkit lacks the cuBLAS and cuSPARSE headers that torch's need; pip has them."""
    if (toolkit / "include" / "cusparse.h").exists() or "CUDA_INC_PATH" in os.environ:
        return {}
    wheels = toolchain.torch_folder().parent / "nvidia"
    found = sorted(wheels.glob("cu[0-9]*/include/cusparse.h"))
    return {"CUDA_INC_PATH": str(found[-1].parent)} if found else {}


@contextmanager
def _swapped(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
