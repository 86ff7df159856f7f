"""An extension with neither `functions=` nor a `PYBIND11_MODULE`, which Python can't import."""

from __future__ import annotations

from traceminer.diagnose.code.native import LIBRARY_HEADERS, native_of
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_DEFINES_MODULE = ("PYBIND11_", "PyInit_", "NB_MODULE")


def check(kernel: ParsedKernel) -> Suspicion | None:
    for extension in kernel.extensions:
        cpp, cuda = extension.cpp, extension.cuda
        if cpp is None or cuda is None or extension.generates_module is not False:
            continue
        if extension.option("is_python_module") or not (cpp.text or cuda.text):
            continue
        if any(word in cpp.text or word in cuda.text for word in _DEFINES_MODULE):
            continue
        if all(native_of(unit.text).includes_only(LIBRARY_HEADERS) for unit in (cpp, cuda)):
            evidence = "load_inline gets no `functions=`, and the source has no PYBIND11_MODULE."
            return Suspicion("link_error", "no_module_definition", evidence, extension.call.lineno)
    return None
