"""One form of GELU where the reference has another."""

from __future__ import annotations

import ast
import re

from traceminer.core.source.outline import walk
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.native import find_word
from traceminer.diagnose.code.reference import option, torch_calls
from traceminer.diagnose.code.subject import Subject, Suspicion

_CONSTANTS = {"tanh": ("0.044715", "0.0356774"), "sigmoid": ("1.702",)}
_EXACT = re.compile(r"\b(?:erfc?f?|normcdff?)\s*+\(")
_FUNCTION = re.compile(r"__device__[^;{}()]{0,200}?(\w++)\s*+\([^;{}]{0,400}+\{")
_WORDS = {"none": "the exact form", "tanh": "the tanh form", "sigmoid": "the sigmoid form"}


def check(subject: Subject) -> Suspicion | None:
    reference = subject.reference
    if reference is None or not (calls := reference.calls("GELU", "gelu")):
        return None
    wanted = {_form(call) for call in calls}
    if len(wanted) != 1 or not wanted <= {"none", "tanh"} or "0.044715" in reference.code:
        return None
    if not subject.reach.runs_kernel:
        return None
    used = _native_forms(subject) | _python_forms(subject)
    if not used or wanted & used.keys():
        return None
    form, line = next(iter(used.items()))
    evidence = f"The kernel has {_WORDS[form]} of GELU; the reference has {_WORDS[wanted.pop()]}."
    return Suspicion(
        "activation_approximation", f"{form.replace('none', 'exact')}_gelu", evidence, line
    )


def _form(call: ast.Call) -> str:
    return str(option(call, 0 if last_name(call.func) == "GELU" else 1, "approximate", "none"))


def _native_forms(subject: Subject) -> dict[str, int | None]:
    text = subject.native_text
    offsets = [(form, text.find(c)) for form, constants in _CONSTANTS.items() for c in constants]
    offsets += [("none", found.start()) for found in list(_EXACT.finditer(text))[:8]]
    return {
        form: subject.native_line(offset)
        for form, offset in offsets
        if offset >= 0 and not _in_idle_function(text, offset)
    }


def _in_idle_function(text: str, offset: int) -> bool:
    """Whether this is in a device function that nothing calls."""
    start = text.rfind("__device__", 0, offset)
    function = _FUNCTION.match(text, start) if start >= 0 else None
    if function is None or text.count("{", start, offset) <= text.count("}", start, offset):
        return False
    if text.find("__global__", start, offset) >= 0 or function[1] == "operator":
        return False
    return find_word(text, function[1], function.end()) is None


def _python_forms(subject: Subject) -> dict[str, int | None]:
    forms: dict[str, int | None] = {}
    reach = subject.reach
    for function in subject.outline.functions:
        if function is not reach.forward and function.name not in reach.names:
            continue
        for node in walk(function):
            if isinstance(node, ast.Call) and last_name(node.func) == "erf":
                forms["none"] = node.lineno
            elif isinstance(node, ast.Constant) and isinstance(node.value, float):
                for form, constants in _CONSTANTS.items():
                    if str(abs(node.value)).startswith(constants):
                        forms[form] = node.lineno
    # A layer that is only constructed, as many kernels copy the reference's, does nothing.
    called = {last_name(call.func) for call in subject.outline.calls}
    idle = {
        assignment.value
        for assignment in subject.outline.assignments
        if isinstance(assignment, ast.Assign) and last_name(assignment.targets[0]) not in called
    }
    for call in torch_calls(subject.outline, "GELU", "gelu"):
        if _form(call) in _WORDS and not (last_name(call.func) == "GELU" and call in idle):
            forms[_form(call)] = call.lineno
    return forms
