"""A name in `functions` that `cpp_sources` never declares, so its binding can't compile."""

from __future__ import annotations

from traceminer.diagnose.code.native import LIBRARY_HEADERS, find_word, native_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

MAX_FUNCTIONS = 64


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions:
        if extension.cpp is None:
            continue
        native = native_of(extension.cpp.text)
        # A macro, a namespace or a header of the agent's own could supply the name.
        if "##" in native.code or "using namespace" in native.code.replace(
            "using namespace std", ""
        ):
            continue
        for function in extension.functions[:MAX_FUNCTIONS]:
            name = str(function.value)
            if not name.isidentifier() or find_word(native.code, name) is not None:
                continue
            if native.includes_only(LIBRARY_HEADERS):
                in_cuda = extension.cuda and name in extension.cuda.text
                hint = " It is only in cuda_sources." if in_cuda else ""
                evidence = f"`functions` names `{name}`, which cpp_sources does not declare.{hint}"
                return Suspicion("compile_error", "binding_not_declared", evidence, function.lineno)
    return None
