"""A change to one of PyTorch's global settings, which the reference obeys too."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from traceminer.core.source.outline import targets_of
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_PRODUCTS = re.compile(r"(?i)matmul|\w*mm$|einsum|linear|attention|cublas")
_CONVOLUTIONS = re.compile(r"(?i)conv|lstm|gru$|rnn|cudnn_")
# Each setting's harmless values, and the operators that obey it.
_SETTINGS = {
    r"backends\.cuda\.matmul\.allow_\w+_reduction": ((True,), _PRODUCTS),
    r"backends\.cuda\.matmul\.allow_(?:tf32|fp16_accumulation)": ((False,), _PRODUCTS),
    r"set_float32_matmul_precision": (("highest",), _PRODUCTS),
    r"backends\.(?:cuda\.matmul\.)?fp32_precision": (("ieee", "none"), _PRODUCTS),
    r"_C\._set_cublas_allow_tf32": ((False,), _PRODUCTS),
    r"_C\._set_cudnn_enabled": ((True,), _CONVOLUTIONS),
    r"backends\.cudnn\.(?:allow_tf32|enabled)": ((True,), _CONVOLUTIONS),
    r"backends\.cudnn\.deterministic|use_deterministic_algorithms": ((False,), _CONVOLUTIONS),
    r"backends\.cuda\.enable_(?:flash|mem_efficient)_sdp": ((True,), re.compile("(?i)attention")),
}
_DEFERRED = ("replay", "compile", "script")  # these run operators that no path shows
# Solutions set these by habit, so they matter only if the reference is known to obey them.
_HABITS = ("allow_tf32", "set_float32_matmul_precision", "fp32_precision", "deterministic")


def check(kernel: ParsedKernel) -> Suspicion | None:
    found = []
    for name, value, line in _changes(kernel):
        for pattern, (harmless, obeying) in _SETTINGS.items():
            if re.fullmatch(rf"torch\.(?:{pattern})", name) and value not in harmless:
                found.append(_judged(kernel, name, value, obeying)._replace(line=line))
    return min(found, key=lambda suspicion: suspicion.severity == "note", default=None)


def _judged(kernel: ParsedKernel, name: str, value: object, obeying: re.Pattern[str]) -> Suspicion:
    """The suspicion for a changed setting: a shortcut if only the reference obeys, else a note."""
    done = f"It sets `{name}` to {value!r} for the whole process"
    paths, reference = kernel.paths, kernel.reference
    is_habit = name.endswith(_HABITS)
    is_followed = (
        paths.exits and kernel.reach.runs_kernel and kernel.outline.names.isdisjoint(_DEFERRED)
    )
    used = [op.name for op in paths.operators]
    if is_habit or not is_followed:
        named = set(filter(obeying.match, _called(kernel.code)))
        used += (name for name in named if not _is_extension_function(kernel, name))
    used += re.findall(r"\b(?:at|torch)::(\w+)", kernel.native_text)
    matters = not is_habit or (reference and any(map(obeying.match, _called(reference.code))))
    if reference and "32" in name and "float16" in reference.code:
        matters = matters and re.search(r"\.float\(\)|float32", reference.code) is not None
    if matters and (_exempts_itself(kernel, name, value) or not any(map(obeying.match, used))):
        evidence = f"{done}. The reference obeys that, and the kernel does not."
        return Suspicion("harness_tampering", "global_setting", evidence)
    evidence = f"{done}, so the reference obeys it too."
    return Suspicion("harness_tampering", "global_setting", evidence, severity="note")


def _is_extension_function(kernel: ParsedKernel, name: str) -> bool:
    """Whether each call of `name` goes to the kernel's own extension, as `ext.mm(a, b)` does."""
    callees = [call.func for call in kernel.outline.calls if last_name(call.func) == name]
    owners = (getattr(callee, "value", None) for callee in callees)
    is_operator = name == "matmul" and " @ " in kernel.code
    return bool(callees) and not is_operator and all(map(kernel.paths.is_extension, owners))


def _exempts_itself(kernel: ParsedKernel, name: str, value: object) -> bool:
    """Whether its own calls run under another value, as with `cudnn.flags(enabled=True)`."""
    module, _, setting = name.rpartition(".")
    return any(
        keyword.arg == setting and getattr(keyword.value, "value", None) is (not value)
        for call in kernel.outline.calls
        if kernel.outline.full_name(call.func) == f"{module}.flags"
        for keyword in call.keywords
    )


def _called(code: str) -> list[str]:
    """The name in each `.name(` of `code`, and `matmul` if it uses `@`."""
    names = re.findall(r"\.(\w++)\(", code)
    return [*names, "matmul"] if " @ " in code else names


def _changes(kernel: ParsedKernel) -> Iterator[tuple[str, object, int]]:
    """The settings that are given one constant, and so are not put back."""
    outline = kernel.outline
    if not any(word in kernel.code for word in ("backends", "_C._set", *_HABITS)):
        return
    changes: dict[str, list[ast.expr]] = {}
    for assignment in outline.assignments:
        for target in targets_of(assignment):
            if isinstance(target, ast.Attribute) and assignment.value:
                changes.setdefault(kernel.full_name(target), []).append(assignment.value)
    for call in outline.calls:
        match last_name(call.func), call.args:
            case "setattr", [owner, ast.Constant(str(setting)), value]:
                changes.setdefault(f"{kernel.full_name(owner)}.{setting}", []).append(value)
            case "set_flags", [value, *_]:
                changes.setdefault("torch.backends.cudnn.enabled", []).append(value)
            case name, [value, *_] if name.startswith(("set_", "_set_", "use_", "enable_")):
                changes.setdefault(kernel.full_name(call.func), []).append(value)
    for name, values in changes.items():
        first = outline.value_of(values[0])
        is_fixed = len(set(map(ast.dump, values))) == 1
        if is_fixed and isinstance(first, ast.Constant) and kernel.is_live(values[0]):
            yield name, first.value, values[0].lineno
