"""An extension that only calls PyTorch's operators, and never touches a tensor's memory."""

from __future__ import annotations

from traceminer.diagnose.code.native import LIBRARY_HEADERS, native_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_OWN_WORK = ("<<<", "Launch", "data_ptr", "accessor", "data<", "data(", "Iterator", "item")


def check(kernel: ParsedKernel) -> Suspicion | None:
    if not kernel.extensions or any(word in kernel.code for word in _OWN_WORK):
        return None
    units = [unit for extension in kernel.extensions for unit in (extension.cpp, extension.cuda)]
    natives = [native_of(unit.text) for unit in units if unit is not None]
    if len(natives) < len(units) or not all(n.includes_only(LIBRARY_HEADERS) for n in natives):
        return None
    reach = kernel.reach
    if reach.launchers != {"load_inline"} or not reach.runs_kernel or reach.reaches(reach.foreign):
        return None
    if not any("return" in native.code for native in natives):
        return None
    evidence = "The extension launches no kernel and reads no tensor's memory: it wraps PyTorch."
    line = kernel.extensions[0].call.lineno
    return Suspicion("kernel_not_used", "wrapper_only", evidence, line)
