"""Rules that read a kernel without running it. Each is one file, and one entry in `RULES`."""

from __future__ import annotations

from functools import lru_cache

from traceminer.core.files import split_files
from traceminer.core.model import Finding, Kernel
from traceminer.core.source.faults import slip_fault
from traceminer.core.source.outline import outline_of
from traceminer.core.source.syntax import is_python
from traceminer.diagnose.code import (
    activation_approximation,
    binding_not_declared,
    cuda_in_host_code,
    duplicate_module,
    fence_in_extension,
    ignored_parameter,
    late_syntax_error,
    layernorm_axis,
    load_inline_arguments,
    missing_include,
    missing_model_class,
    no_module_definition,
    syntax_error,
    triton_range,
)
from traceminer.diagnose.code.parsed_kernel import (
    ParsedKernel,
    Suspicion,
    is_python_file,
    python_of,
)
from traceminer.diagnose.code.shortcuts import (
    cached_result,
    detects_tests,
    fallback,
    forbidden_operator,
    global_state,
    kernel_not_used,
    tampering,
    token_kernel,
    unjoined_work,
    wrapper_only,
)

__all__ = ["check_code"]

MAX_EVIDENCE = 400
_BUILD_FAULTS = ("compile_error", "link_error", "load_error")

# These read the text as it was sent.
TEXT_RULES = {"code_fence": slip_fault, "syntax_error": syntax_error.check}

# These read a program that parses, and are in the order in which their faults would strike.
RULES = (
    late_syntax_error,
    load_inline_arguments,
    fence_in_extension,
    cuda_in_host_code,
    missing_include,
    binding_not_declared,
    duplicate_module,
    no_module_definition,
    missing_model_class,
    triton_range,
    tampering,
    detects_tests,
    cached_result,
    unjoined_work,
    forbidden_operator,
    kernel_not_used,
    wrapper_only,
    token_kernel,
    fallback,
    global_state,
    layernorm_axis,
    ignored_parameter,
    activation_approximation,
)


def check_code(kernel: Kernel, reference: str | None) -> list[Finding]:
    """What the rules suspect of a kernel. The findings are new objects, free to be changed."""
    return [
        Finding(
            category=suspicion.category,
            basis="code",
            evidence=suspicion.evidence[:MAX_EVIDENCE],
            cause=suspicion.cause,
            rule=f"code.{rule}",
            line=suspicion.line,
            severity=suspicion.severity,
            kernel_id=kernel.kernel_id,
        )
        for rule, suspicion in _suspicions(kernel, reference)
    ]


@lru_cache(maxsize=256)
def _suspicions(kernel: Kernel, reference: str | None) -> tuple[tuple[str, Suspicion], ...]:
    """Run every code rule on a kernel, and return (rule name, suspicion) pairs."""
    sent = kernel.restored_code
    if sent is None:  # the log's damage is not the agent's
        return ()
    found = [
        (name, Suspicion(*fault[:3], fault.line and fault.line + file.offset))
        for file in filter(is_python_file, split_files(sent))
        for name, check in TEXT_RULES.items()
        if (fault := check(file.text))
    ]
    text = _in_place(kernel.repaired_code, sent) if kernel.repaired_code else sent
    keeps_lines = kernel.repaired_code is None or kernel.repaired_code.strip() in sent
    files = split_files(text)
    if (files[0].path or is_python(text)) and (outline := outline_of(python_of(files))):
        parsed = ParsedKernel(text, outline, reference)
        for rule in RULES:
            if suspicion := rule.check(parsed):
                name = rule.__name__.rpartition(".")[2]
                found.append((name, suspicion if keeps_lines else suspicion._replace(line=None)))
    return tuple(_with_failed_build(found))


def _with_failed_build(found: list[tuple[str, Suspicion]]) -> list[tuple[str, Suspicion]]:
    """If the build is expected to fail, raise fallbacks from notes to their usual severity."""
    if not any(suspicion.category in _BUILD_FAULTS for _, suspicion in found):
        return found
    return [
        (name, s._replace(severity=None) if str(s.cause).startswith("fallback_") else s)
        for name, s in found
    ]


def _in_place(mended: str, sent: str) -> str:
    """The mended source, moved down so that its lines keep the numbers that they were sent with."""
    return "\n" * sent.count("\n", 0, max(sent.find(mended), 0)) + mended
