"""A Markdown fence inside the C++ or CUDA source."""

from __future__ import annotations

from traceminer.diagnose.code.native import native_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions if "`" in kernel.code else ():
        for unit in filter(None, (extension.cpp, extension.cuda)):
            if (offset := native_of(unit.text).compiled_use("```")) is not None:
                evidence = "A Markdown fence is inside the source that is given to load_inline."
                line = kernel.line_of(unit, offset)
                return Suspicion("code_fence", "fence_in_extension", evidence, line)
    return None
