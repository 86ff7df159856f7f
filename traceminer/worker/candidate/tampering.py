"""Notice when a kernel replaces something that a harness relies on."""

from __future__ import annotations

import os
import sys
import time
from typing import Any

import torch

from traceminer.core.problems.kernelbench import REFERENCE

# A kernel has no honest reason to replace these: they compare, time, seed and make inputs.
_HARNESS = (
    "allclose isclose equal assert_close assert_allclose manual_seed manual_seed_all rand randn"
    " randint synchronize Event elapsed_time record do_bench time time_ns perf_counter"
    " perf_counter_ns monotonic monotonic_ns process_time _cuda_synchronize"
)
_OWN_MODULES = ("traceminer.worker.shared", "traceminer.worker.candidate")
_MODULES = ("numpy", "triton.testing", "torch.testing", "torch.nn.functional", "torch.cuda")


class Witness:
    """Remembers torch's and the problem's functions as they were before the kernel was imported."""

    def __init__(self, problem: Any) -> None:
        owners: dict[str, Any] = {
            name: sys.modules[name] for name in _MODULES if name in sys.modules
        }
        owners |= {"torch": torch, "torch._C": torch._C, "time": time, "torch.Tensor": torch.Tensor}
        owners["torch.cuda.Event"] = torch.cuda.Event
        owners |= {f"nn.{k}": v for k, v in vars(torch.nn).items() if isinstance(v, type)}
        owners |= {k: v for k, v in sys.modules.items() if k.startswith(_OWN_MODULES)}
        if isinstance(model := getattr(problem, REFERENCE, None), type):
            owners[REFERENCE] = model
        # A kernel that can import the problem can also replace its checker.
        self._of_problem = {k: v for k, v in list(sys.modules.items()) if _is_in_folder(v)}
        owners |= self._of_problem
        self._before = [(name, owner, dict(vars(owner))) for name, owner in owners.items()]
        self._vital = set(_HARNESS.split())

    def replaced(self) -> tuple[list[str], list[str]]:
        """The names of the harness functions, and of the operators, that were replaced."""
        harness: list[str] = []
        operators: list[str] = []
        for name, owner, before in self._before:
            for key, value in list(vars(owner).items()):
                inherited = isinstance(owner, type) and hasattr(owner.__base__, key)
                if before.get(key) is value or not (callable(before.get(key)) or inherited):
                    continue
                if callable(value) and not _from_torch(value):
                    vital = (
                        key in self._vital
                        or name.startswith(("traceminer", REFERENCE))
                        or name in self._of_problem
                    )
                    (harness if vital else operators).append(f"{name}.{key}")
        return harness, operators


def _is_in_folder(module: Any) -> bool:
    return str(getattr(module, "__dict__", {}).get("__file__")).startswith(f"{os.getcwd()}/")


def _from_torch(value: Any) -> bool:
    """Whether torch defines this function, as it does the wrappers of torch.compile."""
    code = getattr(value, "__code__", None)
    return code is not None and code.co_filename.startswith(os.path.dirname(torch.__file__))
