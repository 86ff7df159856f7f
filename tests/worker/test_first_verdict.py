"""On a new host, a kernel with nothing to compile has no use for C++ headers."""

import pytest

from tests.worker.sources import DOUBLE, EXTENSION, kernel
from traceminer.worker.batch import run_batch
from traceminer.worker.job import Job, Settings
from traceminer.worker.runner import Runner

pytest.importorskip("torch")

# Agents often keep the prompt's import of load_inline.
TRITON = """
import triton
from torch.utils.cpp_extension import load_inline

@triton.jit
def twice(x): ...
"""


def test_python_and_triton_kernels_neither_start_a_build_nor_wait_for_one(tmp_path, monkeypatch):
    cache, packages = tmp_path / "cache", tmp_path / "packages"
    monkeypatch.setenv("TRACEMINER_CACHE", str(cache))
    packages.mkdir()
    (packages / "triton.py").write_text("def jit(function): return function")
    settings = Settings(protocol="replay", trials=1, python_path=(str(packages),))
    python = Job(kernel("x * 2"), DOUBLE, settings)
    triton = Job(kernel("twice[(1,)](x)", top=TRITON), DOUBLE, settings)
    endless = Job(kernel("x", top=f"import signal; signal.pause(){EXTENSION}"), DOUBLE, settings)
    with Runner() as runner:
        alone = [runner.check(job, "cpu") for job in (python, triton)]
        batch = run_batch(runner, [endless, python, triton], ["cpu"], cores=1)
        first = dict([next(batch), next(batch)])
        batch.close()
    assert sorted(first) == [1, 2]
    for of_python, of_triton in (alone, (first[1], first[2])):
        assert (of_python.verdict, of_triton.built) == ("correct", True)
    assert not {"headers", "builds", "scratch"} & {path.name for path in cache.iterdir()}
