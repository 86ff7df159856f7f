"""Load a problem with its format's harness, and look at the tensors that a model holds."""

from __future__ import annotations

import builtins
import importlib
import os
import random
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from traceminer.core.problems import FORMATS, USER_FORMAT, Harness, from_text
from traceminer.worker.job import Settings
from traceminer.worker.shared.trees import map_tensors

SEED = 42
PRECISIONS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def seed(value: int) -> None:
    torch.manual_seed(value)
    random.seed(value)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(value % 2**32)


class LoadedProblem:
    """A problem, written to the working folder and imported. It is its harness's `Runtime`."""

    def __init__(self, text: str | None, settings: Settings, device: torch.device) -> None:
        self.torch: Any = torch
        self.device: Any = device
        self.spec = from_text(text or "")
        sys.path[:0] = [os.getcwd(), *settings.python_path]
        write_files(self.spec.files | {"injected.py": settings.inject or ""})
        injected = vars(self.execute("injected.py"))
        vars(builtins).update({k: v for k, v in injected.items() if not k.startswith("__")})
        seed(SEED)
        self.module = self.execute(next(iter(self.spec.files)))
        formats: dict[str, Any] = {known.NAME: known for known in FORMATS}
        own = USER_FORMAT in self.spec.files
        self.harness: Harness = (
            self.execute(USER_FORMAT) if own else formats[self.spec.format]
        ).harness(self.spec, self)
        # `strict` keeps the problem's own types unless a precision is given.
        precision = settings.precision or ("fp32" if settings.protocol == "replay" else None)
        self.dtype = PRECISIONS[precision] if precision and self.harness.casts_inputs else None

    def seed(self, value: int) -> None:
        seed(value)

    def place(self, value: Any) -> Any:
        if isinstance(value, nn.Module):
            return value.to(device=self.device, dtype=self.dtype)
        return place(value, self.device, self.dtype)

    def execute(self, file: str, names: Mapping[str, Any] | None = None) -> types.ModuleType:
        """Run `file` as a new module in `sys.modules`, with `names` predefined, and return it."""
        name = file.removesuffix(".py").replace("/", ".")
        module = sys.modules[name] = types.ModuleType(name)
        vars(module).update({k: v for k, v in (names or {}).items() if not k.startswith("__")})
        module.__file__, module.__package__ = os.path.abspath(file), name.rpartition(".")[0]
        source = Path(file).read_text("utf-8-sig", "surrogatepass")
        with (
            torch.enable_grad()
        ):  # as in any import: a file may end with a test of its backward pass
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
        return module


def write_files(files: Mapping[str, str]) -> None:
    """Write files into the working folder, as Triton, TorchScript and compilers need real ones."""
    for name, text in files.items():
        if not (file := Path(name).resolve()).is_relative_to(Path.cwd()):
            raise FileNotFoundError(f"{name} lies outside the kernel's folder")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8", "surrogatepass")
    importlib.invalidate_caches()


def place(value: Any, device: torch.device, dtype: torch.dtype | None, every: bool = False) -> Any:
    """Move tensors to the device, and cast the floating-point ones or `every` one."""

    def move(tensor: Tensor) -> Tensor:
        tensor = tensor.detach().to(device)
        return tensor.to(dtype) if dtype and (every or tensor.is_floating_point()) else tensor

    return map_tensors(move, value)


def named_state(model: Any) -> dict[str, tuple[str, Tensor]]:
    """Every tensor that a model holds, with its kind: parameter, buffer or attribute."""
    state: dict[str, tuple[str, Tensor]] = {}
    for prefix, module in model.named_modules() if isinstance(model, nn.Module) else ():
        holders = {"parameter": module._parameters, "buffer": module._buffers}
        for kind, holder in (holders | {"attribute": vars(module)}).items():
            for name, value in holder.items():
                if isinstance(value, Tensor) and is_plain(value):
                    state[f"{prefix}.{name}".lstrip(".")] = (kind, value)
    return state


def is_plain(tensor: Tensor) -> bool:
    """Whether it is an ordinary dense tensor: not lazy, sparse, meta or quantized."""
    if isinstance(tensor, nn.UninitializedParameter | nn.UninitializedBuffer):
        return False
    return tensor.layout == torch.strided and not tensor.is_meta and not tensor.is_quantized


def set_training(model: Any, training: bool) -> None:
    """Switch dropout, and leave the normalisation layers as they are."""
    for module in model.modules() if isinstance(model, nn.Module) else ():
        if not isinstance(module, nn.modules.batchnorm._NormBase):
            module.training = training
