"""Find and run the compilers, and tell their own troubles from a kernel's."""

from __future__ import annotations

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from traceminer.core.errors import classify_output
from traceminer.core.exceptions import TraceminerError

DEFAULT_ARCH = "9.0"

# These change what the compilers do without showing in their command lines.
HIDDEN_SETTINGS = (
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "NVCC_CCBIN",
)

_RESOURCES = "the compiler was killed or ran out of memory; free some memory or build fewer at once"
# What to do about each fault of the machine that can stop a build.
_ADVICE = {
    "file_system": "the disk is full or can't be written; free some space",
    "compiler_killed": _RESOURCES,
    "missing_tool": "a compiler, Python's headers or a part of CUDA is missing; install it",
    "toolchain_mismatch": "the compilers and torch do not fit together",
}
# Set by a builder, to limit what the calling thread's programs may write to the given folder.
confine: Callable[[Path], None] | None = None


class ToolchainMissing(TraceminerError):
    """This machine cannot do the build, which says nothing about the kernel."""


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: str


def run(command: Sequence[str], folder: Path, env: dict[str, str] | None = None) -> Finished:
    """Run a tool with its temporary files in `folder`."""
    # A virtual environment that was never activated still has its own ninja.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    settings = {**os.environ, "PATH": path, "TMPDIR": str(folder), "LC_ALL": "C", **(env or {})}

    def start() -> subprocess.CompletedProcess[bytes]:
        if confine:
            confine(folder)
        return subprocess.run(
            command,
            cwd=folder,
            env=settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )

    try:
        with ThreadPoolExecutor(1) as thread:  # confinement lasts as long as its thread
            done = thread.submit(start).result()
    except OSError as error:
        raise ToolchainMissing(f"Cannot run {command[0]}: {error.strerror}") from error
    finished = Finished(done.returncode, done.stdout.decode(errors="replace"))
    if finished.status in (-2, -9, -15, 137, 143):
        raise ToolchainMissing(f"Cannot build: {_RESOURCES}")
    if finished.status:
        raise_if_our_trouble(finished.output)
    return finished


def raise_if_our_trouble(output: str) -> None:
    """Raise `ToolchainMissing` if the output shows a fault of the machine, not the kernel."""
    found = classify_output(output, built=False)
    if found.category == "environment_error" and found.cause in _ADVICE:
        raise ToolchainMissing(f"Cannot build: {_ADVICE[found.cause]} ({found.evidence[:300]})")


def require_tools() -> None:
    """Raise unless ninja and a C++ compiler can be run."""
    if not shutil.which("ninja"):
        beside = sysconfig.get_path("scripts")
        if not shutil.which("ninja", path=beside):
            raise ToolchainMissing("ninja is missing; install it with `pip install ninja`")
        os.environ["PATH"] = os.environ.get("PATH", os.defpath) + os.pathsep + beside
    compiler = os.environ.get("CXX", "c++")
    if not shutil.which((shlex.split(compiler) or [""])[0]):
        raise ToolchainMissing(f"The C++ compiler `{compiler}` is missing; install g++ or set CXX")


def version_of(tool: str) -> str:
    """What a compiler says of itself."""
    return _version(tool, os.environ.get("PATH", ""))


@cache
def _version(tool: str, _path: str) -> str:
    return run([*shlex.split(tool), "--version"], Path("/")).output


def torch_folder() -> Path:
    """Where torch is, without importing it."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise ToolchainMissing("torch is missing; install it with `pip install torch ninja`")
    return Path(spec.origin).parent


def torch_identity() -> tuple[str, ...]:
    folder = torch_folder()
    return (str(folder), (folder / "version.py").read_text(), sys.version)


def toolkit_behind(nvcc: str, folder: Path) -> str | None:
    """The toolkit that `nvcc` belongs to, even if it is a link or a wrapper script."""
    steps = run([nvcc, "--dryrun", "-E", "-x", "cu", os.devnull], folder).output
    top = re.search(r"^#\$ TOP=(.+)$", steps, re.MULTILINE)
    return os.path.normpath(top[1]) if top else None


def arch_list(arch: str | None) -> str:
    """TORCH_CUDA_ARCH_LIST for the GPU at hand, keeping the user's own choice for it, like 9.0a."""
    wanted = [arch] if arch else _installed_gpus()
    chosen = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
    if not wanted:
        return ";".join(chosen) if chosen not in ([], ["native"]) else f"{DEFAULT_ARCH}+PTX"
    fitting = [item for item in chosen if item.removesuffix("+PTX").rstrip("af") in wanted]
    return ";".join(fitting) or ";".join(wanted).removesuffix("+PTX") + "+PTX"


@cache
def _installed_gpus() -> list[str]:
    # Asking CUDA itself would leave this process unable to fork workers.
    if not shutil.which("nvidia-smi"):
        return []
    answer = run(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"], Path("/"))
    return sorted(set(re.findall(r"^\d+\.\d+$", answer.output, re.MULTILINE)), key=float)
