"""The built-in rules over tool output. In each table the first match wins."""

from traceminer.core.errors.rules import (
    compiler,
    machine,
    procedure,
    provider,
    python,
    results,
    runtime,
    triton,
)

_ANY_LINE = (
    machine.COMPUTE_QUOTA,
    *provider.RULES,
    *machine.RULES,
    *procedure.RULES,
    *triton.RULES,
    *runtime.RULES,
    *python.RULES,
    *results.RULES,
)

# By the kind of diagnostic. A fault of the machine can look like any of them, so it goes first.
BY_KIND = {
    "compiler": machine.RULES + compiler.RULES,
    "linker": machine.RULES + compiler.LINKER_RULES,
    "triton": machine.RULES + triton.RULES + triton.INSIDE_KERNEL_RULES,
    "exception": _ANY_LINE,
    "message": _ANY_LINE,
}

COMPARISONS = results.RULES
VERDICTS = results.VERDICT_RULES
SILENT_BUILD = python.SILENT_BUILD
PROVIDER = provider.RULES + provider.LOOSE_RULES
