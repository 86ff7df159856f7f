"""Rules that read a kernel without running it. Each is one file, and one entry in `RULES`."""

from __future__ import annotations

from functools import lru_cache

from traceminer.core.model import Finding, Kernel
from traceminer.core.source.outline import outline_of
from traceminer.core.source.syntax import is_python
from traceminer.diagnose.code import (
    activation_approximation,
    binding_not_declared,
    code_fence,
    cuda_in_host_code,
    duplicate_module,
    fallback,
    fence_in_extension,
    ignored_parameter,
    kernel_not_used,
    late_syntax_error,
    layernorm_axis,
    load_inline_arguments,
    missing_include,
    missing_model_class,
    no_module_definition,
    syntax_error,
    tampering,
    triton_range,
    wrapper_only,
)
from traceminer.diagnose.code.subject import Subject, Suspicion

__all__ = ["check_code"]

MAX_EVIDENCE = 400

# These read the text as it was sent.
TEXT_RULES = (code_fence, syntax_error)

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
    kernel_not_used,
    wrapper_only,
    fallback,
    layernorm_axis,
    ignored_parameter,
    activation_approximation,
)


def check_code(kernel: Kernel, reference: str | None) -> list[Finding]:
    """What the rules suspect of a kernel, at most once each. The findings are the caller's own."""
    return [
        Finding(
            category=suspicion.category,
            basis="code",
            evidence=suspicion.evidence[:MAX_EVIDENCE],
            cause=suspicion.cause,
            rule=rule,
            line=suspicion.line,
            kernel_id=kernel.kernel_id,
        )
        for rule, suspicion in _suspicions(kernel, reference)
    ]


@lru_cache(maxsize=256)
def _suspicions(kernel: Kernel, reference: str | None) -> tuple[tuple[str, Suspicion], ...]:
    sent = kernel.restored_code
    if sent is None:  # the log's damage is not the agent's
        return ()
    found = [(rule, rule.check(sent)) for rule in TEXT_RULES]
    code = _in_place(kernel.repaired_code, sent) if kernel.repaired_code else sent
    if is_python(code) and (outline := outline_of(code)):
        subject = Subject(code, outline, reference)
        found += [(rule, rule.check(subject)) for rule in RULES]
    keeps_lines = kernel.repaired_code is None or kernel.repaired_code.strip() in sent
    return tuple(
        (
            f"code.{rule.__name__.rpartition('.')[2]}",
            suspicion if keeps_lines or rule in TEXT_RULES else suspicion._replace(line=None),
        )
        for rule, suspicion in found
        if suspicion
    )


def _in_place(mended: str, sent: str) -> str:
    """The mended source, moved down so that its lines keep the numbers that they were sent with."""
    return "\n" * sent.count("\n", 0, max(sent.find(mended), 0)) + mended
