"""A `ModelNew` whose `forward` can't reach any custom kernel."""

from __future__ import annotations

from traceminer.diagnose.code.reach import BUILDERS
from traceminer.diagnose.code.subject import Subject, Suspicion

_OTHER_COMPILERS = (
    *("jiterator", "_compile_kernel", "compile_shader", "AsyncCompile"),
    *("triton.jit(", "triton.compile", "gluon"),
)


def check(subject: Subject) -> Suspicion | None:
    reach, outline = subject.reach, subject.outline
    if reach.forward is None or "ModelNew" in outline.stores or reach.runs_kernel:
        return None
    if reach.is_opaque or reach.reaches(reach.launchers):
        return None
    if "*" in reach.foreign or reach.reaches(reach.foreign):
        return None
    if any(compiler in subject.code for compiler in _OTHER_COMPILERS):
        return None
    if "*" in outline.imports and not outline.names.isdisjoint(BUILDERS):
        return None
    line = reach.forward.lineno
    if reach.launchers:
        built = "Triton kernel" if reach.triton_kernels else "extension"
        evidence = f"ModelNew.forward never calls the {built} that the source defines."
        return Suspicion("kernel_not_used", "never_called", evidence, line)
    if any(word in subject.native_text for word in ("__global__", "#include", "torch::Tensor")):
        evidence = "The source holds C++ or CUDA as text, but nothing builds it."
        return Suspicion("kernel_not_used", "never_built", evidence, line)
    evidence = "The source has no custom kernel: ModelNew.forward can only run PyTorch."
    return Suspicion("kernel_not_used", "no_custom_kernel", evidence, line)
