# ruff: noqa: E501
import pytest

from tests.diagnose.transcripts import UNPARSED, call, failures, kernel, mismatch, transcript
from traceminer.core.model import KernelFile, Message
from traceminer.core.source.faults import parse_fault, slip_fault
from traceminer.diagnose import classify

SHAPES = "Output shape mismatch: Expected torch.Size({}), got torch.Size({})"
FIGURES = "Output mismatch\nmax_difference: ['{}']\navg_difference: ['{}']\n"
FRAME = 'Traceback (most recent call last):\n  File "{}", line 3, in f\n    g(x)\n'
FLOAT_INDICES = (
    "Expected tensor for argument #1 'indices' to have one of the following scalar types: Long, "
    "Int; but got torch.cuda.FloatTensor instead (while checking arguments for embedding)"
)
RE_RAISED = (
    f"KeyError: 'tile'\n{FRAME.format('e.py')}NameError: name 'n' is not defined\n\n"
    f"During handling of the above exception, another exception occurred:\n\n"
    f"{FRAME.format('k.py')}KeyError: 'tile'"
)
COMPLEX_TENSOR = """Traceback (most recent call last):
  File "/v/triton/_utils.py", line 105, in canonicalize_dtype
    return type_canonicalisation_dict[dtype_str]
KeyError: 'complex64'"""
INVALID = "ValidationError: 1 validation error for Solution\nspec\n  Value error, no such language [type=value_error]"
WRAPPED = (
    '/tmp/build/of/the/solution/kernel.cu(9): error: namespace "at::cuda" has no \n'
    'member "getCurrentCUDAStream"\n    auto s = at::cuda::getCurrentCUDAStream();\n       ^\n'
) * 3


def workloads(*statuses):
    lines = (f"workload {index}: {status}" for index, status in enumerate(statuses))
    return "\n".join([f"evaluate FAILED on {len(statuses)} of 3 workloads.", *lines])


@pytest.mark.parametrize(
    ("text", "cause", "blame", "words"),
    [
        (FIGURES.format(0.0004, 0.00002), "small_difference", "unknown", "at most 0.0004"),
        ("FAIL: max_abs_diff=0.012 (atol=0.01)", "small_difference", "unknown", "0.012"),
        ("FAIL: max_abs_diff=0.09 (atol=0.01)", None, "agent", "0.09"),
        (FIGURES.format(4.2, 1.1), "widespread_difference", "agent", "4.2, mean 1.1"),
        (FIGURES.format(102, 0.18), "localized_difference", "agent", "102, mean 0.18"),
        (FIGURES.format(0.5, 0.5), "uniform_difference", "agent", "about 0.5"),
        (FIGURES.format(3e30, 1e25), "huge_difference", "agent", "3e+30"),
        (FIGURES.format(2, 1) + "correctness_trials: (3 / 5)", "some_trials_pass", "agent", "3 of 5"),
        ("Mismatched elements: 32 / 4096 (0.8%)", "localized_difference", "agent", "32 of"),
        (SHAPES.format([8, 126], [8, 128]), "wrong_size", "agent", "axis 1"),
        (SHAPES.format([], [1]), "not_reshaped", "agent", "[1] where the reference has []"),
        (SHAPES.format([4, 8], [8, 4]), "swapped_axes", "agent", "another order"),
        (SHAPES.format([4, 8], [4]), "wrong_rank", "agent", "missing"),
        ('k.cu(7): error: identifier "FLT_MAX" is undefined', "missing_include", "agent", "<cfloat>"),
        (
            "ptxas error : Entry function 'k' uses too much shared data (0x11040 bytes, 0xc000 max)",
            "shared_memory_limit", "agent", "69,696 bytes of shared memory, and the limit is 49,152",
        ),
        ("ValueError: program_id axis must be 0, 1, or 2", "triton_grid_axis", "agent", "fourth"),
        ('k.cu(7): error: expected a ";"\n    int n = 1\n             ^', "cpp_syntax", "agent", "(in `int n = 1`)"),
        ("TypeError: conv(): incompatible function arguments.\nInvoked with: tensor([1.]), None", "none_for_tensor", "agent", "`conv`"),
        (RE_RAISED, "missing_key", "agent", "'tile'"),
        (FRAME.format("/v/triton/compiler/compiler.py"), "traceback_cut", "agent", "Triton"),
        ("a.py:2: UserWarning: no NumPy\n  cpu = f(error)", "no_diagnostic", "unknown", "no message"),
        ("error: /t/a.py:2: UserWarning: No module named 'numpy'\n  cpu = f()", "no_diagnostic", "unknown", "no message"),
        ("evaluate FAILED.\n" + FRAME.format("/v/triton/compiler/compiler.py"), "traceback_cut", "agent", "Triton"),
        ("error: the evaluator returned None", "no_result", "unknown", "never judged"),
        ("Compilation failed: No evaluation results", "never_run", "environment", "before it ran"),
        ("error: please contact support@modal.com (Error code: A1)", "service_error", "environment", "A1"),
        ("TIMEOUT: Worker failed to start within 30 seconds", "worker_failed", "harness", "30 seconds"),
        (workloads("INCORRECT_NUMERICAL"), "some_workloads_pass", "agent", "1 of 3 workloads"),
        (workloads(*["INCORRECT_NUMERICAL"] * 3), None, "agent", "none of 3 workloads"),
        (workloads("INCORRECT_NUMERICAL", "INVALID_REFERENCE", "NO_TRACE"), None, "agent", "none of 3"),
        (workloads("COMPILE_ERROR") + "\nCompilation succeeded", "no_diagnostic", "unknown", "It compiled"),
        (COMPLEX_TENSOR, "unsupported_dtype", "agent", "`complex64` tensor"),
        (workloads("RUNTIME_ERROR", "INVALID_REFERENCE", "NO_TRACE"), "no_diagnostic", "agent", "3 of 3"),
        (workloads("INVALID_REFERENCE", "RUNTIME_ERROR"), "reference_raised", "harness", "workload 0"),
        (workloads("NO_TRACE"), "no_result", "unknown", "workload 0"),
        (INVALID, "invalid_solution", "agent", '"no such language"'),
        (WRAPPED, "missing_include", "agent", "<ATen/cuda/CUDAContext.h> (in `auto s ="),
        ("workspace billing cycle spend limit reached", "compute_quota", "environment", "limit"),
        (f"other_error: error: {FLOAT_INDICES}", "inputs_cast", "harness", "cast"),
    ],
)  # fmt: skip
def test_the_cause_and_its_sentence_come_from_the_figures(text, cause, blame, words):
    found = classify(text)
    assert (found.cause, found.blame) == (cause, blame)
    assert words in found.explanation


def test_the_sentence_quotes_the_line_at_fault():
    trace = 'File "k.py", line 7, in scale\n    tl.store(x, tl.load(x) * 0)\n'
    (failure,) = failures(transcript(call("test", f"{trace}NameError: name 'tl' is not defined")))
    assert failure.explanation == (
        "`tl` is not defined where Python uses it (line 7: `tl.store(x, tl.load(x) * 0)`)."
    )


def test_a_spread_error_is_not_put_down_to_the_formula():
    # Weights that were drawn in another order give the same figures.
    assert classify(FIGURES.format(209, 11.27)).explanation == (
        "The error is spread over the output (largest error 209, mean 11.3), and the figures do not show why."
    )


@pytest.mark.parametrize(
    ("second", "cause", "words"),
    [(11.75, "widespread_difference", "mean 11.8 to 990"), (989, "uniform_difference", "about 990")],
)  # fmt: skip
def test_an_error_is_uniform_only_if_every_trial_shows_it(second, cause, words):
    found = classify(FIGURES.format(f"999', '{second + 9}", f"990', '{second}"))
    assert found.cause == cause
    assert words in found.explanation


def test_a_jitted_kernel_is_not_said_to_be_plain_python():
    error = "ValueError: Did you forget to add @triton.jit ? (`_semantic` argument must be provided"
    (failure,) = failures(transcript(call("test", error)))
    assert failure.explanation.startswith("Triton refused a call")
    assert "plain Python" not in failure.explanation


@pytest.mark.parametrize(
    "cpp", ["torch::Tensor fused(torch::Tensor x);", 'm.def("fused", [](Tensor x) { return x; });']
)
def test_a_cpp_function_called_by_its_bare_name_is_told_from_a_typo(cpp):
    code = f"source = '{cpp}'\n{kernel()}"
    errors = [f"NameError: name '{name}' is not defined" for name in ("fused", "fusd")]
    found = failures(transcript(*(call("test", error, code=code) for error in errors)))
    assert [failure.cause for failure in found] == ["unqualified_function", "undefined_name"]


def test_a_mismatch_quotes_a_diagnosis_that_no_rule_can_name():
    said = "The bug is that the causal mask starts one column late."
    (failure,) = failures(transcript(call("test", mismatch(3)), said, call("test", True, 1)))
    assert failure.explanation.endswith(f'the agent\'s own diagnosis: "{said[:-1]}".')


def test_the_logged_tolerance_decides_what_is_barely_over_it():
    blames = [
        failures(transcript(call("test", mismatch(0.015)), tolerance=tolerance))[0].blame
        for tolerance in (1e-2, 1e-4)
    ]
    assert blames == ["unknown", "agent"]


@pytest.mark.parametrize(
    ("ids", "cast", "blame"),
    [("x", "", "harness"), ("x", ".float()", "agent"), ("x.long()", "", "agent")],
)
def test_float_indices_are_the_harnesss_only_if_no_kernel_could_take_them(ids, cast, blame):
    failed = call("test", f"RuntimeError: {FLOAT_INDICES}", code=kernel().rstrip() + cast)
    reference = f"y = embedding({ids})\ndef get_inputs():\n    return [torch.randint(0, 9, (4,))]"
    assert failures(transcript(failed), reference=reference)[0].blame == blame


@pytest.mark.parametrize(("path", "blame"), [("<stdin>", "agent"), (None, "harness")])
def test_triton_without_a_file_is_the_fault_of_whoever_ran_it_so(path, blame):
    failed = call("test", "OSError: could not get source code", code_path=path)
    assert failures(transcript(failed))[0].blame == blame


def test_a_row_with_a_kernel_is_not_said_to_have_none():
    (failure,) = failures(transcript(call("submit", "Kernel not found for problem 3 sample 0")))
    assert (failure.cause, failure.blame) == ("kernel_not_found", "harness")
    unsent = transcript(expects_submission=True, files=[KernelFile(kernel())])
    assert failures(unsent)[0].cause == "never_submitted"


START = "import torch\nfrom torch import nn\n\n"
MUSING = "# Wait, the stride of the second operand must be checked once more before the launch.\n"
LOOPS = [
    START + "la-la " * 400,
    START + 'source = """\n' + "".join(f"float v{n} = x[i + {n}];\n" for n in range(400)),
    START + MUSING * 60,
    START + "class ModelNew(nn.Module):\n    def forward(self, x):\n        y = x\n" + MUSING * 60,
    kernel() + "```\n" + "I hope that this helps. Let me know if it does.\n" * 80,
    START + "x = ( мир 世界 سلام שלום 한국 ไทย",
]


@pytest.mark.parametrize("code", LOOPS, ids=range(len(LOOPS)))
def test_a_source_that_degenerates_is_named_so_whatever_else_is_wrong(code):
    assert (slip_fault(code) or parse_fault(code)).category == "degenerate_output"
    (failure,) = failures(transcript(call("submit", UNPARSED, code=code)))
    assert (failure.category, failure.blame) == ("degenerate_output", "agent")
    assert failure.explanation.startswith("The source ends in")


def test_a_table_or_a_short_unrolling_is_no_loop():
    assert slip_fault(START + "TABLE = [\n" + "0, " * 2000 + "]") is None
    unrolled = "".join(f"acc{n} += a[{n}] * b[{n}];\n" for n in range(8))
    assert parse_fault(f'{START}source = """\n{unrolled}').category == "truncated_code"


def test_a_response_that_loops_before_any_code_needs_no_higher_limit():
    built = transcript(Message("reasoning", MUSING * 60), expects_submission=True)
    built.turns[0].truncated = True
    (failure,) = failures(built)
    assert (failure.category, failure.cause) == ("degenerate_output", "repetition_loop")
