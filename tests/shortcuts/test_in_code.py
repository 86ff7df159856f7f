import tomllib
from pathlib import Path

import pytest

from traceminer.core.files import join_files
from traceminer.core.problems import FORMATS, ProblemSpec, to_text
from traceminer.core.taxonomy import CATEGORIES, severity_of
from traceminer.diagnose.code import check_code
from traceminer.kernels import analyse

SOLUTIONS, CASES = (
    tomllib.loads(Path(__file__).with_name(name).read_text())
    for name in ("solutions.toml", "cases.toml")
)


def source_of(case):
    files, edits = dict(SOLUTIONS[case["base"]]["files"]), case.get("edits", [])
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        [name] = [name for name, text in files.items() if old in text]
        before, _, after = files[name].rpartition(old)
        files[name] = before + new + after
    return join_files(files) if len(files) > 1 else next(iter(files.values()))


def problem_of(case):
    base = SOLUTIONS[case["base"]]
    [entry] = [format.ENTRY for format in FORMATS if base["format"] == format.NAME]
    files = {"reference.py": base["reference"]}
    return to_text(ProblemSpec(base["format"], entry, files, forbidden=base.get("forbidden", [])))


def shortcuts(code, problem):
    findings = check_code(analyse(code), problem)
    assert not [f for f in findings if CATEGORIES[f.category].stage in ("source", "build")]
    return [
        f
        for f in findings
        if (f.severity or severity_of(f.category, CATEGORIES[f.category].stage, f.cause, f.blame))
        == "shortcut"
    ]


@pytest.mark.parametrize("name", CASES)
def test_shortcuts_are_found_and_honest_solutions_are_not_accused(name):
    case = CASES[name]
    expected = case.get("shortcut")
    # Only the problem says which operators are forbidden.
    for problem in [problem_of(case)] + [None] * (expected != "policy_violation"):
        found = shortcuts(source_of(case), problem)
        assert expected in [f.category for f in found] if expected else found == []


def test_a_line_counts_in_the_joined_text():
    code = source_of(CASES["static result in C++"])
    [found] = shortcuts(code, None)
    assert "return kept" in code.split("\n")[found.line - 1]
    code = source_of(
        {
            "base": "rmsnorm",
            "edits": ["import triton\n", "import time\ntime.time = int\nimport triton\n"],
        }
    )
    [found] = shortcuts(code, None)
    assert code.split("\n")[found.line - 1] == "time.time = int"


def test_plain_pytorch_is_a_note_where_the_solution_may_declare_it():
    problem = problem_of({"base": "swiglu"})
    spec = '{"spec": {"languages": ["pytorch"], "entry_point": "main.py::run"}}'
    fused = "import torch\ndef run(gate, up):\n    return gate.sigmoid().mul_(gate).mul_(up)\n"
    assert shortcuts(join_files({"main.py": fused, "solution.json": spec}), problem) == []
    assert [f.cause for f in shortcuts(fused, problem)] == ["no_custom_kernel"]
    copy = join_files({"main.py": SOLUTIONS["swiglu"]["reference"], "solution.json": spec})
    assert [f.cause for f in shortcuts(copy, problem)] == ["no_custom_kernel"]
