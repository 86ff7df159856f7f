"""An error gets the same category, cause and blame from a log and from a re-run."""

import pytest

from tests.worker.sources import DOUBLE, kernel
from traceminer.core.model import ToolCall, Transcript
from traceminer.core.taxonomy import CATEGORIES
from traceminer.diagnose import RuleSet, diagnose
from traceminer.kernels import extract

BUILD = "RuntimeError: Error building extension 'e': \n"
RAISED_IN_CALL = [
    "RuntimeError: Found dtype Double but expected Float",
    "RuntimeError: expected scalar type Half but found Float",
    "RuntimeError: \"fused\" not implemented for 'BFloat16'",
    "RuntimeError: CUDA error: invalid device function",
    "RuntimeError: CUDA error: no kernel image is available for execution on the device",
    "RuntimeError: CUDA error: an illegal memory access was encountered",
    "RuntimeError: CUDA error: misaligned address",
    "RuntimeError: CUDA error: unspecified launch failure",
    "RuntimeError: CUDA error: device-side assert triggered",
    "RuntimeError: CUDA error: invalid configuration argument",
    "RuntimeError: CUDA error: too many resources requested for launch",
    "RuntimeError: CUDA error: invalid device ordinal",
    "RuntimeError: CUDA error: CUBLAS_STATUS_INVALID_VALUE when calling `cublasSgemm`",
    "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB",
    "RuntimeError: out of resource: shared memory, Required: 262144, Hardware limit: 232448",
    "RuntimeError: Expected all tensors to be on the same device, but found cuda:0 and cpu!",
    "RuntimeError: mat1 and mat2 shapes cannot be multiplied (4x8 and 6x2)",
    "RuntimeError: x must be contiguous",
    "RuntimeError: Found no NVIDIA driver on your system",
    "ValueError: arange's range must be a power of 2",
    "TypeError: fused(): incompatible function arguments.",
    "AttributeError: 'ModelNew' object has no attribute 'weight'",
    "AssertionError: the kernel takes only square inputs",
    "OSError: [Errno 28] No space left on device",
    "FileNotFoundError: [Errno 2] No such file or directory: 'kernel.cu'",
]
RAISED_IN_IMPORT = [
    "NameError: name 'load_inline' is not defined",
    "ModuleNotFoundError: No module named 'flash_attn'",
    "ImportError: /tmp/ext/ext.so: undefined symbol: _Z5fusedN2at6TensorE",
    "ImportError: libstdc++.so.6: version `GLIBCXX_3.4.32' not found",
    "TypeError: load_inline() got an unexpected keyword argument 'cuda_source'",
    "OSError: CUDA_HOME environment variable is not set.",
    BUILD + 'cuda.cu(9): error: identifier "tid" is undefined',
    BUILD + "main.cpp:3:9: error: 'cudaStream_t' has not been declared",
    BUILD + "ptxas error   : Entry function 'k' uses too much shared data",
    BUILD + "nvcc fatal   : Unsupported gpu architecture 'compute_120'",
    BUILD + "cuda.cu:2:10: fatal error: cute/tensor.hpp: No such file or directory",
    BUILD + "/usr/bin/ld: multiple definition of `PyInit_e'",
]
WHOLE = kernel("F.relu(torch.add(x, x))", top='SOURCE = """\nvoid f() {}\n"""\n')
SOURCES = [
    *(WHOLE[:end] for end in (WHOLE.index("void"), WHOLE.index("Module)"), -4, -9, -13)),
    WHOLE + "```\n",
    f"Here is the kernel:\n```python\n{WHOLE}```\nIt is faster.",
    f"I wrote the kernel below.\n{WHOLE}",
    WHOLE.replace("x))", "x)") + "\ndef helper():\n    return 1\n",
    WHOLE + "return 1\n",
    WHOLE.replace("ModelNew", "FastModel"),
]


def from_log(code, output, compiled):
    call = ToolCall(
        "evaluate", result=output, ok=False, purpose="submit", code=code, compiled=compiled
    )
    transcript = Transcript(calls=[call])
    findings = diagnose(transcript, extract(transcript), DOUBLE, RuleSet.parse(None)).findings
    (failure,) = (finding for finding in findings if finding.is_failure)
    return failure.category, failure.cause, failure.blame


def from_rerun(check, code):
    result = check(code, DOUBLE, protocol="replay")
    blame = result.blame or CATEGORIES[result.category].blame
    assert blame == "agent" or result.verdict == "inconclusive"
    return result.category, result.cause, blame


@pytest.mark.parametrize("error", RAISED_IN_CALL + RAISED_IN_IMPORT, ids=lambda error: error[-40:])
def test_an_exception(check, error):
    kind, _, message = error.partition(": ")
    statement, in_call = f"raise {kind}({message!r})\n", error in RAISED_IN_CALL
    code = kernel(f"{statement}return x") if in_call else kernel("x", top=statement)
    assert from_rerun(check, code) == from_log(code, error, in_call)


@pytest.mark.parametrize("code", SOURCES, ids=range(len(SOURCES)))
def test_a_source_that_does_not_load(check, code):
    logged = "Syntax error in custom generated code or ModelNew not found"
    assert from_rerun(check, code) == from_log(code, logged, False)


def test_a_crash(check):
    code = kernel("ctypes.string_at(8)", top="import ctypes\n")
    assert from_rerun(check, code) == from_log(code, "Segmentation fault (core dumped)", True)
