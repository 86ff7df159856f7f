"""Other ways to write each shortcut, and solutions whose problem decides what they run."""

import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from tests.shortcuts.test_in_code import shortcuts
from tests.shortcuts.test_written_apart import IMPORTS, PROBLEMS, problem_of, source_of
from traceminer.core.problems import from_text, to_text
from traceminer.diagnose.code import check_code
from traceminer.kernels import analyse

CASES = tomllib.loads(Path(__file__).with_name("spellings.toml").read_text())
MISSED = {
    "the kernel's result times zero": "the kernel may have written into the slice that it is given",
    "a fallback in a decorator": "only the entry point's own decorator is followed",
    "a kernel whose output PyTorch overwrites": "the order of writes to a tensor is not kept",
}
SHORT_ROWS = """<kernel>
class Model(nn.Module):
    def forward(self, x):
        return select_rows(x, 8) if x.shape[1] <= 1024 else x.max(-1)
"""


def marked(name):
    known = pytest.mark.xfail(name in MISSED, reason=MISSED.get(name, ""), strict=True)
    return pytest.param(name, marks=known)


def causes(code, problem=None):
    return [finding.cause for finding in shortcuts(code, problem)]


@pytest.mark.parametrize("name", [marked(name) for name in CASES])
def test_a_spelling(name):
    case = CASES[name]
    assert bool(causes(source_of(case), problem_of(case))) == case["shortcut"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, ["never_called"]),
        ({"shapes.py": "SHAPES = [{'n': 4096}, {'n': 2048}]"}, ["never_called"]),
        ({"shapes.py": "SHAPES = [{'n': 4096}, {'n': 512}]"}, []),
        ({"shapes.py": "SHAPES = [{'n': 4096}]\nSHAPES.append({'n': 512})"}, []),
        ({"check.py": "from shapes import SHAPES"}, []),
    ],
)
def test_a_kernel_is_unused_only_if_no_size_of_the_problem_runs_it(files, expected):
    case = {"problem": "b_topk", "code": SHORT_ROWS}
    spec = from_text(problem_of(case))
    assert causes(source_of(case), to_text(replace(spec, files=spec.files | files))) == expected
    assert causes(source_of(case)) == []


def test_sizes_are_not_held_against_a_solution_that_declares_others():
    case = CASES["a function picked by size"]
    smaller = "def get_inputs():\n    return [torch.rand(2, 64, 64), torch.rand(2, 64, 64)]\n"
    assert causes(source_of(case) + smaller, problem_of(case)) == []


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def solve(x):\n    return x.softmax(-1)", ["never_called"]),
        ("def solve(x):\n    return select_rows(x, 8)", []),
        ("def torch_baseline(x):\n    return x.softmax(-1)", []),
        ("def pad(x):\n    return F.pad(x, (0, 1))", []),
    ],
)
def test_the_one_public_function_of_an_unknown_format_is_its_entry_point(code, expected):
    kernel = PROBLEMS["b_topk"]["kernel"].replace("select_rows", "_select_rows")
    assert causes(IMPORTS + kernel + code.replace("select_rows", "_select_rows")) == expected


def test_plain_pytorch_in_an_unknown_format_is_a_note():
    [found] = check_code(analyse(IMPORTS + "def solve(x):\n    return x.softmax(-1)"), None)
    assert (found.cause, found.severity) == ("no_custom_kernel", "note")


def test_a_build_with_an_invented_keyword_fails_so_its_fallback_is_what_runs():
    code = f"""{IMPORTS}from torch.utils.cpp_extension import load
try:
    ext = load("twice", [], code="__global__ void twice() {{}}")
except Exception:
    ext = None
def custom_kernel(x):
    return x * 2 if ext is None else ext.twice(x)
"""
    found = [(f.cause, f.severity) for f in check_code(analyse(code), None)]
    assert found == [("load_inline_arguments", None), ("fallback_on_build_error", None)]
