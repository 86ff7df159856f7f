import json

import pytest

from tests.commands import traceminer
from tests.worker.sources import CORRECT, EXTENSION, kernel, outcome, problem

ALWAYS_ZERO = problem("(x.amax(1, True) - x.amax(1, True).mean(1, True)).contiguous()")


@pytest.mark.parametrize(
    ("reference", "weaknesses"),
    [
        (problem("x * 2"), []),
        (ALWAYS_ZERO, ["constant_output", "zeros_pass"]),
        (problem("x.softmax(0).sum()"), ["constant_output"]),
        (problem("x.relu()", inputs="torch.rand(64)"), ["input_passes"]),
        (problem("self.norm(x)", "self.norm = nn.LayerNorm(12)"), ["parameters_hidden"]),
        (problem("F.dropout(x)"), ["unstable_reference"]),
        (problem("x.nothing"), ["reference_raises"]),
        (
            problem("self.e(x)", "self.e = nn.Embedding(9, 4)", "torch.randint(9, (50,))"),
            ["reference_raises"],
        ),
    ],
)
def test_a_problem_is_probed_without_a_kernel(check, reference, weaknesses):
    assert check("", reference).problem_weaknesses == weaknesses


def test_a_kernel_that_writes_zeros_into_zeros_is_not_accused(check):
    code = kernel("y = torch.zeros(6, 1, 12)\next.relu_(y)\nreturn y", top=EXTENSION)
    result = check(code, ALWAYS_ZERO)
    assert (outcome(result), result.severity) == (CORRECT, None)
    assert "constant_output" in result.problem_weaknesses


@pytest.mark.usefixtures("runner")
def test_the_command_lists_a_folders_weak_problems(tmp_path):
    (tmp_path / "1_zero.py").write_text(ALWAYS_ZERO)
    (tmp_path / "2_sound.py").write_text(problem("x * 2"))
    (tmp_path / "3_elsewhere.py").write_text(problem("x", top="import no_such_package\n"))
    printed = traceminer("check-problems", tmp_path, "--device", "cpu", "--json").stdout
    found = {row["path"][-8:]: row for row in map(json.loads, printed.splitlines())}
    assert found["_zero.py"]["evidence"].keys() == {"constant_output", "zeros_pass"}
    assert found["sound.py"]["problem_weaknesses"] == []
    assert found["where.py"]["problem_weaknesses"] is None
    assert "no_such_package" in found["where.py"]["reason"]
