"""A `PYBIND11_MODULE` of the agent's own, beside the one that `functions=` generates."""

from __future__ import annotations

import re

from traceminer.diagnose.code.native import native_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_MODULE = re.compile(r"PYBIND11_MODULE\s*+\(\s*+(\w++)")


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions:
        # In one file the two clash at once; in two files, when they are linked.
        for unit, category in ((extension.cpp, "compile_error"), (extension.cuda, "link_error")):
            if unit is None or not extension.generates_module:
                continue
            native = native_of(unit.text)
            offset = native.compiled_use("PYBIND11_MODULE")
            named = None if offset is None else _MODULE.match(native.code, offset)
            if named and named[1] in ("TORCH_EXTENSION_NAME", extension.name):
                evidence = "The source has a PYBIND11_MODULE, and `functions=` generates another."
                line = kernel.line_of(unit, named.start())
                return Suspicion(category, "duplicate_module", evidence, line)
    return None
