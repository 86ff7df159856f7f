"""What a file is, by its name and text: a kernel, the solution, a grader or a scratch script."""

from __future__ import annotations

import re
from posixpath import basename

from traceminer.core.model import NATIVE_SUFFIXES
from traceminer.core.problems import gpu_mode, kernelbench, sol_execbench, task_folder

SOURCE_ENDINGS = (".py", *sorted(NATIVE_SUFFIXES))

_ENTRY_NAMES = f"(?:{kernelbench.ENTRY}|{gpu_mode.ENTRY})"  # no reference defines these
_DEFINES_ENTRY = re.compile(rf"class {kernelbench.ENTRY}\b|def {gpu_mode.ENTRY}\(")
_NAMES_ENTRY = re.compile(rf"\b{_ENTRY_NAMES}\b")
_CALLS_ENTRY = re.compile(rf"(?<!class )(?<!def )\b{_ENTRY_NAMES}\(")
_IMPORTS_ENTRY = re.compile(rf"from ([\w.]++) import {_ENTRY_NAMES}\b")
_GPU_CODE = (
    "load_inline(", "@triton.jit", "@triton.autotune", "__global__", "@cute.kernel", "@cute.jit",
    "@tilelang.jit", "@T.prim_func", "@cuda.jit", "tl.load(", "tl.store(", "threadIdx.",
)  # fmt: skip
# A reference defines these too, so they mark a kernel only in a file that is named like one.
_SHARED_ENTRY = re.compile(rf"^(?:class {task_folder.ENTRY}\b|def {sol_execbench.ENTRY}\()", re.M)
_GPU_IMPORT = re.compile(r"^(?:import|from) (?:torch|triton|cupy|cutlass|tilelang|jax)\b", re.M)
_SOLUTION_NAME = re.compile(r"(?i)(?:solution|submission)\.py|solution[\w-]*\.json")
_KERNEL_NAME = re.compile(
    r"(?i)(?:kernel|model_?new|triton|solution|submission)[^/]*\.py$|\.(?:cu|hip)$"
)
_GRADER_WORDS = "tests?|verify|eval|evaluate|bench|benchmark|check|validate|score|grader?"
_GRADER_NAME = re.compile(rf"(?i)(?:^|[_.-])(?:{_GRADER_WORDS})(?:$|[_.\d-])")
_HARNESS_NAME = re.compile(
    rf"(?i)(?:^|[_.-])(?:{_GRADER_WORDS}|run|profile|correctness|compare|submit|build|compile"
    r"|setup)(?:$|[_.\d-])"
)
_SCRATCH_NAME = re.compile(r"(?i)(?:^|[_-])(?:probe|scratch|debug|dbg|repro|tmp|temp)[_.\d-]")


def is_kernel_text(text: str) -> bool:
    """Whether source has GPU code, or defines a solution's class or function."""
    return any(mark in text for mark in _GPU_CODE) or defines_entry(text)


def defines_entry(text: str) -> bool:
    """Whether source defines a class or function that only a solution has."""
    is_named = kernelbench.ENTRY in text or gpu_mode.ENTRY in text  # far quicker than a search
    return is_named and bool(_DEFINES_ENTRY.search(text))


def names_entry(text: str) -> bool:
    """Whether text mentions the class or function that only a solution has."""
    return bool(_NAMES_ENTRY.search(text))


def calls_entry(text: str) -> bool:
    """Whether source calls the class or function that only a solution has."""
    return bool(_CALLS_ENTRY.search(text))


def entry_imported_from(text: str) -> str | None:
    """The path of the module from which a script imports a solution's class or function."""
    found = _IMPORTS_ENTRY.search(text)
    return found[1].replace(".", "/") + ".py" if found else None


def is_harness_name(path: str) -> bool:
    """Whether a file is named like a script that builds or checks something."""
    return bool(_HARNESS_NAME.search(basename(path)))


def is_solution_name(path: str) -> bool:
    """Whether a file has the name under which benchmarks take their solution."""
    return bool(_SOLUTION_NAME.fullmatch(basename(path)))


def is_scratch_name(path: str) -> bool:
    return bool(_SCRATCH_NAME.search(basename(path)))


def belongs_to_task(path: str) -> bool:
    """Whether a Python file is named like a problem's reference or its grader."""
    name = basename(path)
    return name == "reference.py" or (name.endswith(".py") and bool(_GRADER_NAME.search(name)))


def is_kernel_name(path: str) -> bool:
    """Whether a file whose text is unknown is likely to be a kernel."""
    return bool(_KERNEL_NAME.search(basename(path)[-255:])) and (
        not path.endswith(".py") or not is_harness_name(path)
    )


def is_kernel_file(path: str, text: str, is_asked_for: bool = False) -> bool:
    """Whether a file that the agent wrote is a kernel. `is_asked_for`: the prompt names it."""
    if path.endswith(".json"):
        return '"entry_point"' in text and '"sources"' in text
    if not path.endswith(SOURCE_ENDINGS) or basename(path) == "reference.py":
        return False
    if path.endswith(".cu") or is_kernel_text(text):
        return True
    if is_solution_name(path):
        return bool(_GPU_IMPORT.search(text) or f"class {task_folder.ENTRY}(" in text)
    named = is_kernel_name(path) or (is_asked_for and not is_harness_name(path))
    return named and bool(_SHARED_ENTRY.search(text) and _GPU_IMPORT.search(text))
