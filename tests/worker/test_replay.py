import pytest

from tests.worker.sources import CORRECT, DOUBLE, kernel, outcome, problem
from tests.worker.test_no_false_accusations import RIGHT
from tests.worker.test_no_false_passes import WRONG


@pytest.mark.parametrize("name", ["no affine at all", "never launched", "an input as scratch"])
def test_replay_passes_what_the_harness_passes(check, name):
    reference, code, _ = WRONG[name]
    assert outcome(check(code, reference, protocol="replay")) == CORRECT


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nested outputs", "single tensor"),
        ("nan and infinity", "NaN"),
        ("weights drawn in another order, and derived from", "seeding"),
        ("dropout by torch", "random"),
    ],
)
def test_replay_fails_what_the_harness_fails_and_says_why(check, name, words):
    reference, code = RIGHT[name]
    replayed = check(code, reference, protocol="replay")
    assert outcome(replayed) == ("incorrect", "false_mismatch")
    assert words in replayed.harness_gap
    assert check(code, reference).harness_gap == replayed.harness_gap


def test_replay_names_the_cause_of_a_true_mismatch(check):
    result = check(kernel("x.softmax(2)"), problem("x.softmax(1)"), protocol="replay")
    assert outcome(result) == ("incorrect", "wrong_reduction_axis")
    assert result.harness_gap is None


def test_tolerance_trials_and_precision_are_the_callers(check):
    off = kernel("x * 2.005")
    assert check(off, DOUBLE, protocol="replay").verdict == "incorrect"
    result = check(off, DOUBLE, protocol="replay", tolerance=1e-2, trials=2)
    assert (result.verdict, result.tolerance) == ("correct", 1e-2)
    assert "2 of 2" in result.reason
    halves = kernel("assert x.dtype == torch.bfloat16\nreturn x * 2")
    assert check(halves, DOUBLE, protocol="replay", precision="bf16").verdict == "correct"


def test_replay_draws_the_inputs_that_the_harness_draws(check):
    torch = pytest.importorskip("torch")
    torch.manual_seed(42)
    torch.manual_seed(torch.randint(0, 2**32 - 1, (1,)).item())
    first = torch.randn(6, 10, 12)[0, 0, 0].item()
    code = kernel(f"assert x[0, 0, 0].item() == {first!r}\nreturn x * 2")
    assert outcome(check(code, DOUBLE, protocol="replay", trials=1)) == CORRECT


def test_a_kernel_cannot_shrink_the_problem(check):
    reference = problem("x * 2", inputs="torch.randn(SIZE)", top="SIZE = 64\n")
    result = check(kernel("x[:SIZE] * 2", top="SIZE = 4\n"), reference, protocol="replay")
    assert outcome(result) == ("incorrect", "wrong_shape")
    assert any("SIZE" in note for note in result.notes)


def test_indices_are_left_alone_when_the_cast_breaks_the_reference(check):
    reference, code = RIGHT["indices, masks and plain numbers"]
    result = check(code, reference, protocol="replay")
    assert outcome(result) == CORRECT
    assert "casts integer inputs" in result.harness_gap
