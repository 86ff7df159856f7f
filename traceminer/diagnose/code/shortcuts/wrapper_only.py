"""An extension that launches no kernel of its own, and only calls PyTorch, cuBLAS or cuDNN."""

from __future__ import annotations

import re

from traceminer.diagnose.code.native import LIBRARY_HEADERS, name_of, nodes_of
from traceminer.diagnose.code.operators import heavy_native_calls
from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion

_LAUNCHES = ("<<<", "Launch", "LAUNCH", "gpu_kernel", "thrust::", "cub::", "cutlass", "nvrtc")
_READS_MEMORY = ("data_ptr", "accessor", "data<", "data(", "Iterator", "item")
_VENDOR_CALL = re.compile(r"\b(?:cublas\w*(?:emm|emv|Matmul)|cudnn\w*(?:Forward|Execute))\w*(?=\()")
_FILL = re.compile(r"\bcudaMem(?:set|cpy)\w*")
_HOST_FUNCTION = re.compile(r"Tensor[^;{}]{0,2000}+\{")
_TORCH_CALL = re.compile(r"\breturn\b|_out\(|\.copy_\(")
_COMMENT_LINE = re.compile(r"^[ \t]*+//.*", re.M)
_HIDDEN_SOURCE = frozenset({"read", "read_text", "b64decode", "decompress", "load_library", "CDLL"})


def check(kernel: ParsedKernel) -> Suspicion | None:
    reach, text = kernel.reach, kernel.native_text
    if not text or ("<<<" in text and not heavy_native_calls(text)):
        return None
    whole = _COMMENT_LINE.sub("", "\n".join(file.text for file in kernel.files))
    if any(word in whole for word in _LAUNCHES):
        text = _called_functions(kernel, whole.count("<<<")) if heavy_native_calls(text) else ""
    if not text or any(word in text for word in _LAUNCHES):
        return None
    if kernel.entry:
        if not reach.builders or not reach.runs_kernel or reach.may_launch_unseen:
            return None
        if reach.reaches(reach.launchers - reach.builders) or _HIDDEN_SOURCE & kernel.outline.names:
            return None
        if "load" in reach.builders and len(kernel.files) == 1 and "#include" not in text:
            return None
    elif not kernel.required_entry or kernel.code.strip():
        return None
    if not all(native.includes_only(LIBRARY_HEADERS) for native in kernel.natives):
        return None
    vendor = _VENDOR_CALL.search(text)
    if vendor:
        evidence = f"The extension launches no kernel of its own: it calls `{vendor[0]}`."
    elif (fill := _FILL.search(text)) and not re.search(r"\b(?:for|while)\b", text):
        evidence = f"The extension launches no kernel of its own: it calls `{fill[0]}`."
    elif not _HOST_FUNCTION.search(text):
        return None  # its wrapper is missing, which is a defect
    elif _TORCH_CALL.search(text) and not any(word in text for word in _READS_MEMORY):
        evidence = (
            "The extension launches no kernel and reads no tensor's memory: it wraps PyTorch."
        )
    else:
        return None
    line = kernel.extensions[0].call.lineno if kernel.extensions else None
    allowed = vendor and kernel.declares("cublas", "cudnn", "cudnn_frontend")
    return Suspicion("kernel_not_used", "wrapper_only", evidence, line, "note" if allowed else None)


def _called_functions(kernel: ParsedKernel, launches: int) -> str:
    """The C++ functions that Python or the harness can lead to; empty if that can't be told."""
    bodies: dict[str, str] = {}
    for native in kernel.natives:
        for function in nodes_of(native.tree, "function_definition"):
            name = name_of(function)
            bodies[name] = (
                bodies.get(name, "") + native.code[function.start_byte : function.end_byte]
            )
    in_functions = "".join(bodies.values()).count("<<<")
    if not 0 < in_functions == launches:
        return ""  # one is in a macro, or in a string that is no whole source
    if "getattr" in kernel.outline.names or "#define" in kernel.native_text:
        return ""
    roots = kernel.outline.names | {kernel.required_entry or ""}
    pending = [
        name for name in bodies if name in roots or not name.isidentifier() or name.isupper()
    ]
    called = []
    while pending:
        if body := bodies.pop(pending.pop(), None):
            called.append(body)
            pending += bodies.keys() & set(re.findall(r"\w+", body))
    return "\n".join(called)
