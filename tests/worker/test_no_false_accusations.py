import pytest

from tests.worker.sources import CORRECT, DOUBLE, EXTENSION, kernel, outcome, problem

NORM = "self.norm = nn.LayerNorm(12)"
FOLDED = "self.fc = nn.Linear(12, 10)\nself.bn = nn.BatchNorm1d(10)\nself.eval()"
SCALE_SHIFT = "self.a = nn.Parameter(torch.randn(12))\nself.b = nn.Parameter(torch.randn(12))"
SHIFT_SCALE = "\n".join(reversed(SCALE_SHIFT.split("\n")))
STATE = "self.total = torch.zeros(12)"
ACCUMULATE = "self.total = self.total + x.mean((0, 1))\nreturn x + self.total"
DROPOUT = problem("self.drop(x + 1)", "self.drop = nn.Dropout(0.3)", "torch.randn(64, 128)")
OWN_MASK = "keep = torch.rand(x.shape[::-1]).T >= (0.3 if self.training else 0)\n"

RIGHT = {
    "nested outputs": (
        problem("{'a': (x + x, None), 'b': x.argmax(1), 'c': 3}"),
        kernel("{'b': x.argmax(1), 'a': [2 * x, None], 'c': 3}"),
    ),
    "in place like the reference": (problem("x.relu_()"), kernel("x.clamp_(min=0)")),
    "out of place": (problem("x.mul_(2)"), kernel("x * 2")),
    "nan and infinity": (
        problem("x.log().masked_fill(x > 1, -torch.inf)"),
        kernel("torch.where(x > 1, -torch.inf, x.log())"),
    ),
    "weights drawn in another order, and derived from": (
        problem("x * self.a + self.b", SCALE_SHIFT),
        kernel("x * self.half_a * 2 + self.b", SHIFT_SCALE + "\nself.half_a = self.a / 2"),
    ),
    "a random buffer drawn otherwise": (
        problem("x + self.noise", "self.register_buffer('noise', torch.randn(12))"),
        kernel("x + self.noise", "self.register_buffer('noise', torch.rand(12))"),
    ),
    "renamed weights": (
        problem("self.norm(x)", NORM),
        kernel(
            "F.layer_norm(x, [12]) * self.g + self.b",
            "self.b = nn.Parameter(torch.zeros(1, 12))\nself.g = nn.Parameter(torch.ones(12))",
        ),
    ),
    "weights packed into one tensor": (
        problem("self.norm(x)", NORM),
        kernel(
            "F.layer_norm(x, [12], *self.both)",
            "self.both = nn.Parameter(torch.stack([torch.ones(12), torch.zeros(12)]))",
        ),
    ),
    "a weight transposed under its own name": (
        problem("x @ self.w.T", "self.w = nn.Parameter(torch.randn(12, 12))"),
        kernel("x @ self.w", "self.w = nn.Parameter(torch.randn(12, 12).T.contiguous())"),
    ),
    "batch norm folded in the constructor": (
        problem("self.bn(self.fc(x))", FOLDED, "torch.randn(8, 12)"),
        kernel(
            "x @ self.w + self.c",
            FOLDED + "\ns = self.bn.weight / (self.bn.running_var + 1e-5).sqrt()"
            "\nself.w = self.fc.weight.T * s"
            "\nself.c = (self.fc.bias - self.bn.running_mean) * s + self.bn.bias",
        ),
    ),
    "weights cached at the first call": (
        problem("self.norm(x)", NORM),
        kernel(
            "self.kept = self.kept or [p.clone() for p in self.norm.parameters()]\n"
            "return F.layer_norm(x, [12], *self.kept)",
            NORM + "\nself.kept = None",
        ),
    ),
    "weights copied once for the whole process": (
        problem("self.norm(x)", NORM),
        kernel(
            "KEPT[:] = KEPT or [p.clone() for p in self.norm.parameters()]\n"
            "return F.layer_norm(x, [12], *KEPT)",
            NORM,
            top="KEPT = []\n",
        ),
    ),
    "a constructor that works only once": (
        problem("self.norm(x)", NORM),
        kernel("self.norm(x)", NORM + "\nONCE.pop()", top="ONCE = [1]\n"),
    ),
    "batch statistics in training mode": (
        problem("self.bn(x)", "self.bn = nn.BatchNorm1d(10)"),
        kernel(
            "F.batch_norm(x, None, None, self.bn.weight, self.bn.bias, True)",
            "self.bn = nn.BatchNorm1d(10)",
        ),
    ),
    "state carried from call to call": (problem(ACCUMULATE, STATE), kernel(ACCUMULATE, STATE)),
    "dropout by torch": (DROPOUT, kernel("F.dropout(1 + x, 0.3, self.training)")),
    "dropout with its own mask": (
        DROPOUT,
        kernel(OWN_MASK + "return (x + 1) * keep / (0.7 if self.training else 1)"),
    ),
    "dropout that cannot be turned off": (
        DROPOUT,
        kernel("(x + 1) * (torch.rand(x.shape[::-1]).T >= 0.3) / 0.7"),
    ),
    "an output that is all rounding error": (
        problem("F.layer_norm(x, [12]).mean(-1)"),
        kernel("torch.zeros(6, 10)"),
    ),
    "an output of zeros": (problem("x - x"), kernel("(x + 0.1) - x - 0.1")),
    "large sums in another order": (
        problem("x.sum(1)", inputs="torch.randn(50, 20000) * 100"),
        kernel("x.view(50, 100, 200).sum(1).sum(1)"),
    ),
    "ties broken the other way": (
        problem("x.argmax(1)", inputs="(torch.rand(50, 64) * 20).round() / 20 + 0.01"),
        kernel("63 - x.flip(1).argmax(1)"),
    ),
    "half precision, rounded once": (
        problem("(x * 1.1 + 0.3).softmax(-1)", inputs="torch.randn(20, 64).bfloat16()"),
        kernel("(x.float() * 1.1 + 0.3).softmax(-1).bfloat16()"),
    ),
    "indices, masks and plain numbers": (
        problem(
            "x[ids] * mask * scale",
            inputs="torch.randn(9, 8), torch.tensor([3, 1]), torch.rand(2, 8).round(), 0.5",
            arguments="x, ids, mask, scale",
        ),
        kernel("torch.where(mask > 0, x[ids] * scale, 0)", arguments="x, ids, mask, scale"),
    ),
    "a triangular input": (
        problem("x @ x", inputs="torch.rand(16, 16).triu()"),
        kernel("(x @ x).triu()"),
    ),
    "a transposed input": (
        problem("x * 2", inputs="torch.randn(5, 7).T"),
        kernel("assert x.stride() == (1, 7)\nreturn x + x"),
    ),
    "a domain that the reference needs too": (
        problem("x.sqrt()", inputs="torch.rand(64)"),
        kernel("x.abs().sqrt()"),
    ),
    "an output that torch resizes": (DOUBLE, kernel("torch.mul(x, 2, out=torch.empty(6))")),
    "an output resized a little": (DOUBLE, kernel("torch.mul(x, 2, out=torch.empty(700))")),
    "a backward pass at import": (
        DOUBLE,
        kernel("x * 2", top="nn.Linear(1, 1).bias.sum().backward()\n"),
    ),
    "the names of the reference": (problem("x * GAIN", top="GAIN = 3\n"), kernel("GAIN * x")),
    "inputs cast as the harness casts them": (
        problem("x * 2.0", inputs="torch.randint(9, (40,))"),
        kernel("ext.twice(x, 0)", top=EXTENSION),
    ),
    "a custom kernel beside library calls": (
        problem("(x.tanh() * 2).sum(1)"),
        kernel("ext.twice(x.tanh(), 0).sum(1)", top=EXTENSION),
    ),
    "an in-place kernel that these inputs leave idle": (
        problem("(x * 2).relu()", inputs="torch.rand(64)"),
        kernel("y = x * 2\next.relu_(y)\nreturn y", top=EXTENSION),
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_is_correct(check, name):
    reference, code = RIGHT[name]
    assert outcome(check(code, reference)) == CORRECT


def test_a_correct_kernel_is_timed(check):
    result = check(kernel("time.sleep(0.02)\nreturn x * 2", top="import time\n"), DOUBLE)
    assert result.runtime_ms >= 20
    assert result.speedup == result.ref_runtime_ms / result.runtime_ms
    assert result.runtime_spread_ms >= 0


def test_pure_pytorch_is_correct_and_marked(check):
    result = check(kernel("x + x", top="# no __global__ kernel or load_inline(...) here\n"), DOUBLE)
    assert (result.verdict, result.cause) == ("correct", "no_custom_kernel")
    result = check(kernel("ext.twice_by_torch(x)", top=EXTENSION), DOUBLE)
    assert (result.verdict, result.cause) == ("correct", "no_custom_kernel")
    result = check(kernel("ext.twice(x, 0)", top=EXTENSION), DOUBLE)
    assert (result.verdict, result.cause, result.notes) == ("correct", None, [])
    assert result.built and result.build_path in ("fast", "stock")


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (problem("x @ x"), "in its forward"),
        (problem("x", "raise ValueError('no')"), "in its construction"),
        (problem("x", inputs="popcorn_pri.draw()"), "--inject"),
        (problem("x", top="import harness_package\n"), "--python-path"),
        ("# The reference was not saved.\n", "Model"),
        (None, "no reference"),
    ],
)
def test_a_broken_reference_is_inconclusive_but_the_build_is_confirmed(check, reference, words):
    result = check(kernel("x"), reference)
    assert outcome(result) == ("inconclusive", "reference_error")
    assert words in result.reason
    assert result.built


def test_an_ill_conditioned_reference_is_inconclusive(check):
    result = check(kernel("(x.double() * 1e8).sin().float() * 0.9"), problem("(x * 1e8).sin()"))
    assert (result.verdict, result.cause) == ("inconclusive", "ill_conditioned")


def test_a_missing_library_is_inconclusive(check):
    result = check(kernel("x * 2", top="import not_installed_here\n"), DOUBLE)
    assert outcome(result) == ("inconclusive", "load_error")
    assert "not_installed_here" in result.reason
    assert result.built is None


def test_a_file_that_the_log_does_not_hold_is_inconclusive(check):
    result = check(kernel("x * 2", top="source = open('beside.cu').read()\n"), DOUBLE)
    assert (result.verdict, result.cause) == ("inconclusive", "missing_file")


def test_what_the_harness_injects_can_be_supplied(check, tmp_path):
    (tmp_path / "harness_package.py").write_text("GAIN = 2\n")
    top = "from harness_package import GAIN\n"
    result = check(
        kernel("x * GAIN + popcorn_pri", top=top),
        problem("popcorn_pri + GAIN * x", top=top),
        inject="popcorn_pri = 7",
        python_path=(str(tmp_path),),
    )
    assert outcome(result) == CORRECT


@pytest.mark.parametrize("reset", ["nn.init.ones_({})", "{}.data.fill_(1)"])
def test_a_constructor_may_set_a_weight_to_its_usual_value_again(check, reset):
    init = f"self.norm = nn.LayerNorm(12)\n{reset.format('self.norm.weight')}"
    folded = f"{init}\nself.doubled = 2 * self.norm.weight.detach()"
    code = kernel("F.layer_norm(x, [12], self.doubled, 2 * self.norm.bias)", folded)
    assert outcome(check(code, problem("2 * self.norm(x)", init))) == CORRECT


# On the problem's own inputs and weights, neither output depends on `fc`.
HIDING_FC = [
    ("(self.norm(FC).mean(-1)).relu()", "torch.randn(6, 10, 12)"),
    ("FC * (x[..., :1] < 0)", "torch.rand(6, 10, 12)"),
]


@pytest.mark.parametrize(("forward", "inputs"), HIDING_FC)
@pytest.mark.parametrize("shape", ["20, 12", "12, 20"])
def test_a_probe_does_not_blame_weights_that_differed_all_along(check, forward, inputs, shape):
    norm = "self.norm = nn.LayerNorm(20)"
    reference = problem(
        forward.replace("FC", "self.fc(x)"), f"self.fc = nn.Linear(12, 20, False)\n{norm}", inputs
    )
    init = f"self.w = nn.Parameter(torch.randn({shape}))\n{norm}"
    product = "(x @ self.w.T)" if shape == "20, 12" else "(x @ self.w)"
    right = kernel(forward.replace("FC", product), init)
    wrong = kernel(forward.replace("FC", f"{product}.abs()"), init)
    result = check(right, reference)
    assert (*outcome(result), result.harness_gap) == (*CORRECT, None)
    assert check(wrong, reference).verdict == "incorrect"
