import shutil
from pathlib import Path

import pytest

from traceminer.core.problems import ProblemError, from_text, to_text
from traceminer.core.source.backend import backend_of
from traceminer.kernels.problems import ProblemReader

PROBLEMS = Path(__file__).parents[1] / "problems"


@pytest.fixture
def problems(tmp_path):
    return Path(shutil.copytree(PROBLEMS, tmp_path / "problems"))


def specs(folder):
    return {p.name: from_text(p.code) for p in ProblemReader().under(folder)}


def test_each_format_is_recognised_and_kept_whole():
    found = specs(PROBLEMS)
    assert {name: spec.format for name, spec in found.items()} == {
        "blend": "gpu_mode",
        "scaled_rows": "sol_execbench",
        "running_total": "task_folder",
    }
    assert found["blend"].files["utils.py"] == (PROBLEMS / "gpu_mode/utils.py").read_text()
    assert all(from_text(to_text(spec)) == spec for spec in found.values())


def test_files_saved_on_windows_give_the_same_problems(problems):
    for file in problems.rglob("*.*"):
        if file.is_file() and file.suffix != ".pyc":
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert specs(problems) == specs(PROBLEMS)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        (
            "sol_execbench/definition.json",
            '"outputs"',
            '"results"',
            "definition.json: outputs is missing",
        ),
        (
            "sol_execbench/definition.json",
            '"float32"',
            '"real"',
            r"definition.json: inputs\.x\.dtype is real",
        ),
        ("sol_execbench/definition.json", "2 * width", "open('f')", r"axes\.both\.expression"),
        ("sol_execbench/definition.json", "def run", "de run", "reference is not valid Python"),
        (
            "sol_execbench/workload.jsonl",
            '"rows": 5',
            '"rows": "5"',
            r"jsonl, line 2: axes\.rows must be a whole",
        ),
        (
            "sol_execbench/workload.jsonl",
            '"rows": 16',
            '"row": 16',
            r"line 3: axes\.rows is missing",
        ),
        ("sol_execbench/workload.jsonl", "1.0}}", "1.0}", "line 2 is not valid JSON"),
        ("gpu_mode/blend/task.yml", "tests:", "test:", "task.yml: tests is missing"),
        ("gpu_mode/blend/task.yml", "../utils", "../gone", r"task.yml: files\[2\]\.source"),
        ("gpu_mode/blend/task.yml", 'lang: "py"', "lang: [", "task.yml is not valid YAML"),
        (
            "task_folder/problem.yaml",
            "1e-3",
            "loose",
            r"problem.yaml: tolerance\.float32 must be a number",
        ),
        (
            "task_folder/shapes.py",
            "SHAPES",
            "SIZES",
            "shapes.py: the source does not define SHAPES",
        ),
    ],
)
def test_a_malformed_file_is_named_with_its_field_and_the_rest_go_on(
    problems, caplog, file, old, new, words
):
    (problems / file).write_text((problems / file).read_text().replace(old, new))
    with pytest.raises(ProblemError, match=words):
        ProblemReader().one((problems / file).parent)
    assert len(specs(problems)) == 2


def test_only_its_solution_tells_a_bare_task_folder_from_kernelbench(problems):
    folder = problems / "task_folder"
    for name in ("shapes.py", "problem.yaml"):
        (folder / name).unlink()
    assert from_text(ProblemReader().one(folder).code).format == "task_folder"
    (folder / "solution.py").write_text("class ModelNew: ...")
    assert ProblemReader().one(folder).code == (folder / "reference.py").read_text()


@pytest.mark.parametrize(
    ("code", "backend"),
    [
        ("import torch\nimport tilelang.language as T", "tilelang"),
        ("import torch\nfrom cutlass import cute", "cute"),
        ("import torch\nimport cuda.tile as ct", "cutile"),
        ("s = '#include <cutlass/gemm/gemm.h>\\n__global__ void f();'", "cutlass"),
        ("s = '#include <hip/hip_runtime.h>\\n__global__ void f();'", "hip"),
        ("import cupy\nk = cupy.RawKernel('__global__ void f() {}', 'f')", "cupy"),
        ("import torch  # faster than tilelang, cutlass or cupy", "torch"),
    ],
)
def test_the_back_end_is_told_from_the_source(code, backend):
    assert backend_of(code) == backend
