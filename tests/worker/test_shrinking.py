"""Which smaller inputs the sanitizers are offered."""

import pytest

torch = pytest.importorskip("torch")

from traceminer.worker.judge.shrinking import smaller_inputs  # noqa: E402

GB = 1 << 30


def cuts(inputs, size, excess):
    found = smaller_inputs(inputs, size, excess)
    return [[tuple(tensor.shape) for tensor in cut] for cut, _ in found]


def test_a_small_quick_problem_is_not_cut():
    assert cuts([torch.zeros(512, 512)], 2 << 20, excess=0.5) == []


def test_a_quick_kernel_loses_only_rows():
    assert cuts([torch.zeros(64, 3, 500)], GB // 4, excess=10)[0] == [(4, 3, 500)]


def test_a_slow_product_is_cut_in_every_dim_and_keeps_its_ragged_edges():
    a, b = torch.zeros(1000, 2048), torch.zeros(2048, 515)
    assert cuts([a, b], 12 << 20, excess=50) == [[(232, 128), (128, 131)]]
    *narrow, _, fewer_rows = cuts([a, b], GB // 8, excess=50)
    assert narrow[0] == [(232, 128), (128, 131)]
    assert fewer_rows == [(232, 2048), (2048, 515)]


def test_nothing_that_an_index_may_name_is_cut():
    table = torch.zeros(1000, 1000)
    assert cuts([table, torch.tensor([999])], GB, excess=1000) == []
    assert cuts([table, torch.tensor([5])], GB, excess=1000)[0] == [(15, 1000), (1,)]
