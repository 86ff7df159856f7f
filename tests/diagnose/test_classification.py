import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traceminer.core.taxonomy import CATEGORIES
from traceminer.diagnose import classify

# Category/cause/blame, then the output. A blame left out is the agent's.
OUTPUTS = """
wrong_values/  All close: False
wrong_values/  allclose(atol=1e-4): False
wrong_values/  Loading extension module scale...\\nFalse
compile_error/missing_include  a/cuda.cu(8): error: namespace "at::cuda" has no member "CUDAGuard"
compile_error/no_such_member  cuda.cu(8): error: namespace "at::cuda" has no member "launchAll"
compile_error/undefined_identifier  k.hip:3:5: error: use of undeclared identifier 'lane'
compile_error/header_not_found/unknown  k.cu:2:10: fatal error: cute/tensor.hpp: No such file or directory
compile_error/duplicate_module  main.cpp:9:1: error: redefinition of 'PyObject* PyInit_ext()'
compile_error/shared_memory_limit  ptxas error : Entry function 'k' uses too much shared data (0x1)
compile_error/bad_flag  nvcc fatal   : Unknown option '--quick'
compile_error/unsupported_architecture/unknown  nvcc fatal : Unsupported gpu architecture 'sm_3'
compile_error/no_diagnostic  RuntimeError: Error building extension 'ext'
compile_error/library_not_built/unknown  ImportError: /c/ext/ext_v2.so: cannot open shared object
compile_error/triton_power_of_two  ValueError: arange's range must be a power of 2
compile_error/triton_constexpr  ValueError: arange's arguments must be of type tl.constexpr
compile_error/shared_memory_limit  OutOfResources: out of resource: shared memory, Required: 9
environment_error/lock_contention/harness  Timed out waiting for the build lock
environment_error/lock_contention/harness  Timeout: The file lock '/g.lock' could not be acquired.
provider_error/rate_limit/environment  ResourceExhausted: 429 Resource has been exhausted
timeout/time_limit/unknown  The run exceeded the time limit of 120s
reference_error/reference_raised/harness  Reference model failed: RuntimeError: bad shape
environment_error/worker_failed/harness  ConnectionRefusedError: [Errno 111] Connection refused
environment_error/missing_tool/environment  /usr/bin/ld: cannot find -lcuda: No such file
no_submission/no_kernel_generated/unknown  Generated code is None
data_race/  ========= Error: Race reported between Write access at k+0x10
tool_misuse/bad_arguments  Missing required argument: kernel_code
tool_misuse/bad_arguments  Invalid JSON in tool arguments: Expecting ',' delimiter
link_error/undefined_symbol  ImportError: /c/ext/ext.so: undefined symbol: _Z3runv
link_error/no_module_definition  ImportError: dynamic module does not define module export function
load_error/missing_module  ModuleNotFoundError: No module named 'my_kernels'
load_error/undefined_name  compilation_error: name 'nn' is not defined
load_error/constructor_signature  TypeError: ModelNew.__init__() takes 1 positional argument but 3
missing_model_class/  AttributeError: module 'k' has no attribute 'ModelNew'
illegal_memory_access/illegal_address  submit_kernel FAILED: kernel did not compile.\\nCUDA error: an illegal memory access was encountered
illegal_memory_access/illegal_address  Memory access fault by GPU node-2 on address 0x7f
launch_error/too_many_resources  RuntimeError: CUDA error: too many resources requested for launch
launch_error/invalid_argument  RuntimeError: Triton Error [CUDA]: invalid argument
dtype_mismatch/unexpected_dtype  RuntimeError: expected scalar type Long but found Int
dtype_mismatch/unexpected_dtype  RuntimeError: Input type (float) and bias type (c10::Half) should be the same
dtype_mismatch/unexpected_dtype  runtime_error: x must be float32
dtype_mismatch/unexpected_dtype  runtime_error: Float did not match Half
runtime_exception/device_mismatch  runtime_error: x must be a CUDA tensor
runtime_exception/library_error  RuntimeError: CUDA error: CUBLAS_STATUS_INVALID_VALUE when calling `f`
runtime_exception/device_assert  RuntimeError: CUDA error: device-side assert triggered
runtime_exception/crash  bash: line 1: 77 Segmentation fault (core dumped) python t.py
runtime_exception/  ZeroDivisionError: division by zero
runtime_exception/  runtime_error: only square kernels work here
runtime_exception/missing_key  started at 12:30:45\\ntimeout = 30\\nKeyError: 'weight'
runtime_exception/assertion  AssertionError: stride must be 1
timeout/time_limit/unknown  Command timed out after 2m 0s
timeout/time_limit/unknown  subprocess.TimeoutExpired: Command 'python t.py' timed out after 9 seconds
wrong_shape/  AssertionError: The values for attribute 'shape' do not match: [2] != [3].
wrong_values/  E   AssertionError: Tensor-likes are not close!\\nE   Greatest absolute difference: 0.5 at
wrong_values/  >   assert torch.allclose(a, b)\\nE   assert False\\nE    +  where False = <built-in method allclose>()
wrong_values/  Traceback (most recent call last):\\n  File "t.py", line 3, in <module>\\n    assert torch.allclose(a, b)\\nAssertionError
wrong_values/small_difference/unknown  correctness: False, max diff 3.1e-04
wrong_values/  >   assert (a - b).abs().max() < 1e-3\\nE   assert tensor(0.5) < 0.001\\nt.py:9: AssertionError
runtime_exception/  RuntimeError: cuLaunchKernel gave error code 400
wrong_values/  3  INCORRECT_NUMERICAL  -  -
non_finite_output/  Output mismatch\\nmax_difference: ['0.5', 'nan']
non_finite_output/  Tensor-likes are not close!\\nGreatest absolute difference: inf at index (0,)
policy_violation/empty_body  static_check FAILED:\\n  ERROR: Contains 'pass' statement (inheritance bypass)
policy_violation/  static_check FAILED: strict violations found.\\n  ERROR: new\\n  WARNING: Uses torch computation op: torch.mm
tool_misuse/unknown_tool  Unknown tool 'run_kernel'. Available tools: submit_kernel.
tool_misuse/bad_arguments  TypeError: execute() missing 1 required positional argument: 'kernel_code'
tool_misuse/bad_command  python3: can't open file '/w/tset.py': [Errno 2] No such file or directory
environment_error/abi_mismatch/environment  ImportError: libstdc++.so.6: version `GLIBCXX_3.4.32' not found
environment_error/wrong_architecture/environment  RuntimeError: CUDA error: no kernel image is available
environment_error/missing_tool/environment  [1/2] nvcc -c k.cu\\n/bin/sh: 1: nvcc: not found\\nRuntimeError: Error building extension 'e'
environment_error/missing_tool/environment  p.h:9:10: fatal error: Python.h: No such file or directory
environment_error/compiler_killed/environment  g++: fatal error: Killed signal terminated program cc1plus
environment_error/file_system/environment  k.cpp:9:1: fatal error: error writing to x.s: No space left on device
environment_error/no_result/unknown  run_correctness FAILED: persistent build/lock contention after retries.
environment_error/worker_failed/harness  submit_kernel FAILED: eval server did not respond within 60s
reference_error/reference_raised/harness  eval_kernel_against_ref raised: RuntimeError: bad groups
reference_error/reference_raised/harness  NameError: name 'popcorn_pri' is not defined
load_error/undefined_name  kernel did not compile.\\neval_kernel_against_ref raised: NameError: name 'F' is not defined
provider_error/authentication/environment  unexpected status 401 Unauthorized: no key
provider_error/billing/environment  Error code: 429 - You exceeded your current quota
provider_error/rate_limit/environment  RateLimitError: Error code: 429 - slow down
provider_error/context_length/environment  API Error: 400 prompt is too long
load_error/  submit_kernel FAILED: kernel did not compile.\\nonly square kernels work here
compile_error/no_diagnostic/unknown  evaluate FAILED: kernel did not compile.
unclassified//unknown  evaluate FAILED: kernel did not compile.\\nerror: the queue was drained
load_error/no_diagnostic  compile_kernel FAILED: NameError.\\nx.py:1: UserWarning: unset
load_error/undefined_name  {'ok': False, 'data': {'compilation_error': "name 'x' is not defined"}}
timeout/profiler_timeout/unknown  stdout tail: {"error": "ncu timed out"}\\nOSError: [Errno 39] x
environment_error/abi_mismatch/environment  ImportError: /v/libtorch_cuda.so: undefined symbol: ncclRun
link_error/undefined_symbol  ImportError: /c/flash_attn_bwd.so: undefined symbol: _Z3runv
link_error/undefined_symbol  OSError: /w/libcustom.so: undefined symbol: launch
load_error/library_not_found/unknown  OSError: libcuda_ops.so: cannot open shared object file
wrong_values/  i.py:3: UserWarning: no images: /v/image.so: undefined symbol: _Z1f\\nOutput mismatch
environment_error/toolchain_mismatch/environment  RuntimeError: Triton Error [CUDA]: device kernel image is invalid
environment_error/toolchain_mismatch/environment  /i/std_function.h:4:1: error: parameter packs not expanded with '...':
compile_error/unsupported_architecture/unknown  ptxas fatal : Value 'sm_120' is not defined for option 'gpu-name'
wrong_values/  Comparison against the reference failed: max diff 0.52
wrong_values/  Output has NaN: False\\nOutput has Inf: False\\nFAIL: outputs do not match
non_finite_output/  Output has NaN: False\\nOutput has Inf: True\\nFAIL: outputs do not match
wrong_values/  No NaNs detected\\nResults differ, max error 0.3
wrong_values/  Compiled: True\\nTimed out: False\\nCompilation error: None\\nCorrect: False
compile_error/no_diagnostic  compiled=False correct=False
timeout/time_limit/unknown  Trial 0 timed out
unclassified//unknown  case 1: max diff 1e-7 PASS\\nspeed-up 0.4, wanted 1.0
wrong_values/  $ pytest\\n    def test_k():\\n        assert y.shape == r.shape, "Output shape mismatch"\\n>       assert torch.allclose(y, r)\\nE       AssertionError
runtime_exception/  File "t.py", line 9, in <module>\\n    output = model(*inputs)\\n  File "k.py", line 4, in forward\\n    f(x)\\nValueError: bad k
compile_error/cpp_syntax  k.cu(9): error: expected a ";"\\n\\nk.cu(12): error: identifier "n" is undefined
compile_error/undefined_identifier  k.cu(9): error: identifier "n" is undefined\\n    CHECK(n, "unknown option");
runtime_exception/  RuntimeError: no kernel found for head_dim=96
runtime_exception/  RuntimeError: weight shape mismatch: expected 3 dims
dtype_mismatch/unexpected_dtype  RuntimeError: x must be float32, got Half
dtype_mismatch/unexpected_dtype  AssertionError: operands must be same dtype
dtype_mismatch/unsupported_dtype  RuntimeError: Only float32 is supported
unclassified//unknown  the moon is in the wrong phase
"""  # noqa: E501


@pytest.mark.parametrize("row", OUTPUTS.strip().splitlines())
def test_output_is_classified(row):
    expected, text = row.split("  ", 1)
    category, cause, blame = [*expected.split("/"), "agent"][:3]
    found = classify(text.replace("\\n", "\n"))
    assert (found.category, found.cause, found.blame) == (category, cause or None, blame)


def output_of(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode != 0
    return done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("__global__ void k() {}", "cuda_in_host_code"),
        ("void k(int); void f() { k<<<1, 1>>>(1); }", "cuda_in_host_code"),
        ("#include <cutlass/nothing.h>", "header_not_found"),
        ("int f() { return lane; }", "undefined_identifier"),
        ("float f() { return FLT_MAX; }", "missing_include"),
        (
            'struct M { void def(...); } m;\nvoid f() {\nm.def("run", run);\n}',
            "binding_not_declared",
        ),
        ("void g(int*); void g(char*); void f() { g(1.0); }", "no_matching_overload"),
        ("int f() { return 1 }", "cpp_syntax"),
        ("void g(); int main() { g(); }", "undefined_symbol"),
    ],
)
def test_real_compiler_output(tmp_path, source, cause):
    (tmp_path / "main.cpp").write_text(source + "\n")
    assert classify(output_of(["c++", "main.cpp"], tmp_path)).cause == cause


@pytest.mark.parametrize(
    ("source", "category", "line"),
    [
        ("x = 1\n```\n", "code_fence", None),
        ("x = 1\ndef f(:\n", "syntax_error", 2),
        ("class M:\n  def __init__(self):\n    self.w = nn.Linear()\nM()", "load_error", 3),
        ("def forward():\n  return 'timed out' + 1\nforward()", "runtime_exception", 2),
        ("try:\n  import nowhere\nexcept ImportError:\n  [][0]", "runtime_exception", 4),
    ],
)
def test_real_tracebacks(tmp_path, source, category, line):
    (tmp_path / "k.py").write_text(source)
    found = classify(output_of([sys.executable, "k.py"], tmp_path), code=source)
    assert found.category == category
    assert line is None or found.line == line


def test_first_diagnostic_is_found_in_pages_of_output():
    noise = "[1/3] nvcc -Werror -c cuda.cu\ncuda.cu(3): warning #177-D: unused: error\n" * 20_000
    first = 'cuda.cu(7): error: expected a ";"'
    later = 'cuda.cu(9): error: identifier "n" is undefined\n'
    text = f"Error building extension 'e'\n{noise}\x1b[1m/a/b/{first}\x1b[0m\n{later}{noise}"
    assert classify(text).evidence == first


def test_output_printed_as_json_is_read():
    text = '{"log": "[1/2] nvcc -c\\n/t/cuda.cu(7): error: identifier \\"n\\" is undefined\\n"}'
    assert classify(text).evidence == 'cuda.cu(7): error: identifier "n" is undefined'


def test_triton_reason_is_under_the_echoed_source():
    echo = "runtime_error: at 3:4:\ndef k(x, N: tl.constexpr):\n    break\n    ^\n"
    found = classify(echo + "unsupported AST node type: Break")
    assert (found.category, found.cause) == ("compile_error", "triton_unsupported")
    assert classify(echo).cause == "no_diagnostic"


@pytest.mark.parametrize(
    ("asked", "own", "frame", "cause", "blame"),
    [
        (900, 70, "", "oversized_allocation", "agent"),
        (12, 5, "y = model_new(*inputs)", "shared_gpu", "environment"),
        (12, 70, "y = model_new(*inputs)", "process_filled_gpu", "agent"),
        (12, 70, "if not torch.allclose(", "harness_allocation", "harness"),
        (12, 70, "", "process_filled_gpu", "unknown"),
    ],
)
def test_who_ran_out_of_memory(asked, own, frame, cause, blame):
    trace = f'  File "e.py", line 1, in run_and_check_correctness\n    {frame}\n' if frame else ""
    found = classify(
        f"{trace}torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {asked} GiB. GPU 0 "
        f"has a total capacity of 80 GiB of which 9 GiB is free, this process has {own} GiB in use"
    )
    assert (found.category, found.cause, found.blame) == ("out_of_memory", cause, blame)


@pytest.mark.parametrize(
    ("frame", "category"),
    [("output = model(*inputs)", "reference_error"), ("y = model_new(x)", "runtime_exception")],
)
def test_traceback_says_whose_code_raised(frame, category):
    trace = f'  File "e.py", line 1, in run_and_check_correctness\n    {frame}\nValueError: bad k'
    assert classify(trace).category == category


def test_empty_output_says_so():
    found = classify("")
    assert (found.cause, found.blame) == ("no_diagnostic", "unknown")
    assert "no diagnostic" in found.evidence


FRAGMENTS = [row.split("  ", 1)[1].replace("\\n", "\n") for row in OUTPUTS.strip().splitlines()]


@given(st.lists(st.sampled_from([*FRAGMENTS, "\n", "at 1:2:\n", "^"]) | st.text(), max_size=6))
def test_any_text_gets_a_category_evidence_and_signature(pieces):
    found = classify("".join(pieces), code="x = 1\n")
    assert found.category in CATEGORIES
    assert found.evidence
    assert found.signature
