import pytest

from traceminer.core.source.traits import traits_of
from traceminer.worker import faults, sanitizer_report

MODEL = "class ModelNew:\n    def forward(self, x):\n        return x\n"


@pytest.mark.parametrize(
    ("code", "category", "line"),
    [
        (MODEL + "```\n", "code_fence", 4),
        ("Here's the kernel:\n```python\n" + MODEL + "```\nDone.", "code_fence", 1),
        (MODEL + 'source = """\n__global__ void f(', "truncated_code", 4),
        (MODEL + "y = f(1,\n", "truncated_code", 4),
        ("class ModelNew:\n    def forward(self):\n", "truncated_code", 2),
        ("y = f(1\n" + MODEL, "syntax_error", 1),
        ('"""\n```\n"""\n' + MODEL + "y = = 1\n", "syntax_error", 7),
        (MODEL + "return 1\n", "syntax_error", 4),
        ("class Model: ...\n", "missing_model_class", None),
    ],
)
def test_why_a_source_does_not_parse(code, category, line):
    result = faults.source_fault(code, "ModelNew").result
    assert (result.category, result.line) == (category, line)


def test_kernels_are_found_by_name():
    cuda = "__global__ void __launch_bounds__(64, 2) a(int n); template <int N> __global__ void b ("
    code = f"import triton\ns = {cuda!r}\n@triton.jit\ndef c(x): tl.load(x)\n"
    traits = traits_of(code)
    assert (traits.kernels, traits.other_launcher) == (("a", "b", "c"), False)


@pytest.mark.parametrize(
    ("message", "verdict", "category"),
    [
        (
            "CUDA error: an illegal memory access was encountered",
            "runtime_error",
            "illegal_memory_access",
        ),
        (
            "CUDA error: operation not supported on global/shared address space",
            "runtime_error",
            "illegal_memory_access",
        ),
        ("CUDA error: invalid configuration argument", "runtime_error", "launch_error"),
        ("CUDA out of memory. Tried to allocate 8.00 GiB.", "inconclusive", "out_of_memory"),
        ("CUDA out of memory. Tried to allocate 4096.00 GiB.", "runtime_error", "out_of_memory"),
        ("CUDA error: invalid device ordinal", "inconclusive", "environment_error"),
        ("CUDA error: no kernel image is available", "inconclusive", "environment_error"),
        (
            "Error building extension 'a': x\na.cu:1:10: fatal error: cutlass/gemm.h: No such file",
            "inconclusive",
            "compile_error",
        ),
        (
            "Error building extension 'a': x\na.cu:1:10: fatal error: made_up.h: No such file",
            "compile_error",
            "compile_error",
        ),
        (
            "Error building extension 'a': x\n/usr/bin/ld: multiple definition of `f'",
            "compile_error",
            "link_error",
        ),
    ],
)
def test_the_machines_trouble_is_not_the_kernels(message, verdict, category):
    raised = faults.Raised("RuntimeError", message, f"RuntimeError: {message}", None)
    result = faults.kernel_fault(raised, "call", "", plenty=80 << 30).result
    assert (result.verdict, result.category) == (verdict, category)


REPORT = """\
========= COMPUTE-SANITIZER
the kernel's own print: Invalid __global__ write
========= Invalid __global__ read of size 4 bytes
=========     at void at::native::reduce_kernel<512>(float *)+0x70
=========
========= Warning: Race reported between Read access at sum(float *)+0x1a0
=========     and Write access at sum(float *)+0x1d0 [248 hazards]
========= Error: Race reported between Write access at flag(int *)+0x20
=========     and Write access at flag(int *)+0x20 [3 hazards]
========= Error: Race reported between Write access at softmax(float *)+0x90
=========     and Read access at softmax(float *)+0x60 [284 hazards]
========= Invalid __global__ write of size 4 bytes
=========     at relu(float *, at::PackedTensorAccessor32<float>)+0x150
========= ERROR SUMMARY: 2 errors
"""


def test_only_sure_findings_in_the_kernels_own_code_count():
    errors, warnings = sanitizer_report.findings(REPORT)
    assert ["softmax" in errors[0], "relu" in errors[1], len(errors)] == [True, True, 2]
    assert ["sum" in warnings[0], "flag" in warnings[1], len(warnings)] == [True, True, 2]
    assert sanitizer_report.failure(REPORT) is None
    assert sanitizer_report.failure("========= Error: Device not supported.\n")
