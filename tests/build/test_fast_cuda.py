import shutil

import pytest
import torch

from tests.build.cuda_cases import ACCEPTED, REJECTED, Case, source
from traceminer.worker.build import builder

pytestmark = [
    pytest.mark.skipif(
        torch.version.cuda is None or not shutil.which("nvcc"),
        reason="needs nvcc and a CUDA build of torch",
    ),
    pytest.mark.usefixtures("warm_cache"),
]


@pytest.fixture(autouse=True)
def no_stock(monkeypatch):
    """A stock build takes over a minute, and these tests only ask whether it is turned to."""
    outcome = builder.Outcome("left to stock", expires=0)
    monkeypatch.setattr(builder, "_stock", lambda *_: outcome)


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_agents_write_takes_the_fast_path(loaders, records, name):
    module = loaders.load_inline(**ACCEPTED[name].arguments(name))
    assert records[0].path == "fast"
    assert (
        records[0].method.removesuffix(", not yet precompiled")
        == f"{ACCEPTED[name].headers} headers"
    )
    if torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0):
        x = torch.randn(256, device="cuda")
        assert torch.equal(module.f(x), 2 * x)


@pytest.mark.parametrize("name", REJECTED)
def test_the_fast_path_accepts_no_faulty_source(loaders, name):
    with pytest.raises(RuntimeError, match="left to stock"):
        loaders.load_inline(**REJECTED[name].arguments(name))


def test_stock_starts_with_cuda_when_both_sources_fail(loaders, monkeypatch):
    monkeypatch.setattr(builder, "_stock", lambda *given: builder.Outcome(given[-1], expires=0))
    with pytest.raises(RuntimeError, match=r"^cuda\.cu$"):
        loaders.load_inline(**Case(source("undeclared();"), cpp="").arguments("both"))
