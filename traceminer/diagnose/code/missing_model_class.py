"""A kernel that does not define the class or function that its harness will look for."""

from __future__ import annotations

import re

from traceminer.core.problems import kernelbench
from traceminer.core.source.syntax import last_name
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion, is_python_file

_NEAR_MISS = re.compile(r"model_?new|new_?model", re.I)
_DYNAMIC = frozenset({"exec", "globals", "setattr"})


def check(kernel: ParsedKernel) -> Suspicion | None:
    outline, wanted = kernel.outline, kernel.required_entry
    if wanted is None and kernel.entry is None and any(map(_NEAR_MISS.search, outline.classes)):
        wanted = kernelbench.ENTRY
    if wanted is None or outline.defines(wanted) or not is_python_file(kernel.files[0]):
        return None
    if "*" in outline.imports or any(last_name(call.func) in _DYNAMIC for call in outline.calls):
        return None
    models = [c for c in outline.classes.values() if "Module" in map(last_name, c.bases)]
    if models:
        evidence = f"The source defines {', '.join(m.name for m in models)}, but no {wanted}."
        return Suspicion("missing_model_class", "misnamed_class", evidence, models[-1].lineno)
    # A log may give a KernelBench reference to a harness that calls a plain function.
    others = {*kernelbench.INPUT_FUNCTIONS, *(k.name for k in kernel.reach.triton_kernels)}
    has_function = any(f.col_offset == 0 and f.name not in others for f in outline.functions)
    if has_function and wanted == kernelbench.ENTRY:
        return None
    return Suspicion("missing_model_class", "no_model", f"The source defines no {wanted}.")
