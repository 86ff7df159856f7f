"""The quick comparisons agree with an element-by-element account, whatever the values."""

import itertools
import math

import pytest

torch = pytest.importorskip("torch")

from traceminer.worker.judge import compare  # noqa: E402

VALUES = [0.0, 1e-25, 1.0, 1.005, -1.5, 3e38, -3e38, math.inf, -math.inf, math.nan]


def outputs(*values):
    return {"": torch.tensor(values)}


@pytest.mark.parametrize("relative", [0, 0.01])
def test_an_element_is_missed_exactly_when_it_is_out_of_tolerance(relative):
    allowance = compare.Allowance(relative, {"": 0.001})
    for want, have in itertools.product(VALUES, repeat=2):
        if math.isfinite(want) and math.isfinite(have):
            wrong = abs(want - have) > relative * abs(want) + 0.001
        else:
            wrong = str(want) != str(have)
        found = compare.misses(outputs(2.0, want), outputs(2.0, have), allowance)
        assert {k: v.tolist() for k, v in found.items()} == ({"": [False, True]} if wrong else {})


@pytest.mark.parametrize("odd", [math.inf, -math.inf, math.nan])
def test_figures_leave_out_what_is_not_finite(odd):
    assert compare.largest_error(outputs(1.0, odd, odd, 0), outputs(1.5, odd, 0, odd)) == 0.5
    assert compare.scale_of(torch.tensor([0.5, odd, -0.5])) == 0.5
    assert compare.non_finite_share(outputs(1.0, odd)) == 0.5
    assert compare.mean_error(outputs(1.0, odd), outputs(2.0, odd), {"": 2}) == 0.25
    assert compare.mean_error(outputs(1.0, odd), outputs(1.0, 0), {"": 2}) == 500


def test_figures_hold_where_float32_overflows_or_underflows():
    assert compare.non_finite_share(outputs(3e38, 3e38)) == 0
    for size in (1e-25, 0.25, 1e30):
        assert compare.scale_of(torch.tensor([size, -size])) == pytest.approx(size, abs=0, rel=1e-6)
