"""An entry point that can't reach any custom kernel."""

from __future__ import annotations

from traceminer.diagnose.code.parsed_kernel import ParsedKernel, Suspicion
from traceminer.diagnose.code.reach import BUILDERS

_OTHER_COMPILERS = (
    *("jiterator", "_compile_kernel", "compile_shader", "AsyncCompile"),
    *("triton.jit(", "triton.compile", "gluon"),
)


def check(kernel: ParsedKernel) -> Suspicion | None:
    reach, outline = kernel.reach, kernel.outline
    if reach.forward is None or kernel.entry in outline.stores or reach.runs_kernel:
        return None
    if reach.is_opaque or reach.reaches(reach.launchers):
        return None
    if "*" in reach.foreign or reach.reaches(reach.foreign):
        return None
    if any(compiler in kernel.code for compiler in _OTHER_COMPILERS):
        return None
    if "*" in outline.imports and not outline.names.isdisjoint(BUILDERS):
        return None
    line = reach.forward.lineno
    if reach.launchers:
        built = "Triton kernel" if reach.triton_kernels else "extension"
        evidence = f"{reach.label} never calls the {built} that the source defines."
        return Suspicion("kernel_not_used", "never_called", evidence, line)
    if any(word in kernel.native_text for word in ("__global__", "#include", "torch::Tensor")):
        evidence = "The source holds C++ or CUDA as text, but nothing builds it."
        return Suspicion("kernel_not_used", "never_built", evidence, line)
    evidence = f"The source has no custom kernel: {reach.label} can only run PyTorch."
    return Suspicion("kernel_not_used", "no_custom_kernel", evidence, line)
