"""What this machine has: GPUs, torch and compilers. Found without importing torch."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.metadata
import importlib.util
import json
import os
import re
import subprocess
import sys
import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from traceminer.core.exceptions import TraceminerError
from traceminer.worker.contain.exposure import find_tool, scrubbed_environment

INSTALL = {
    "torch": "install the verify extra: `pip install '.[verify]'` in a clone",
    "ninja": "install it with `pip install ninja`",
    "c++": "install g++ or set CXX",
    "nvcc": "install the CUDA toolkit, and put nvcc on PATH or set CUDA_HOME",
    "compute-sanitizer": "it comes with the CUDA toolkit",
    "gpu": "run on a machine with an NVIDIA GPU and its driver",
    "cuda": "install a CUDA build of torch from pytorch.org",
}
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    arch: str  # compute capability, such as 9.0
    memory: int  # in bytes
    uuid: str
    visible: str  # the value of CUDA_VISIBLE_DEVICES that shows it alone

    @property
    def budget(self) -> int:
        """The memory that all running verifications may use together; TRACEMINER_GPU_GB caps it."""
        try:
            return min(self.memory, int(float(os.environ.get("TRACEMINER_GPU_GB") or 1e9) * 2**30))
        except ValueError:
            raise TraceminerError("TRACEMINER_GPU_GB must be a number of gigabytes.") from None


def find_gpus() -> list[Gpu]:
    """List the GPUs from a child process, since loading the driver makes forking unsafe."""
    environment = scrubbed_environment()
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        environment["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"]
    command = [sys.executable, "-P", "-m", "traceminer.worker.machine"]
    try:
        done = subprocess.run(command, env=environment, capture_output=True, timeout=120)
        return [Gpu(**gpu) for gpu in json.loads(done.stdout)]
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return []


def tool_version(name: str) -> str | None:
    """A program's version: None if it is missing, and "unknown" if it does not say."""
    path = find_tool(name)
    if path is None:
        return None
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        text = subprocess.run([path, "--version"], capture_output=True, timeout=30).stdout
        if found := re.search(rb"\d+\.\d+\.\d+", text):
            return found[0].decode()
    return "unknown"


def torch_versions() -> tuple[str, str | None] | None:
    """The versions of torch and of its CUDA, or None without torch."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    try:
        text = Path(spec.origin).with_name("version.py").read_text()
    except OSError:
        return None
    found = dict(re.findall(r"^(\w+)[^=\n]*= ['\"]([^'\"]+)", text, re.MULTILINE))
    return found.get("__version__", "unknown"), found.get("cuda")


def has_rocm() -> bool:
    """Whether the installed torch is a ROCm build."""
    return bool((versions := torch_versions()) and "rocm" in versions[0])


def has_package(name: str, folders: Sequence[str] = ()) -> bool:
    """Whether a package could be imported, here or from `folders`. This imports nothing."""
    parts = name.split(".")
    spec = importlib.util.find_spec(parts[0])
    roots = [Path(folder, parts[0]) for folder in folders]
    roots += map(Path, (spec and spec.submodule_search_locations) or ())
    return any(root.joinpath(*parts[1:]).exists() for root in roots) or (
        spec is not None and len(parts) == 1
    )


def package_version(name: str) -> str | None:
    try:
        return importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        return None


def _gpus_from_driver() -> list[Gpu]:
    driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = []
    for index in range(count.value):
        device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        memory = ctypes.c_size_t()
        driver.cuDeviceGet(ctypes.byref(device), index)
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceGetUuid_v2(identity, device)
        driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        driver.cuDeviceGetAttribute(ctypes.byref(major), _CAPABILITY_MAJOR, device)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), _CAPABILITY_MINOR, device)
        visible = listed.split(",")[index].strip() if listed else str(index)
        arch, key = f"{major.value}.{minor.value}", str(uuid.UUID(bytes=identity.raw))
        gpus.append(Gpu(name.value.decode(), arch, memory.value, key, visible))
    return gpus


if __name__ == "__main__":
    print(json.dumps([asdict(gpu) for gpu in _gpus_from_driver()]), flush=True)
    os._exit(0)
