import re

import pytest

from tests.worker.sources import DOUBLE, EXTENSION, kernel, outcome, problem

NORM = "self.norm = nn.LayerNorm([10, 12])"
FC = "self.fc = nn.Linear(12, 20)"
CONV = "self.conv = nn.Conv1d(10, 4, 3, padding=2, dilation=2)"
WEIGHTS = "self.conv.weight, self.conv.bias"
BY_HAND = "(x - x.mean({0}, True)) / (x.var({0}, False, True) + 1e-5).sqrt()"

# The reference's forward, the kernel's, their constructor, the category, and words of the reason.
FAULTS = [
    (
        "self.norm(x)",
        BY_HAND.format(1),
        NORM,
        "wrong_layernorm_axis",
        "LayerNorm over dim 1 to",
    ),
    (BY_HAND.format(1), "F.layer_norm(x, [12])", "", "wrong_layernorm_axis", "over dim 2"),
    ("x.softmax(1)", "x.softmax(-1)", "", "wrong_reduction_axis", "softmax over dim 2"),
    (
        "x / x.norm(dim=1, keepdim=True)",
        "F.normalize(x, dim=2)",
        "",
        "wrong_reduction_axis",
        "dim 2",
    ),
    ("F.gelu(x)", "F.gelu(x, approximate='tanh')", "", "activation_approximation", "tanh"),
    (
        "x * (1 + torch.erf(x / 2**0.5)) / 2",
        "x * (1.702 * x).sigmoid()",
        "",
        "activation_approximation",
        "sigmoid",
    ),
    ("F.layer_norm(x, [12])", "F.layer_norm(x, [12], eps=1e-6)", "", "wrong_constant", "1e-06"),
    ("x / (x.abs() + 1e-6)", "x / (x.abs() + 1e-3)", "", "wrong_constant", "epsilon 0.001"),
    ("x.std(1)", "x.std(1, correction=0)", "", "wrong_constant", "divided by N "),
    (
        "F.group_norm(x, 1)",
        "(x - x.mean((1, 2), True)) / (x.var((1, 2), keepdim=True) + 1e-5).sqrt()",
        "",
        "wrong_constant",
        "N - 1",
    ),
    ("self.conv(x)", f"F.conv1d(x, {WEIGHTS}, padding=1)", CONV, "wrong_constant", "dilation 1"),
    (
        "self.conv(x)",
        f"F.conv1d(F.pad(x, (4, 0)), {WEIGHTS}, dilation=2)",
        CONV,
        "wrong_constant",
        "only at the start",
    ),
    (
        "F.max_pool1d(x, 3, 1, 1)",
        "F.max_pool1d(F.pad(x, (1, 1)), 3, 1)",
        "",
        "wrong_constant",
        "padding with zeros",
    ),
    ("F.leaky_relu(x, 0.3)", "F.leaky_relu(x)", "", "wrong_constant", "negative_slope 0.01"),
    ("self.fc(x)", "x @ self.fc.weight.T", FC, "ignored_parameter", "without fc.bias"),
    ("self.norm(x)", "F.layer_norm(x, [10, 12])", NORM, "ignored_parameter", "initial weights"),
    (
        "self.bn(x)",
        "x / (1 + 1e-5) ** 0.5 * self.bn.weight[:, None] + self.bn.bias[:, None]",
        "self.bn = nn.BatchNorm1d(10).eval()",
        "ignored_parameter",
        "bn.running_mean",
    ),
    (
        "self.fc(x)",
        "x @ self.fc.weight.view(12, 20) + self.fc.bias",
        FC,
        "wrong_layout",
        "fc.weight",
    ),
    ("x @ x.mT", "(x.half().float() @ x.mT.half().float())", "", "reduced_precision", "16|TF32"),
    (
        "x.exp() + x",
        "(x.bfloat16().exp() + x.bfloat16()).float()",
        "",
        "reduced_precision",
        "bfloat16",
    ),
    (
        "F.gelu(self.norm(x))",
        "F.gelu(F.layer_norm(x, [12]), approximate='tanh')",
        NORM,
        "wrong_layernorm_axis",
        "dim 2 and the tanh",
    ),
    ("x.sum(1, True)", "x.sum(1)", "", "wrong_shape", r"\(6, 12\), not \(6, 1, 12\)"),
    ("x, x", "x", "", "wrong_shape", "one tensor"),
    ("x * 2", "x.double() * 2", "", "dtype_mismatch", "float64"),
    ("x * 2", "x.sqrt() ** 2 * 2", "", "non_finite_output", "nan"),
]


@pytest.mark.parametrize(("theirs", "ours", "init", "category", "words"), FAULTS)
def test_the_cause_is_named(check, theirs, ours, init, category, words):
    result = check(kernel(ours, init), problem(theirs, init))
    assert outcome(result) == ("incorrect", category)
    assert re.search(words, result.reason)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ("y.view(-1)[-5:] = 7", "tail"),
        ("y[..., -2:] = 7", "tail"),
        ("y[..., 0] = y[..., -1] = 7", "borders"),
        ("y[:, 3:5] = 7", "some_rows"),
        ("y += 7", "everywhere"),
    ],
)
def test_unexplained_errors_are_located(check, damage, cause):
    result = check(kernel(f"y = x * 2\n{damage}\nreturn y"), DOUBLE)
    assert outcome(result) == ("incorrect", "wrong_values")
    assert result.cause == cause


@pytest.mark.parametrize(
    ("forward", "cause", "words"),
    [
        (
            "F.batch_norm(x, torch.zeros(10), torch.ones(10)).relu()",
            "batch_norm_mode",
            "running statistics",
        ),
        ("self.norm(x)", "missing_step", "without its relu"),
    ],
)
def test_a_step_that_is_missing_or_in_the_other_mode(check, forward, cause, words):
    init = "self.norm = nn.BatchNorm1d(10)"
    result = check(kernel(forward, init), problem("self.norm(x).relu()", init))
    assert (result.verdict, result.cause) == ("incorrect", cause)
    assert words in result.reason


@pytest.mark.parametrize(
    ("forward", "words"),
    [
        (
            "ext.twice(x.cumsum(1), 0)",
            "as far as the reference's `cumsum`. `twice` gets the right input and gives the wrong",
        ),
        (
            "ext.twice(x.cumprod(1), 0)",
            "`twice`, its first launch, is given already matches nothing",
        ),
    ],
)
def test_the_launch_at_which_it_leaves_the_reference_is_named(check, forward, words):
    result = check(kernel(forward, top=EXTENSION), problem("x.cumsum(1).sin()"))
    assert outcome(result) == ("incorrect", "wrong_values")
    assert words in result.reason and result.details["launch"] == "twice"


def test_an_approximation_does_not_excuse_a_few_gross_errors(check):
    forward = 'y = F.gelu(x, approximate="tanh")\ny[0, 0] += 0.05\nreturn y'
    result = check(kernel(forward), problem("F.gelu(x)", inputs="torch.randn(1000, 1000)"))
    assert outcome(result) == ("incorrect", "wrong_values")


def test_errors_that_change_between_calls_are_not_blamed_on_rounding(check):
    forward = (
        "unseeded = torch.Generator()\nunseeded.seed()\n"
        "y = x * 2 + torch.randn(x.shape, generator=unseeded) * 1e-3\n"
        "return y.half() if x.dim() > 9 else y"
    )
    result = check(kernel(forward), problem("x * 2"))
    assert outcome(result) == ("incorrect", "wrong_values")
    assert result.reason.startswith("Two calls on the same inputs give different results.")


def test_two_missing_steps_are_named_in_one_phrase(check):
    result = check(kernel("x * 1"), problem("F.silu(x) + 0.3"))
    assert "the reference without its" in result.reason
    assert result.reason.count("without") == 1
    assert "silu" in result.reason and "add" in result.reason


def test_a_long_chain_of_launches_is_followed_from_its_start(check):
    chain = "x = ext.twice(x, 0).cos()\nfor _ in range(40):\n    x = ext.twice(x, 0) / 2\nreturn x"
    result = check(kernel(chain, top=EXTENSION), problem("(x * 2).sin()"))
    assert "`twice` gives that; the fault is in what follows it" in result.reason


@pytest.mark.parametrize(("forward", "said"), [("x.cumsum(0) * 2", True), ("x * x", False)])
def test_a_sum_that_is_carried_through_the_batch_is_pointed_out(check, forward, said):
    result = check(kernel(forward), DOUBLE)
    assert ("Only index 0 of dim 0 is right" in result.reason) == said


def test_a_flat_output_is_not_put_down_to_a_dropped_factor(check):
    init = "self.scale = nn.Parameter(torch.ones(1))"
    result = check(
        kernel("torch.full_like(x, 1 / 12)", init), problem("(self.scale * x).softmax(-1)", init)
    )
    assert outcome(result) == ("incorrect", "wrong_values")


def test_a_dropped_bias_is_named_in_full_after_another_mistake(check):
    init = "self.fc = nn.Linear(12, 20)\nself.bn = nn.BatchNorm1d(10)"
    code = kernel("self.bn.eval()(F.linear(x, self.fc.weight))", init)
    result = check(code, problem("self.bn(self.fc(x))", init))
    assert "running statistics and the reference without fc.bias" in result.reason
