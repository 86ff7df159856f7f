"""What code in a sandbox gets from this machine: some environment variables, and some paths."""

from __future__ import annotations

import contextlib
import glob
import importlib.util
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from traceminer.worker.build import ToolchainMissing, cache_root, toolchain

_PATH_VARIABLES = (
    "LD_LIBRARY_PATH LIBRARY_PATH CPATH CPLUS_INCLUDE_PATH C_INCLUDE_PATH CUDA_HOME CUDA_PATH"
    " CUDA_INC_PATH CUDNN_HOME CUTLASS_DIR ROCM_HOME PYTHONHOME TRITON_PTXAS_PATH"
    " TRITON_LIBCUDA_PATH TRACEMINER_VISIBLE"
)
_OTHER_VARIABLES = (
    "CC CXX TMPDIR CUDA_DEVICE_ORDER NVCC_CCBIN NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS"
    " TORCH_CUDA_ARCH_LIST MAX_JOBS OMP_NUM_THREADS TRACEMINER_CACHE_GB TRACEMINER_GPU_GB"
)
_SYSTEM = (
    "/bin /sbin /lib* /sys /nix/store /usr/bin /usr/sbin /usr/lib* /usr/include /usr/share"
    " /usr/local /usr/*-linux-* /etc/ld.so.* /etc/alternatives /etc/passwd /etc/group"
    " /etc/nsswitch.conf /etc/hosts /etc/localtime /etc/os-release /etc/python3*"
)
_PACKAGE = Path(__file__).absolute().parents[2]


def search_path() -> str:
    """PATH with this Python's own folder, where pip puts ninja even if no venv is active."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)])


def find_tool(name: str) -> str | None:
    """The path of ninja, c++, nvcc or compute-sanitizer, looked for as torch does."""
    if name == "c++":
        name = (os.environ.get("CXX") or name).split()[-1]
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    if name == "nvcc" and home:
        return shutil.which(name, path=f"{home}/bin")
    folders = [search_path(), f"{home or '/usr/local/cuda'}/bin"]
    return shutil.which(name, path=os.pathsep.join(folders))


def scrubbed_environment() -> dict[str, str]:
    """Only what the compilers and the driver need."""
    kept = f"{_PATH_VARIABLES} {_OTHER_VARIABLES}".split()
    folders = [os.path.abspath(folder) for folder in sys.path if folder]
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "PATH": search_path(),
        "PYTHONPATH": os.pathsep.join([*folders, str(_PACKAGE.parent)]),
        "PYTHONUNBUFFERED": "1",
        "OMP_WAIT_POLICY": "PASSIVE",  # or the judge's idle threads spin while the kernel runs
        # After a fork, LLVM's OpenMP looks itself up by process id, and aborts in a new namespace.
        "KMP_INIT_AT_FORK": "FALSE",
        "LC_ALL": "C.UTF-8",
        "TRACEMINER_CACHE": str(cache_root()),
    }


def readable_paths() -> list[str]:
    """The system's programs, the toolchain, Python and its packages. Never a whole home folder."""
    paths = [path for pattern in _SYSTEM.split() for path in glob.glob(pattern)]
    paths += [sys.prefix, sys.base_prefix, sys.executable, str(_PACKAGE), *_package_folders()]
    paths += _toolchain()
    for name in _PATH_VARIABLES.split():
        paths += filter(None, os.environ.get(name, "").split(os.pathsep))
    private = [Path.home().resolve(), Path.home().resolve() / ".local", Path("/tmp")]
    absolute = dict.fromkeys(map(os.path.abspath, paths))
    return [p for p in absolute if not any(q.is_relative_to(os.path.realpath(p)) for q in private)]


def _package_folders() -> Iterator[str]:
    """`sys.path`, less the user's own project, where logs and keys may lie."""
    projects = {Path.cwd(), Path(sys.argv[0]).absolute().parent, _PACKAGE.parent}
    for folder in filter(None, sys.path):
        if Path(folder).absolute() not in projects or any(Path(folder).glob("*.dist-info")):
            yield folder
    for name in ("torch", "triton"):  # an editable install need not be on `sys.path`
        if (spec := importlib.util.find_spec(name)) and spec.origin:
            yield os.path.dirname(spec.origin)


def _toolchain() -> Iterator[str]:
    """Each tool, and the installation that it belongs to."""
    chosen = [
        word for name in ("CC", "CXX", "NVCC_CCBIN") for word in os.environ.get(name, "").split()
    ]
    for name in ("c++", "gcc", "ninja", "nvcc", "compute-sanitizer", *chosen):
        if tool := find_tool(name):
            yield tool
            for place in (tool, os.path.realpath(tool)):
                yield re.sub(r"/bin/[^/]+$", "", place)
    nvcc = find_tool("nvcc")
    if nvcc and not Path(nvcc).resolve().with_name("nvcc.profile").exists():  # a wrapper script
        with contextlib.suppress(ToolchainMissing):
            if toolkit := toolchain.toolkit_behind(nvcc, Path(tempfile.gettempdir())):
                yield toolkit
