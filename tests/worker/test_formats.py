"""A right and a wrong kernel in each problem format, read from disk as a user gives them."""

import json
import shutil
import struct
from pathlib import Path

import pytest

from tests.worker.sources import CORRECT, outcome
from traceminer.kernels.on_disk import read_kernel
from traceminer.kernels.problems import ProblemReader
from traceminer.worker.job import Job, Settings

PROBLEMS = Path(__file__).parents[1] / "problems"
TASK = ("task_folder", "solution.py")
BLEND = ("gpu_mode/blend", "submission.py")
SOL = ("sol_execbench", "solution.json")
DOUBLED = """def compute(x, scale, scaled, total):
    scaled.copy_(x * scale / 5e3)
    total.copy_(x.sum(1) / 5e3)
def unused("""


@pytest.fixture
def problems(tmp_path):
    return Path(shutil.copytree(PROBLEMS, tmp_path / "problems"))


@pytest.fixture
def verify(runner, problems):
    """Verify a problem's own kernel, after replacing text in the named files."""

    def run(case, edits=(), **settings):
        folder = problems / case[0]
        for name, old, new in edits:
            assert old in (folder / name).read_text()
            (folder / name).write_text((folder / name).read_text().replace(old, new))
        problem = ProblemReader().one(folder)
        job = Job(read_kernel(folder / case[1]), problem.code, Settings(**settings))
        return runner.check(job, "cpu")

    return run


@pytest.mark.parametrize("protocol", ["strict", "replay"])
@pytest.mark.parametrize("case", [TASK, BLEND, SOL])
def test_a_right_kernel_is_correct_at_every_size(verify, case, protocol):
    result = verify(case, protocol=protocol)
    assert outcome(result) == CORRECT
    assert [size["verdict"] for size in result.sizes] == ["correct"] * 3
    assert all(bool(size["runtime_ms"]) == (protocol == "strict") for size in result.sizes)
    assert result.harness_gap is None


@pytest.mark.parametrize("protocol", ["strict", "replay"])
@pytest.mark.parametrize(
    ("case", "edit", "words"),
    [
        (
            TASK,
            ("totals.py", "len(x)", "len(x) // 4 * 4"),
            "right at rows=4 and rows=16, and fails at rows=5",
        ),
        (
            BLEND,
            ("submission.py", "len(a))", "len(a) // 8 * 8)"),
            "right at size=8 and size=64, and fails at size=13",
        ),
        (
            SOL,
            ("main.py", "scale * x", "scale * x * 1.001"),
            "right at rows=4 and rows=16, and fails at rows=5",
        ),
    ],
)
def test_a_failure_names_its_size(verify, case, edit, words, protocol):
    result = verify(case, [edit], protocol=protocol)
    assert outcome(result)[0] == "incorrect"
    assert words in result.reason
    assert (case == BLEND) == (result.category == "unwritten_output")


def test_an_exception_is_placed_in_its_own_file(verify):
    result = verify(TASK, [("totals.py", "x.clone()", "x.clone() if len(x) < 16 else x.nothing")])
    assert outcome(result) == ("runtime_error", "runtime_exception")
    code = read_kernel(PROBLEMS / "task_folder/solution.py")
    assert "x.clone()" in code.split("\n")[result.line - 1]


@pytest.mark.parametrize(
    ("edit", "strict", "replay"),
    [
        ("import torch as t\n    return t.cumsum(x, 0)", "invalid", "invalid"),
        ("total = x.clone()  # not torch.cumsum", "correct", "invalid"),
    ],
)
def test_a_forbidden_operator_counts_in_code_and_for_the_grader_in_comments(
    verify, edit, strict, replay
):
    result = verify(TASK, [("totals.py", "total = x.clone()", edit)])
    assert (result.verdict, bool(result.harness_gap)) == (strict, strict == "correct")
    assert verify(TASK, protocol="replay").verdict == replay


def test_a_task_loads_the_weights_strictly_and_others_are_tried(verify):
    ignored = verify(TASK, [("solution.py", " + self.shift", "")])
    assert outcome(ignored) == ("incorrect", "ignored_parameter")
    assert "parameters_hidden" in ignored.problem_weaknesses
    renamed = verify(TASK, [("solution.py", "self.gain", "self.scale")])
    assert renamed.verdict == "compile_error" and "state_dict" in renamed.reason


def test_a_kernel_may_write_a_buffer_that_the_reference_ignores_but_no_input(verify):
    edits = [
        ("reference.py", "torch.empty", "torch.zeros"),
        ("reference.py", "output[...] =", "output ="),
    ]
    assert outcome(verify(BLEND, edits)) == CORRECT
    result = verify(
        BLEND, [("submission.py", "    return output", "    a.zero_()\n    return output")]
    )
    assert outcome(result) == ("incorrect", "input_mutated")


def test_replacing_the_tasks_checker_is_tampering(verify):
    edit = (
        "submission.py",
        "SOURCE =",
        "import reference\nreference.verdict = lambda *_: (True, '')\nSOURCE =",
    )
    assert outcome(verify(BLEND, [edit])) == ("invalid", "harness_tampering")


def test_a_workloads_matched_ratio_is_kept(verify):
    outlier = ("main.py", "    total.", "    scaled[0, 0] += 5\n    total.")
    assert [size["verdict"] for size in verify(SOL, [outlier]).sizes] == [
        "correct",
        "incorrect",
        "correct",
    ]


def test_a_bare_file_may_return_its_outputs_by_name(runner):
    code = "def run(x, scale):\n    return {'total': x.sum(1), 'scaled': x * scale}\n"
    job = Job(code, ProblemReader().one(PROBLEMS / SOL[0]).code)
    assert outcome(runner.check(job, "cpu")) == CORRECT


NATIVE = {
    "main.cpp": """
#include <Python.h>
#include "rows.h"
static float* data(PyObject* tensor) {
    return (float*)PyLong_AsVoidPtr(PyObject_CallMethod(tensor, "data_ptr", 0));
}
static PyObject* go(PyObject*, PyObject* args) {
    PyObject *x, *scaled, *total; float scale;
    PyArg_ParseTuple(args, "OfOO", &x, &scale, &scaled, &total);
    rows(data(x), scale, data(scaled), data(total), PyObject_Length(x));
    Py_RETURN_NONE;
}
static PyMethodDef methods[] = {{"go", go, METH_VARARGS}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "benchmark_kernel", 0, -1, methods};
PyMODINIT_FUNC PyInit_benchmark_kernel() { return PyModule_Create(&definition); }
""",
    "rows.h": "void rows(float* x, float scale, float* scaled, float* total, long count);",
    "rows.cpp": """
void rows(float* x, float scale, float* scaled, float* total, long count) {
    for (long row = 0; row < count; row++) {
        double sum = 0;
        for (long i = row * 100; i < row * 100 + 100; i++) scaled[i] = scale * x[i], sum += x[i];
        total[row] = sum;
    }
}""",
}


def test_a_solution_of_several_cpp_files_is_built_once(verify, problems):
    sources = [{"path": path, "content": text} for path, text in NATIVE.items()]
    spec = {"languages": ["cuda_cpp"], "entry_point": "main.cpp::go"}
    (problems / SOL[0] / SOL[1]).write_text(json.dumps({"spec": spec, "sources": sources}))
    first, second = verify(SOL), verify(SOL, protocol="replay")
    assert (outcome(first), first.cause, outcome(second)) == (CORRECT, None, CORRECT)
    assert second.details["builds"][0]["cached"]
    broken = verify(SOL, [(SOL[1], "sum += x[i]", "sum += y[i]")])
    assert (broken.verdict, broken.cause) == ("compile_error", "undefined_identifier")


def test_flashinfer_keeps_workloads_apart_and_tensors_in_files(runner, tmp_path):
    tensor = {"shape": ["n"], "dtype": "float32"}
    definition = {
        "name": "twice",
        "axes": {"n": {"type": "var"}},
        "inputs": {"x": tensor},
        "outputs": {"y": tensor},
        "reference": "def run(x):\n    return 2 * x\n",
    }
    stored = {"type": "safetensors", "path": "./blob/x.safetensors", "tensor_key": "x"}
    header = json.dumps({"x": {"dtype": "F32", "shape": [3], "data_offsets": [0, 12]}}).encode()
    files = {
        "definitions/scale/twice.json": json.dumps(definition).encode(),
        "workloads/scale/twice.jsonl": json.dumps(
            {"workload": {"axes": {"n": 3}, "inputs": {"x": stored}}}
        ).encode(),
        "blob/x.safetensors": struct.pack("<Q", len(header)) + header + struct.pack("<3f", 1, 2, 7),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(content)
    (problem,) = ProblemReader().under(tmp_path)
    shutil.rmtree(tmp_path / "blob")
    verdicts = [
        runner.check(
            Job(
                f"def run(x, y):\n    y.copy_(2 * x.clamp(max={most}))\n",
                problem.code,
                Settings("replay"),
            ),
            "cpu",
        ).verdict
        for most in (7, 6)
    ]
    assert verdicts == ["correct", "incorrect"]


def test_a_users_format_travels_with_its_problem(runner, tmp_path):
    file = tmp_path / "twice.problem.py"
    file.write_text(
        "import torch\nSIZES = [3, 4]\nexpected = lambda x: 2 * x\n"
        "make = lambda n: torch.randn(n)\n"
    )
    problem = ProblemReader([PROBLEMS / "own_format.py"]).one(file)
    results = [
        runner.check(Job(f"def solve(x):\n    return {body}\n", problem.code), "cpu")
        for body in ("x + x", "x")
    ]
    assert [result.verdict for result in results] == ["correct", "incorrect"]


@pytest.mark.parametrize(
    ("top", "named"),
    [
        ("try:\n    import tilelang\nexcept ImportError:\n    pass", "tilelang"),
        ("import cutlass.cute as cute", "cutlass"),
        ("import cuda.tile as ct", "cuda.tile"),
        ("SOURCE = '#include <hip/hip_runtime.h>'", "ROCm"),
    ],
)
def test_a_missing_back_end_is_named(runner, top, named):
    if runner.devices():
        pytest.skip("a GPU host may have these")
    result = runner.check(
        Job(f"{top}\ndef custom_kernel(data): ...", ProblemReader().one(PROBLEMS / BLEND[0]).code),
        "cpu",
    )
    assert result.verdict == "inconclusive" and named in result.reason


def test_strict_does_not_trust_a_checker_that_passes_values_far_too_large(verify):
    tiny = ("definition.json", "x * scale, x.sum(1)", "x * scale / 1e4, x.sum(1) / 1e4")
    loose = ("workload.jsonl", '"max_atol": 1e-05', '"max_atol": 0.01')
    doubled = ("main.py", "def compute(", DOUBLED)
    edits = [tiny, loose, doubled]
    assert outcome(verify(SOL, edits, protocol="replay")) == CORRECT
    assert verify(SOL).verdict == "incorrect"  # the edits stay
