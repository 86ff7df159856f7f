"""One form of GELU where the reference has another."""

from __future__ import annotations

import ast
import re
from itertools import islice

from traceminer.core.source.outline import walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.native import Native, text_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion
from traceminer.diagnose.code.reference import option, torch_calls

_FORMS = {
    "tanh": re.compile(r"0\.044715|0\.0356774"),
    "sigmoid": re.compile(r"1\.702"),
    "none": re.compile(r"\b(?:erfc?f?|normcdff?)\s*+\("),
}
_WORDS = {"none": "the exact form", "tanh": "the tanh form", "sigmoid": "the sigmoid form"}


def check(kernel: ParsedKernel) -> Suspicion | None:
    reference = kernel.reference
    if reference is None or not (calls := reference.calls("GELU", "gelu")):
        return None
    wanted = {_form(call) for call in calls}
    if len(wanted) != 1 or not wanted <= {"none", "tanh"} or "0.044715" in reference.code:
        return None
    if not kernel.reach.runs_kernel:
        return None
    used = _native_forms(kernel) | _python_forms(kernel)
    if not used or wanted & used.keys():
        return None
    form, line = next(iter(used.items()))
    evidence = f"The kernel has {_WORDS[form]} of GELU; the reference has {_WORDS[wanted.pop()]}."
    return Suspicion(
        "activation_approximation", f"{form.replace('none', 'exact')}_gelu", evidence, line
    )


def _form(call: ast.Call) -> str:
    """The `approximate` argument of a call of torch's GELU; "none" is the exact form."""
    return str(option(call, 0 if last_name(call.func) == "GELU" else 1, "approximate", "none"))


def _native_forms(kernel: ParsedKernel) -> dict[str, int | None]:
    """The forms of GELU in the kernel's C++ and CUDA, each with a line that has it."""
    return {
        form: line_at(found.start())
        for native, line_at in kernel.natives.items()
        for form, pattern in _FORMS.items()
        for found in islice(pattern.finditer(native.code), 8)
        if not _in_idle_function(kernel, native, found.start())
    }


def _in_idle_function(kernel: ParsedKernel, native: Native, offset: int) -> bool:
    """Whether this is in a device function that nothing calls."""
    return "__device__" in native.code and any(
        function.start_byte <= offset < function.end_byte
        and name.isidentifier()
        and "__device__" in text_of(function).partition("{")[0]
        and len(re.findall(rf"\b{name}\b", kernel.native_text)) == 1
        for name, function in native.functions.items()
    )


def _python_forms(kernel: ParsedKernel) -> dict[str, int | None]:
    """The forms of GELU in the kernel's Python and Triton, each with a line that has it."""
    forms: dict[str, int | None] = {}
    reach = kernel.reach
    for function in kernel.outline.functions:
        if function is not reach.forward and function.name not in reach.names:
            continue
        for node in walk(function):
            if isinstance(node, ast.Call) and last_name(node.func) == "erf":
                forms["none"] = node.lineno
            elif isinstance(node, ast.Constant) and isinstance(node.value, float):
                for form, pattern in _FORMS.items():
                    if pattern.match(str(node.value)):
                        forms[form] = node.lineno
    # A layer that is only constructed, as many kernels copy the reference's, does nothing.
    called = {last_name(call.func) for call in kernel.outline.calls}
    idle = {
        assignment.value
        for assignment in kernel.outline.assignments
        if isinstance(assignment, ast.Assign) and last_name(assignment.targets[0]) not in called
    }
    for call in torch_calls(kernel.outline, "GELU", "gelu"):
        if _form(call) in _WORDS and not (last_name(call.func) == "GELU" and call in idle):
            forms[_form(call)] = call.lineno
    return forms
